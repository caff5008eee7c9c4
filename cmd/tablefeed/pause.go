package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) pauseCommand(name string, paused bool) *cobra.Command {
	short := "Let a paused task go on"
	if paused {
		short = "Leave a task's events where they are, until resume"
	}
	return &cobra.Command{
		Use: name + " TASK", Short: short, Args: cobra.ExactArgs(1),
		RunE: a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, args []string) error {
			err := c.Pause(ctx, args[0], paused)
			if err == nil {
				fmt.Fprintf(a.stdout, "[%s] %sd\n", printable(args[0]), name)
			}
			return err
		}),
	}
}
