package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tablefeed/tablefeed/connector"
)

const defaultHits = 10

func (a *app) searchCommand() *cobra.Command {
	var limit int
	var sink string
	cmd := &cobra.Command{
		Use:   "search [WORDS]",
		Short: "Search the embedded index",
		Long: `Search lists the documents that have all of the words, best first. It works while
"run" is going. Without words it lists every document.`,
		Example: `  tablefeed search copper kettle
  tablefeed search '"cast iron"' pan*
  tablefeed search --json`,
	}
	cmd.Flags().IntVar(&limit, "limit", 0, fmt.Sprintf("show at most `N` documents; 0 shows all (default %d with words)", defaultHits))
	cmd.Flags().StringVar(&sink, "sink", "", "search the embedded index of the section `NAME`")
	a.addJSONFlag(cmd)
	cmd.RunE = a.withConnector(connector.Browse, func(ctx context.Context, c *connector.Connector, words []string) error {
		if limit < 0 {
			return usagef("--limit must not be negative")
		}
		if len(words) > 0 && !cmd.Flags().Changed("limit") {
			limit = defaultHits
		}
		return a.search(ctx, c, sink, strings.Join(words, " "), limit)
	})
	return cmd
}

func (a *app) search(ctx context.Context, c *connector.Connector, sink, words string, limit int) error {
	hits, err := c.Search(ctx, sink, words, limit)
	if err != nil {
		return err
	}
	found := false
	for hit, err := range hits {
		if err == nil {
			found, err = true, a.printHit(hit)
		}
		if err != nil {
			return err
		}
	}
	if !found && !a.json {
		fmt.Fprintln(a.terminal, "No documents found.")
	}
	return nil
}

func (a *app) printHit(hit connector.Hit) error {
	if a.json {
		return a.printJSON(connector.DescribeHit(hit))
	}
	open, shut := "[", "]"
	if isTerminal(a.stdout) {
		open, shut = "\x1b[1;33m", "\x1b[0m"
	}
	var text strings.Builder
	for _, span := range hit.Snippet {
		if span.Match {
			text.WriteString(open + printable(span.Text) + shut)
		} else {
			text.WriteString(printable(span.Text))
		}
	}
	if text.Len() == 0 {
		text.WriteString(clip(string(hit.Fields), 160))
	}
	_, err := fmt.Fprintf(a.stdout, "%s\t%s\n", printable(hit.Reference), text.String())
	return err
}
