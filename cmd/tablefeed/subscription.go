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
		Long: `Without --delete-sql the subscription only reads. A row is then sent when its key
enters the result, and again if it leaves and comes back.`,
		Example: `  tablefeed subscription add LowStock --sql 'SELECT id, name FROM parts WHERE stock < 5' \
      --keys id --queue restock --document RestockRequest`,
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
	flags.StringVar(&s.Broker, "broker", "", "the broker's `SECTION`, if there are several")
	cmd.RunE = a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, args []string) error {
		s.Name = args[0]
		return a.confirm(c.Subscribe(ctx, s), s.Name, "is active")
	})
	return cmd
}

func (a *app) unsubscribeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "delete NAME", Short: "End a subscription, and keep it for reinstate", Args: cobra.ExactArgs(1),
		RunE: a.withConnector(connector.Browse, func(ctx context.Context, c *connector.Connector, args []string) error {
			return a.confirm(c.Unsubscribe(ctx, args[0]), args[0], "is deleted")
		}),
	}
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
		to := "queue " + s.Queue
		if s.Topic != "" {
			to = "topic " + s.Topic
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable(s.Name), s.Status, printable(to), printable(s.Document), clip(strings.Join(strings.Fields(s.SQL), " "), 100))
	}
	return table.Flush()
}
