package connector

import (
	"context"
	"iter"
	"strings"

	"github.com/tablefeed/tablefeed/internal/sink/embedded"
)

// A Hit is a document of the embedded index.
type Hit = embedded.Hit

// Search looks for words in an embedded index: that of the named sink, else the
// default one, else the only one. No words list all, and a limit of zero is none.
func (c *Connector) Search(ctx context.Context, sinkName, words string, limit int) (iter.Seq2[Hit, error], error) {
	indexes, names := c.indexes()
	if sinkName == "" && len(names) == 1 {
		sinkName = names[0]
	}
	index, ok := indexes[strings.ToLower(sinkName)]
	switch {
	case ok:
		return embedded.Search(ctx, index, words, limit), nil
	case len(names) == 0:
		return nil, usagef("no task in %s writes to an embedded index; search the other sinks with their own tools", c.config.Path)
	case sinkName == "":
		return nil, usagef("there are several embedded indexes (%s); choose one with --sink", strings.Join(names, ", "))
	default:
		return nil, usagef("no task writes to an embedded index [%s]; --sink takes the name of a section with Type=embedded", sinkName)
	}
}

// indexes returns the embedded indexes by folded name, and their names.
func (c *Connector) indexes() (map[string]embedded.Config, []string) {
	indexes := make(map[string]embedded.Config)
	var names []string
	sinks := destinations(allTasks(c.inboxes))
	for _, t := range c.config.Tasks { // also those that cannot run
		sinks = append(sinks, c.sinksOf(t.Sinks)...)
	}
	for _, service := range c.config.Services {
		sinks = append(sinks, c.sinksOf(service.Sinks)...)
	}
	for _, d := range sinks {
		index, ok := d.settings.(embedded.Config)
		if _, seen := indexes[strings.ToLower(d.name)]; ok && !seen {
			indexes[strings.ToLower(d.name)], names = index, append(names, d.name)
		}
	}
	return indexes, names
}
