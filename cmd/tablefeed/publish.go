package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tablefeed/tablefeed/connector"
)

// maxInput bounds what publish reads. All of it is checked before any is sent.
const maxInput = 256 << 20

func (a *app) publishCommand() *cobra.Command {
	var eventType, broker string
	cmd := &cobra.Command{
		Use:     "publish --event-type TYPE",
		Short:   "Publish the JSON on stdin as an event",
		Long:    "Publish sends each JSON object on stdin as one event, and returns once the broker has them.",
		Example: `  echo '{"part": 7}' | tablefeed publish --event-type '{http://example.com/stock/1.0}PartLow'`,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&eventType, "event-type", "", "the events' `TYPE`")
	cmd.Flags().StringVar(&broker, "broker", "", "the broker's `SECTION`, if there are several")
	cmd.RunE = a.withConnector(connector.Browse, func(ctx context.Context, c *connector.Connector, _ []string) error {
		if eventType == "" {
			return usagef("publish needs --event-type")
		}
		events, err := readEvents(cmd.InOrStdin())
		if err != nil {
			return err
		}
		heard, err := c.Publish(ctx, broker, eventType, events)
		if err != nil {
			return err
		}
		if fmt.Fprintln(a.stdout, plural(len(events), "event"), "published"); !heard {
			a.log.Warn("no subscription takes this type at the moment, so nobody gets it", "type", eventType)
		}
		return nil
	})
	return cmd
}

// readEvents splits the input into its JSON values, of which there is at least one.
func readEvents(in io.Reader) (events [][]byte, err error) {
	limited := &io.LimitedReader{R: in, N: maxInput + 1}
	decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	for {
		var event json.RawMessage
		switch err := decoder.Decode(&event); {
		case limited.N == 0:
			return nil, usagef("stdin has more than %d MiB; publish it in parts", maxInput>>20)
		case errors.Is(err, io.EOF) && len(events) > 0:
			return events, nil
		case errors.Is(err, io.EOF):
			return nil, usagef("stdin is empty; give the event there, as a JSON object")
		case err != nil:
			return nil, usagef("event %d on stdin is not JSON: %w; nothing was sent", len(events)+1, err)
		}
		events = append(events, event)
	}
}
