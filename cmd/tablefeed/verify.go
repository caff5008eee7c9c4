package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) verifyCommand() *cobra.Command {
	var options connector.VerifyOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare the index with the database, document by document",
		Long: `Verify renders every document of the sync tasks and compares it with the index. It
lists those that are missing, stale or extra, and then exits with 1. Changes that
are on their way do not count. It works while "run" is going.`,
		Args: cobra.NoArgs,
	}
	a.addTaskFlag(cmd, &options.Task, "act on the sync task `NAME` only")
	cmd.Flags().BoolVar(&options.Repair, "repair", false, "mend the differences, and compare again")
	cmd.Flags().BoolVar(&yes, "yes", false, "with --repair, do not ask before removing a large part of the index")
	a.addJSONFlag(cmd)
	cmd.RunE = a.withConnector(connector.Load, func(ctx context.Context, c *connector.Connector, _ []string) error {
		options.AllowMassDelete = func(found connector.Comparison) bool { return yes || a.askToRemove(ctx, found) }
		return a.verify(ctx, c, options)
	})
	return cmd
}

func (a *app) verify(ctx context.Context, c *connector.Connector, options connector.VerifyOptions) error {
	left := make(map[string]int64)
	options.Meter, options.OnDifference = a.terminal.meter(), a.printDifference
	options.OnComparison = func(found connector.Comparison) {
		left[found.Task+"\n"+found.Sink] = found.Differences()
		out, lead := a.stdout, ""
		if a.json {
			out = a.terminal
		}
		if found.Sink != "" {
			lead = "in [" + printable(found.Sink) + "]: "
		}
		if found.Repaired > 0 {
			lead += "after the repair: "
		}
		fmt.Fprintf(out, "[%s] %s%s in the database, %d in the index: %d missing, %d stale, %d extra, %d changing\n", printable(found.Task), lead,
			plural(found.Documents, "document"), found.Indexed, found.Missing, found.Stale, found.Extra, found.InFlight)
	}
	if err := c.Verify(ctx, options); err != nil {
		return err
	}
	var total int64
	for _, n := range left {
		total += n
	}
	switch {
	case total == 0:
		return nil
	case options.Repair:
		return fmt.Errorf("%s could not be repaired; see the messages above, and tablefeed dead-letters list", plural(total, "difference"))
	default:
		return fmt.Errorf("%s; tablefeed verify --repair mends the index", plural(total, "difference"))
	}
}

func (a *app) printDifference(task, sink string, d connector.Difference) error {
	if a.json {
		return a.printJSON(struct {
			Task      string `json:"task"`
			Sink      string `json:"sink,omitempty"`
			Kind      string `json:"kind"`
			Reference string `json:"reference"`
			Reason    string `json:"reason,omitempty"`
		}{task, sink, d.Kind.String(), d.Reference, d.Fault})
	}
	_, err := fmt.Fprintln(a.stdout, strings.TrimSuffix(d.Kind.String()+"\t"+printable(d.Reference)+"\t"+printable(d.Fault), "\t"))
	return err
}

func (a *app) askToRemove(ctx context.Context, found connector.Comparison) bool {
	fmt.Fprintf(a.terminal, "[%s] The repair would remove %d of the index's %s. Check that DocumentSQL, the database and the index are the right ones.\n",
		printable(found.Task), found.Extra, plural(found.Indexed, "document"))
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(a.terminal, "They stay; add --yes to remove them.")
		return false
	}
	fmt.Fprint(a.terminal, "Remove them? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}
