package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) runCommand() *cobra.Command {
	var options connector.RunOptions
	var dry connector.DryRunOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the fetch tasks and subscriptions, and read the queues",
		Long: `Run checks every task against its database, and then follows the schedules until
it gets SIGTERM or an interrupt. Stopping it at any moment loses nothing.
SIGHUP reloads the configuration. With Listen in [Connector] it serves the page.`,
		Example: `  tablefeed run
  tablefeed run --once --task Products
  tablefeed run --dry-run --limit 3`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Once, "once", false, "drain now and exit, giving up on an outage after 30s")
	a.addTaskFlag(cmd, &options.Task, "run only the task `NAME`, and the events that must go before its own")
	flags.BoolVar(&dryRun, "dry-run", false, "print the documents and the delete statement, and write nothing")
	flags.IntVar(&dry.Limit, "limit", 10, "with --dry-run, show at most `N` events of each task; 0 shows all")
	flags.StringVar(&dry.Reference, "id", "", "with --dry-run, show the events of the document `REF`")
	flags.StringVar(&dry.EventType, "event-type", "", "with --dry-run, show what [EventHub] would do with the JSON on stdin as an event of this `TYPE`")
	flags.BoolVar(&a.json, "json", false, "with --dry-run, print one JSON object a line")
	flags.StringVar(&a.logFormat, "log-format", "", "log as `FORMAT`, text or json, whatever LogFormat says")

	hangups := make(chan os.Signal, 1)
	work := a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, _ []string) error {
		if dry.Task = options.Task; dryRun {
			if dry.EventType != "" {
				events, err := readEvents(cmd.InOrStdin())
				if err != nil || len(events) != 1 {
					return cmp.Or(err, usagef("a dry run takes one event, not %d", len(events)))
				}
				dry.Event = events[0]
			}
			return a.dryRun(ctx, c, dry)
		}
		for _, name := range []string{"limit", "id", "json", "event-type"} {
			if flags.Changed(name) {
				return usagef("--%s works only with --dry-run; nothing was run", name)
			}
		}
		if options.Once {
			return a.run(ctx, c, options)
		}
		return a.serve(ctx, c, options, hangups)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !options.Once && !dryRun { // from the start, or an early one would end the process
			signal.Notify(hangups, syscall.SIGHUP)
		}
		if err := a.chooseLog(); err != nil {
			return err
		}
		return work(cmd, args)
	}
	return cmd
}

func (a *app) run(ctx context.Context, c *connector.Connector, options connector.RunOptions) error {
	began := time.Now()
	if a.logFormat != logJSON {
		options.Meter = a.terminal.meter()
	}
	totals, err := c.Run(ctx, options)
	if !options.Once || err != nil && totals == (connector.Totals{}) {
		return err
	}
	fmt.Fprintf(a.stdout, "%s delivered, %s, in %s\n",
		plural(totals.Delivered, "event"), plural(totals.SetAside, "dead letter"), time.Since(began).Round(time.Millisecond))
	if err == nil && totals.SetAside > 0 {
		return fmt.Errorf("%s set aside; see tablefeed dead-letters list", plural(totals.SetAside, "event"))
	}
	return err
}
