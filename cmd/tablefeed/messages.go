package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) messagesCommand() *cobra.Command {
	var filter connector.MessageFilter
	cmd := &cobra.Command{
		Use:   "messages",
		Short: "Show what was sent to and received from brokers, and what was not",
		Long: `Messages lists the tracker's entries, newest first. A message that could not be
processed is kept as a dead letter, rejected, republished or discarded, by the
broker's DeadLetter setting, and its entry says why.`,
		Example: "  tablefeed messages --outcome discarded",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Outcome, "outcome", "", "show only one `OUTCOME`: "+strings.Join(connector.Outcomes, ", "))
	a.addTaskFlag(cmd, &filter.Task, "show only those of the task, subscription or document `NAME`")
	flags.StringVar(&filter.Type, "type", "", "show only the document or event `TYPE`")
	flags.StringVar(&filter.ID, "id", "", "show only the message `ID`")
	flags.StringVar(&filter.Reference, "reference", "", "show only the reference `REF`")
	flags.IntVar(&filter.Limit, "limit", 100, "show at most `N`; 0 shows all")
	a.addJSONFlag(cmd)
	cmd.RunE = a.withConnector(connector.Browse, func(ctx context.Context, c *connector.Connector, _ []string) error {
		if filter.Outcome != "" && !slices.Contains(connector.Outcomes, filter.Outcome) || filter.Limit < 0 {
			return usagef("--outcome must be one of %s, and --limit must not be negative", strings.Join(connector.Outcomes, ", "))
		}
		return a.listMessages(ctx, c, filter)
	})
	return cmd
}

func (a *app) listMessages(ctx context.Context, c *connector.Connector, filter connector.MessageFilter) error {
	const columns = "%-20s %-11s %-20s %-20s %-20s %-32s %s\n"
	found := false
	for m, err := range c.Messages(ctx, filter) {
		switch {
		case err != nil:
			return err
		case a.json:
			if err := a.printJSON(connector.DescribeMessage(m)); err != nil {
				return err
			}
			continue
		case !found:
			fmt.Fprintf(a.stdout, columns, "TIME", "OUTCOME", "TYPE", "QUEUE", "REFERENCE", "ID", "REASON")
		}
		found = true
		fmt.Fprintf(a.stdout, columns, m.Time.UTC().Format(time.RFC3339), m.Outcome, clip(m.Type, 60), clip(m.Place, 60), clip(m.Reference, 60), clip(m.ID, 60), clip(m.Reason, 200))
	}
	if !found && !a.json {
		fmt.Fprintln(a.terminal, "No messages.")
	}
	return nil
}
