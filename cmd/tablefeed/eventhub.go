package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) eventHubCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "eventhub", Short: "Act on the queue of [EventHub]", Args: cobra.NoArgs}
	cmd.AddCommand(&cobra.Command{
		Use: "purge", Short: "Drop the queued events for good", Args: cobra.NoArgs,
		RunE: a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, _ []string) error {
			dropped, err := c.PurgeEventHub(ctx)
			if err == nil {
				fmt.Fprintln(a.stdout, plural(dropped, "event"), "dropped")
			}
			return err
		}),
	})
	return cmd
}
