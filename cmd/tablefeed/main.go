// Command tablefeed keeps search indexes and message queues in step with a SQL database.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

const (
	exitUndelivered = 1
	exitUsage       = 2
)

// An exitStatus ends the program after a command has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// An app is what the commands share.
type app struct {
	configPath string
	json       bool
	logFormat  string // of run; with json, stderr gets nothing else
	stdout     io.Writer
	terminal   *terminal
	log        *slog.Logger
}

func main() {
	keepMemoryTight()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, which loses nothing either.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, terminal: newTerminal(stderr)}
	a.log = slog.New(slog.NewTextHandler(a.terminal, nil))
	started := false
	root := &cobra.Command{
		Use:   "tablefeed",
		Short: "Keep search indexes and message queues in step with a SQL database",
		Long: `tablefeed keeps search indexes and message queues in step with PostgreSQL, MySQL,
MariaDB or SQLite. It reads events from tables or queues, renders them as documents,
delivers them to a sink, and deletes exactly the events that were delivered.

Start with "tablefeed demo". Exit status: 0 done, 1 something was not delivered or
does not match, 2 wrong usage or configuration.`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateFlagGroups()
			started = err == nil
			return err
		},
	}
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "connector.ini", "read the configuration from `FILE`")
	root.AddCommand(a.demoCommand(), a.initCommand(), a.runCommand(), a.checkCommand(), a.searchCommand(), a.backfillCommand(), a.verifyCommand(), a.reindexCommand(), a.statusCommand(), a.deadLettersCommand(),
		a.subscriptionCommand(), a.publishCommand(), a.eventHubCommand(), a.messagesCommand(), a.pauseCommand("pause", true), a.pauseCommand("resume", false), a.tokenCommand(), a.versionCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, parent := range root.Commands() {
		if parent.HasSubCommands() {
			parent.RunE = needSubcommand
		} else if parent.Name() == "help" {
			parent.Args = knownCommand
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	a.printError(err)
	if !started && a.logFormat != logJSON {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	if !started || connector.IsUsage(err) {
		return exitUsage
	}
	return exitUndelivered
}

// knownCommand keeps cobra from answering "help nope" with success.
func knownCommand(help *cobra.Command, args []string) error {
	if _, rest, err := help.Root().Find(args); err != nil || len(rest) > 0 {
		return fmt.Errorf("unknown command %q; tablefeed help lists them", strings.Join(args, " "))
	}
	return nil
}

// needSubcommand keeps cobra from answering a misspelt one with help and success.
func needSubcommand(parent *cobra.Command, _ []string) error {
	var names []string
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return usagef("%s needs one of %s", parent.Name(), strings.Join(names, ", "))
}

func usagef(format string, args ...any) error {
	return &connector.UsageError{Err: fmt.Errorf(format, args...)}
}

// A loader is connector.Load or connector.Browse.
type loader func(path string, log *slog.Logger) (*connector.Connector, error)

// withConnector makes a command's body out of work on the loaded configuration.
func (a *app) withConnector(load loader, work func(ctx context.Context, c *connector.Connector, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := load(a.configPath, a.log)
		if err != nil {
			return err
		}
		defer c.Close()
		return work(cmd.Context(), c, args)
	}
}

func (a *app) addJSONFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object a line")
}

func (a *app) addTaskFlag(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVar(into, "task", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("task", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return connector.TaskNames(a.configPath), cobra.ShellCompDirectiveNoFileComp
	})
}

func (a *app) printJSON(object any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(object)
}
