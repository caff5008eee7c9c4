package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/capture"
	"github.com/tablefeed/tablefeed/internal/database"
)

type initOptions struct {
	database, table string
	children        []string
	apply, force    bool
	notify          bool
}

func (a *app) initCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init --database URL --table TABLE [--child TABLE]...",
		Short: "Write the configuration and the triggers that follow an existing table",
		Long: `Init reads the schema, and writes the configuration with install.sql and
uninstall.sql beside it. Only --apply changes the database.

A --child is a child table, a grandchild, a link table, its far side, or a look-up
table. Foreign keys tell which; where several could be meant, write TABLE:COLUMN.`,
		Example: `  tablefeed init --database 'postgres://feed:${DB_PASSWORD}@db/shop' --table products --child tags
  tablefeed init --database sqlite:shop.db --table products --apply`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.database == "" || o.table == "" {
				return usagef("init needs --database URL and --table TABLE")
			}
			err := a.initialize(cmd.Context(), o)
			if isRefusal(err) || database.Classify(err) == database.Denied {
				return &connector.UsageError{Err: err}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.database, "database", "", "connect to `URL`, whose password may be ${NAME} or ${file:PATH}")
	cmd.Flags().StringVar(&o.table, "table", "", "make a document of each row of `TABLE`")
	cmd.Flags().StringArrayVar(&o.children, "child", nil, "nest the related rows of `TABLE` in each document (repeatable)")
	cmd.Flags().BoolVar(&o.apply, "apply", false, "also install the event table and the triggers")
	cmd.Flags().BoolVar(&o.notify, "notify", false, "have the triggers wake tablefeed at once (PostgreSQL only)")
	cmd.Flags().BoolVar(&o.force, "force", false, "overwrite files that differ")
	return cmd
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[capture.Refusal](err)
	return ok
}

func (a *app) initialize(ctx context.Context, o initOptions) error {
	connection, err := capture.ParseConnection(o.database, filepath.Dir(a.configPath))
	if err != nil {
		return err
	}
	db, err := database.Open(connection.Target, database.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	plan, err := capture.Inspect(ctx, db, o.table, o.children)
	if err == nil && o.notify {
		err = plan.Notify()
	}
	if err != nil {
		return err
	}
	// Without --apply the files are still of use, to someone who may install them.
	unprivileged := plan.CheckPrivileges(ctx)
	if unprivileged != nil && (o.apply || !isRefusal(unprivileged)) {
		return unprivileged
	}
	files, err := plan.Files(a.configPath, connection, o.force)
	if err != nil {
		return err
	}

	fmt.Fprintln(a.stdout, "Documents:")
	for _, line := range plan.Outline() {
		fmt.Fprintln(a.stdout, " ", line)
	}
	fmt.Fprintln(a.stdout)
	for _, file := range files {
		if err := file.Write(); err != nil {
			return err
		}
		if file.Unchanged {
			fmt.Fprintf(a.stdout, "%s is up to date.\n", file.Path)
		} else {
			fmt.Fprintf(a.stdout, "Wrote %s.\n", file.Path)
		}
	}
	if o.apply {
		if err := plan.Apply(ctx); err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "Installed %s and its triggers.\n", plan.EventTable())
	} else {
		fmt.Fprintln(a.stdout, "The database is unchanged. Review the files, then run this command again with --apply,\nor run install.sql in the database's own client.")
	}
	if unprivileged != nil {
		fmt.Fprintln(a.terminal, "warning:", unprivileged)
	}
	a.printNextSteps(plan, connection)
	return nil
}

func (a *app) printNextSteps(plan *capture.Plan, connection capture.Connection) {
	fmt.Fprintln(a.stdout, "\nLimits (`tablefeed verify --repair` mends whatever the triggers did not see):")
	for _, limit := range plan.Limits() {
		fmt.Fprint(a.stdout, capture.Wrap(limit, "  * ", "    "))
	}
	fmt.Fprintln(a.stdout, "\nOnce installed, load the existing rows, then follow changes or search:")
	if connection.Variable != "" {
		fmt.Fprintf(a.stdout, "  export %s='the password'\n", connection.Variable)
	}
	flag := ""
	if a.configPath != "connector.ini" {
		flag = " -c " + capture.ShellWord(a.configPath)
	}
	fmt.Fprintf(a.stdout, "  tablefeed backfill%[1]s\n  tablefeed run%[1]s\n  tablefeed search%[1]s WORDS\n", flag)
}
