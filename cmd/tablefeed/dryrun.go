package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) dryRun(ctx context.Context, c *connector.Connector, options connector.DryRunOptions) error {
	if options.Limit < 0 {
		return usagef("--limit must not be negative")
	}
	var writeErr error
	totals, err := c.DryRun(ctx, options, connector.DescribeDryRun(func(line connector.DryRunLine, text string) {
		if a.json {
			writeErr = a.printJSON(line)
		} else {
			_, writeErr = fmt.Fprintln(a.stdout, printable("["+line.Task+"] "+text))
		}
	}))
	switch {
	case err != nil || writeErr != nil:
		return cmp.Or(err, writeErr)
	case totals.SetAside > 0:
		return fmt.Errorf("%s would be set aside", plural(totals.SetAside, "event"))
	case totals.Delivered == 0 && options.Reference != "":
		return fmt.Errorf("no waiting event has the reference %q", options.Reference)
	}
	a.say("Dry run: " + plural(totals.Delivered, "event") + " shown, nothing sent and nothing deleted.")
	return nil
}
