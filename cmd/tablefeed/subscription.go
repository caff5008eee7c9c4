package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) subscriptionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "subscription",
		Short: "Add, list, delete or reinstate subscriptions",
		Long: `A SQL subscription sends the rows of a SELECT to a queue or topic, as a document.
An event subscription calls a service for each event of a type.
Subscriptions are kept in the state, and a running connector follows every change.`,
		Args: cobra.NoArgs,
	}
	list := &cobra.Command{Use: "list", Short: "List the subscriptions, deleted ones too", Args: cobra.NoArgs, RunE: a.withConnector(connector.Browse, a.listSubscriptions)}
	a.addJSONFlag(list)
	reinstate := &cobra.Command{
		Use: "reinstate NAME", Short: "Let a deleted subscription go on from where it was", Args: cobra.ExactArgs(1),
		RunE: a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, args []string) error {
			return a.confirm(c.Reinstate(ctx, args[0]), args[0], "is active again")
		}),
	}
	cmd.AddCommand(a.subscribeCommand(), list, a.unsubscribeCommand(), reinstate)
	return cmd
}

func (a *app) confirm(err error, name, outcome string) error {
	if err == nil {
		fmt.Fprintln(a.stdout, "subscription", printable(name), outcome)
	}
	return err
}

func (a *app) subscribeCommand() *cobra.Command {
	var s connector.Subscription
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Check a subscription and register it",
		Long: `Without --delete-sql a SQL subscription only reads. A row is then sent when its key
enters the result, and again if it leaves and comes back. Without --durable an event
subscription gets only what is published while a connector runs it.`,
		Example: `  tablefeed subscription add LowStock --sql 'SELECT id, name FROM parts WHERE stock < 5' \
      --keys id --queue restock --document RestockRequest
  tablefeed subscription add Restock --event-type '{http://example.com/stock/1.0}PartLow' \
      --service Restock --run-as inventory --durable --subscriber-id restock-1`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&s.SQL, "sql", "", "the `SELECT` whose rows are sent")
	flags.StringSliceVar(&s.Keys, "keys", nil, "the `COLUMNS` that identify a row, separated by commas")
	flags.StringVar(&s.Queue, "queue", "", "send to the queue `NAME`")
	flags.StringVar(&s.Topic, "topic", "", "send to the topic `NAME`")
	flags.StringVar(&s.Document, "document", "", "send each row as the broker's document `NAME`")
	flags.StringVar(&s.DeleteSQL, "delete-sql", "", "consume the rows with this `STATEMENT`, in which @Clause stands for their keys")
	flags.StringVar(&s.Schedule, "schedule", "", "`WHEN` to run the query (default \"@every 1s\")")
	flags.StringVar(&s.Connection, "connection", "", "use the database of the task `NAME`, not that of [FetchTasks]")
	flags.StringVar(&s.EventType, "event-type", "", "subscribe to the events of this `TYPE`")
	flags.StringVar(&s.Service, "service", "", "call the service `NAME` with each event")
	flags.StringVar(&s.RunAs, "run-as", "", "call it as `USER` (default RunAsUser, else Administrator)")
	flags.BoolVar(&s.Durable, "durable", false, "have the broker keep the events while the subscription is away")
	flags.StringVar(&s.SubscriberID, "subscriber-id", "", "the unique `ID` under which it keeps them")
	flags.DurationVar(&s.Expiry, "expiry", 0, "drop a kept event after this `TIME`, such as 72h")
	flags.StringVar(&s.Broker, "broker", "", "the broker's `SECTION`, if there are several")
	cmd.RunE = a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, args []string) error {
		s.Name = args[0]
		return a.confirm(c.Subscribe(ctx, s), s.Name, "is active")
	})
	return cmd
}

func (a *app) unsubscribeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "End a subscription, and keep it for reinstate", Args: cobra.ExactArgs(1)}
	remove := cmd.Flags().Bool("remove-durable", false, "also drop the events that the broker keeps for it")
	cmd.RunE = a.withConnector(connector.Browse, func(ctx context.Context, c *connector.Connector, args []string) error {
		if !*remove {
			return a.confirm(c.Unsubscribe(ctx, args[0]), args[0], "is deleted")
		}
		dropped, err := c.RemoveDurable(ctx, args[0])
		return a.confirm(err, args[0], "is deleted; "+plural(dropped, "event")+" dropped")
	})
	return cmd
}

func (a *app) listSubscriptions(ctx context.Context, c *connector.Connector, _ []string) error {
	all, err := c.Subscriptions(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	switch {
	case a.json:
	case len(all) == 0:
		fmt.Fprintln(a.terminal, "No subscriptions.")
	default:
		fmt.Fprintln(table, "NAME\tSTATUS\tTO\tAS\tOF")
	}
	for _, stored := range all {
		s := connector.DescribeSubscription(stored)
		if a.json {
			if err := a.printJSON(s); err != nil {
				return err
			}
			continue
		}
		to, as, of := "queue "+s.Queue, s.Document, strings.Join(strings.Fields(s.SQL), " ")
		if s.Topic != "" {
			to = "topic " + s.Topic
		} else if s.Service != "" {
			to, as, of = "service "+s.Service, s.RunAs, s.EventType
		}
		if s.Durable {
			to += ", durable as " + s.SubscriberID
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable(s.Name), s.Status, printable(to), printable(as), clip(of, 100))
	}
	return table.Flush()
}
