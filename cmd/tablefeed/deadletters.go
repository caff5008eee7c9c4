package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List, show, retry or drop the events that were set aside",
		Long: `A dead letter is an event that could not be rendered, or that the sink will never
take. It is stored with its row and the reason before the event is deleted.
A later change to the same document supersedes it, and it is then not retried.`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(
		a.letterCommand("list", "List dead letters, oldest first", connector.Browse, a.listLetters),
		a.letterCommand("show", "Show dead letters with their rows", connector.Browse, a.showLetters),
		a.letterCommand("retry", "Deliver dead letters with the current template, also while run is going", connector.Load, a.retryLetters),
		a.letterCommand("drop", "Delete dead letters for good", connector.Browse, a.dropLetters),
	)
	return cmd
}

func (a *app) letterCommand(name, short string, load loader, work func(context.Context, *connector.Connector, connector.Selection) error) *cobra.Command {
	var selection connector.Selection
	var all bool
	cmd := &cobra.Command{Use: name + " [ID...]", Short: short, ValidArgsFunction: cobra.NoFileCompletions}
	cmd.Flags().BoolVar(&all, "all", false, "take every dead letter, or with --task all of that task")
	a.addTaskFlag(cmd, &selection.Task, "take only dead letters of the task `NAME`")
	a.addJSONFlag(cmd)
	cmd.RunE = a.withConnector(load, func(ctx context.Context, c *connector.Connector, args []string) error {
		if all && len(args) > 0 || !all && len(args) == 0 && name != "list" {
			return usagef("dead-letters %s takes either IDs or --all", name)
		}
		for _, arg := range args {
			id, err := strconv.ParseInt(arg, 10, 64)
			if err != nil {
				return usagef("%q is no ID; they are the numbers in tablefeed dead-letters list", arg)
			}
			selection.IDs = append(selection.IDs, id)
		}
		return work(ctx, c, selection)
	})
	return cmd
}

func (a *app) listLetters(ctx context.Context, c *connector.Connector, selection connector.Selection) error {
	const columns = "%-7v %-20s %-10s %-20s %-20s %s\n"
	first := true
	return a.eachLetter(ctx, c, selection, func(letter connector.DeadLetter) {
		if first {
			fmt.Fprintf(a.stdout, columns, "ID", "SET ASIDE", "STATUS", "TASK", "REFERENCE", "REASON")
		}
		first = false
		fmt.Fprintf(a.stdout, columns, letter.ID, letter.Created.UTC().Format(time.RFC3339), letter.Status,
			printable(letter.Task), clip(letter.Reference, 60), clip(letter.Reason, 200))
	})
}

func (a *app) showLetters(ctx context.Context, c *connector.Connector, selection connector.Selection) error {
	return a.eachLetter(ctx, c, selection, func(letter connector.DeadLetter) {
		fmt.Fprintf(a.stdout, "ID:        %d\nTask:      %s\nReference: %s\nStatus:    %s\nSet aside: %s\nRetries:   %d\nReason:    %s\nRow:       %s\n\n",
			letter.ID, printable(letter.Task), printable(letter.Reference), letter.Status,
			letter.Created.UTC().Format(time.RFC3339), letter.Attempts, printable(letter.Reason), printable(string(connector.DescribeDeadLetter(letter).Row)))
	})
}

// eachLetter prints the letters with printText, unless JSON was asked for.
func (a *app) eachLetter(ctx context.Context, c *connector.Connector, selection connector.Selection, printText func(connector.DeadLetter)) error {
	found := false
	for letter, err := range c.DeadLetters(ctx, selection) {
		if found = true; err == nil && a.json {
			err = a.printJSON(connector.DescribeDeadLetter(letter))
		} else if err == nil {
			printText(letter)
		}
		if err != nil {
			return err
		}
	}
	if !found && !a.json {
		fmt.Fprintln(a.terminal, "No dead letters.")
	}
	return nil
}

func (a *app) retryLetters(ctx context.Context, c *connector.Connector, selection connector.Selection) error {
	result, err := c.RetryDeadLetters(ctx, selection)
	if err != nil {
		return err
	}
	if a.json {
		err = a.printJSON(result)
	} else {
		fmt.Fprintf(a.stdout, "%d delivered, %d refused again, %d superseded by a later change\n", result.Delivered, result.Refused, result.Superseded)
	}
	if result.Refused > 0 {
		return fmt.Errorf("%s refused again; tablefeed dead-letters list has the reasons", plural(result.Refused, "dead letter"))
	}
	return err
}

func (a *app) dropLetters(ctx context.Context, c *connector.Connector, selection connector.Selection) error {
	dropped, err := c.DropDeadLetters(ctx, selection)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(map[string]int{"dropped": dropped})
	}
	fmt.Fprintf(a.stdout, "%s dropped\n", plural(dropped, "dead letter"))
	return nil
}
