package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show backlog, lag, last success and dead letters for each task",
		Long: `Status counts each task's waiting events, and works whether or not "run" is going.
Lag is the time since the task was last drained, if events are waiting: none of
them is older than that.`,
		Args: cobra.NoArgs,
		RunE: a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, _ []string) error {
			list, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if a.json {
				err = a.printStatusJSON(list)
			} else {
				err = a.printStatusTable(list)
			}
			for _, s := range list {
				if s.Err != nil && !errors.Is(err, s.Err) { // tasks share a connection's error
					err = errors.Join(err, s.Err)
				}
			}
			return err
		}),
	}
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printStatusTable(list []connector.TaskStatus) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tBACKLOG\tLAG\tLAST SUCCESS\tDEAD LETTERS\tLAST ERROR")
	for _, s := range list {
		backlog, lag, success := "unknown", "unknown", "never"
		if s.Err == nil {
			backlog = strconv.FormatInt(s.Backlog, 10)
		}
		if s.Lag >= 0 {
			lag = s.Lag.Round(time.Second).String()
		}
		if !s.LastSuccess.IsZero() {
			success = time.Since(s.LastSuccess).Round(time.Second).String() + " ago"
		}
		if s.Paused {
			success += ", paused"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\n", printable(s.Task), backlog, lag, success, s.DeadLetters, printable(s.LastError))
	}
	return table.Flush()
}

func (a *app) printStatusJSON(list []connector.TaskStatus) error {
	for _, s := range list {
		if err := a.printJSON(connector.DescribeStatus(s)); err != nil {
			return err
		}
	}
	return nil
}
