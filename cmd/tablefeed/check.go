package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every problem in the configuration, templates, queries and connections",
		Long: `Check connects to each database and sink, and has the database plan each
statement. It changes nothing. Warnings alone leave the exit status 0.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := connector.Check(cmd.Context(), a.configPath, a.log)
			a.printFindings("error", report.Problems)
			a.printFindings("warning", report.Warnings)
			a.printFindings("note", report.Notes)
			if len(report.Problems) > 0 {
				fmt.Fprintf(a.terminal, "%s: %s, %s\n", a.configPath, plural(len(report.Problems), "error"), plural(len(report.Warnings), "warning"))
				return exitStatus(exitUsage)
			}
			if !a.json {
				fmt.Fprintf(a.stdout, "%s: ok, %s, %s\n", a.configPath, plural(report.Tasks, "task"), plural(len(report.Warnings), "warning"))
			}
			return nil
		},
	}
	a.addJSONFlag(cmd)
	return cmd
}

func (a *app) printFindings(level string, findings []error) {
	for _, finding := range findings {
		if a.json {
			_ = a.printJSON(map[string]string{"level": level, "message": finding.Error()})
		} else {
			fmt.Fprintf(a.stdout, "%s: %s\n", level, printable(finding.Error()))
		}
	}
}
