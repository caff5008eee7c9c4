package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Make a small SQLite shop, index it, and search it before and after a change",
		Long: `Demo writes a database and its configuration to DIR (default "demo"),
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
	fmt.Fprintf(a.stdout, "Made a shop in %s, with the plain tables products and tags.\n", shop.Database)
	fmt.Fprintln(a.stdout, "\n$ tablefeed init --database sqlite:shop.db --table products --child tags --apply")
	quiet := app{configPath: shop.Config, stdout: io.Discard, terminal: a.terminal}
	if err := quiet.initialize(ctx, initOptions{database: "sqlite:" + shop.Database, table: "products", children: []string{"tags"}, apply: true}); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Wrote connector.ini, and installed products_events and its triggers.")
	if err := shop.Seal(ctx); err != nil {
		return err
	}
	c, err := connector.Load(shop.Config, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer c.Close()

	search := func() error { return a.search(ctx, c, "", demo.Words, defaultHits) }
	for _, step := range []struct {
		heading string
		do      func() error
	}{
		{"$ tablefeed backfill", func() error { return a.backfill(ctx, c, connector.LoadOptions{}) }},
		{"$ tablefeed search " + demo.Words, search},
		{"The shop changes:\n\n" + strings.TrimRight(demo.Change, "\n"), func() error { return shop.Exec(ctx, demo.Change) }},
		{"$ tablefeed run --once", func() error { return a.run(ctx, c, connector.RunOptions{Once: true}) }},
		{"$ tablefeed search " + demo.Words, search},
		{"$ tablefeed verify", func() error { return a.verify(ctx, c, connector.VerifyOptions{}) }},
	} {
		fmt.Fprintf(a.stdout, "\n%s\n", step.heading)
		if err := step.do(); err != nil {
			return err
		}
	}
	fmt.Fprintf(a.stdout, "\nThe index has followed. To go on, read %[1]s and try:\n\n  tablefeed run -c %[1]s\n  tablefeed search -c %[1]s iron\n", shop.Config)
	fmt.Fprintf(a.stdout, "\nWhile run is going, the page is at http://%s/. This prints a link that signs you in:\n\n  tablefeed token --link -c %s\n", c.Settings().Listen, shop.Config)
	return nil
}
