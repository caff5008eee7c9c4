package connector

import (
	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// doubts finds removes that may have been committed before an add or update that
// went ahead of them. It remembers what was written since the removes were drained.
type doubts struct{ written referenceSet }

// observe returns the references of the doubtful removes among the events.
func (d *doubts) observe(g *group, events []fetchtask.Event) (doubtful []string) {
	if len(g.units) == 1 || g.units[len(g.units)-1].kind() != document.Remove {
		return nil
	}
	for _, event := range events {
		switch {
		case event.Fault != "":
		case !event.Task.OnlyRemoves():
			d.written.add(event.Reference)
		case findTask(g.tasks, event.Task.Name).isSync():
		case d.written.mayHave(event.Reference):
			doubtful = append(doubtful, event.Reference)
		}
	}
	return doubtful
}

func (d *doubts) drained(u unit) {
	if u.kind() == document.Remove {
		d.written = referenceSet{}
	}
}
