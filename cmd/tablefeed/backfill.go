package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) backfillCommand() *cobra.Command {
	var options connector.LoadOptions
	cmd := &cobra.Command{
		Use:   "backfill",
		Short: "Load the rows that exist already, while changes keep flowing",
		Long: `Backfill delivers every row of the sync tasks' DocumentSQL, page by page. Live
events go first. A running "tablefeed run" does the work on its behalf. After a
stop or a kill it goes on from where it was.`,
		Args: cobra.NoArgs,
	}
	a.addLoadFlags(cmd, &options)
	cmd.RunE = a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, _ []string) error {
		if err := a.completeLoadOptions(&options); err != nil {
			return err
		}
		return a.backfill(ctx, c, options)
	})
	return cmd
}

func (a *app) backfill(ctx context.Context, c *connector.Connector, options connector.LoadOptions) error {
	var refused int64
	err := c.Backfill(ctx, options, func(loaded connector.Loaded) {
		outcome := plural(loaded.Documents-loaded.Refused, "document") + " delivered, " + plural(loaded.Refused, "dead letter")
		switch refused += loaded.Refused; {
		case loaded.Cancelled:
			outcome = "cancelled"
		case options.Cancel:
			outcome = "no backfill was under way"
		case loaded.Resumed:
			outcome += ", with those of an earlier attempt"
		}
		fmt.Fprintf(a.stdout, "[%s] %s\n", printable(loaded.Task), outcome)
	})
	if err == nil && refused > 0 {
		return fmt.Errorf("%s set aside; see tablefeed dead-letters list", plural(refused, "document"))
	}
	return err
}

func (a *app) addLoadFlags(cmd *cobra.Command, options *connector.LoadOptions) {
	a.addTaskFlag(cmd, &options.Task, "act on the sync task `NAME` only")
	cmd.Flags().Float64Var(&options.Rate, "rate", 0, "read at most `N` documents a second")
	cmd.Flags().BoolVar(&options.Restart, "restart", false, "start from the beginning, not from where an earlier attempt stopped")
	cmd.Flags().BoolVar(&options.Cancel, "cancel", false, "end an earlier attempt, and do nothing else")
	cmd.MarkFlagsMutuallyExclusive("restart", "cancel")
}

func (a *app) completeLoadOptions(options *connector.LoadOptions) error {
	if options.Meter = a.terminal.meter(); options.Rate == 0 || options.Rate >= 1 && options.Rate <= 1e9 {
		return nil
	}
	return usagef("--rate must be from 1 to 1000000000 documents a second, or 0 for no limit")
}
