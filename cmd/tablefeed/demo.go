package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Make a small SQLite shop, index it, and search it before and after a change",
		Long: `Demo writes a database, a configuration and a template to DIR (default "demo"),
and leaves them there to try the other commands on. Run again, it starts afresh.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := "demo"
			if len(args) > 0 {
				dir = args[0]
			}
			return a.demo(cmd.Context(), dir)
		},
	}
}

func (a *app) demo(ctx context.Context, dir string) error {
	shop, err := demo.Create(ctx, dir)
	if err != nil {
		return &connector.UsageError{Err: err}
	}
	c, err := connector.Load(shop.Config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer c.Close()
	runAndSearch := func() error {
		fmt.Fprintln(a.stdout, "\n$ tablefeed run --once")
		if err := a.run(ctx, c, connector.RunOptions{Once: true}); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, "\n$ tablefeed search", demo.Words)
		return a.search(ctx, c, "", demo.Words, defaultHits)
	}

	fmt.Fprintf(a.stdout, "Made a shop in %s. Triggers write each change to its products into event tables.\n", shop.Database)
	if err := runAndSearch(); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\nThe shop changes:\n\n%s", demo.Change)
	if err := shop.Exec(ctx, demo.Change); err != nil {
		return err
	}
	if err := runAndSearch(); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\nThe index has followed. To go on, read %[1]s and try:\n\n  tablefeed run -c %[1]s\n  tablefeed search -c %[1]s iron\n", shop.Config)
	return nil
}
