package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) reindexCommand() *cobra.Command {
	options := connector.ReindexOptions{Say: func(text string) { fmt.Fprintln(a.stdout, printable(text)) }}
	cmd := &cobra.Command{
		Use:   "reindex",
		Short: "Build the index anew beside the live one, verify it, and swap it in",
		Long: `Reindex makes a new index, loads it from the sync tasks' DocumentSQL while changes
go to both, verifies it, and swaps it in at one stroke. After a stop or a kill it
goes on from where it was.`,
		Example: "  tablefeed reindex --mapping products.json",
		Args:    cobra.NoArgs,
	}
	a.addLoadFlags(cmd, &options.LoadOptions)
	cmd.Flags().StringVar(&options.Mapping, "mapping", "", "create the new index from `FILE`, in place of the sink's Mapping")
	cmd.RunE = a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, _ []string) error {
		if err := a.completeLoadOptions(&options.LoadOptions); err != nil {
			return err
		}
		return c.Reindex(ctx, options)
	})
	return cmd
}
