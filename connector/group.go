package connector

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/eventtable"
)

// A group is the tasks that have one writer, so that their events stay in order.
type group struct {
	key   string
	tasks []*task // as add, update, remove
	units []unit  // likewise
}

// A unit is what runs as one: a task, or all tasks of a group with OrderColumn.
type unit []*task

func (u unit) kind() document.Op { return u[0].kind() }
func (u unit) name() string      { return strings.Join(taskNames(u), "+") }

func (u unit) stage() (tables eventtable.Stage) {
	for _, t := range u {
		tables = append(tables, t.table)
	}
	return tables
}

func (g *group) name() string { return cmp.Or(g.tasks[0].Group, g.tasks[0].Name) }

// lockNames returns what the group's writer must hold: the group itself, and its
// events, which a process with another sink must not take from it.
func (g *group) lockNames() []string {
	first := g.tasks[0]
	names := []string{"group " + cmp.Or(strings.ToLower(first.Group), first.sink.identity)}
	for _, t := range g.tasks {
		events := t.facts.Table + " " + t.facts.Filter
		if !t.facts.Plain {
			events += " " + first.sink.identity
		}
		names = append(names, "events "+events)
	}
	return names
}

func (c *Connector) formGroups() (problems []error) {
	for _, t := range c.tasks {
		key := strings.ToLower(t.Group)
		if key == "" {
			key = t.db.Target.Identity() + "\n" + t.sink.identity
		}
		at := slices.IndexFunc(c.groups, func(g *group) bool { return g.key == key })
		if at < 0 {
			c.groups = append(c.groups, &group{key: key, tasks: []*task{t}})
		} else if err := c.groups[at].admit(t); err != nil {
			problems = append(problems, err)
		}
	}
	for _, g := range c.groups {
		g.formUnits()
		problems = append(problems, flatten(g.checkOrder())...)
	}
	return problems
}

// admit adds a task if its events can be read in one snapshot with the others'.
func (g *group) admit(t *task) error {
	switch first := g.tasks[0]; {
	case t.db.Target != first.db.Target:
		return t.wrong("ConnectionString", fmt.Errorf("it differs from that of [%s], with which this task forms a group; use the same one, or if their documents are unrelated give each task its own Group", first.Name))
	case t.sink != first.sink:
		return t.wrong("Group", fmt.Errorf("[%s] is in this group too, but has another sink; a group writes to one sink, so give this task another Group", first.Name))
	}
	g.tasks = append(g.tasks, t)
	return nil
}

func (g *group) formUnits() {
	slices.SortStableFunc(g.tasks, func(a, b *task) int { return cmp.Compare(a.kind(), b.kind()) })
	merged := -1
	for _, t := range g.tasks {
		switch {
		case t.OrderColumn == "":
			g.units = append(g.units, unit{t})
		case merged < 0:
			merged, g.units = len(g.units), append(g.units, unit{t})
		default:
			g.units[merged] = append(g.units[merged], t)
		}
	}
}

// checkOrder refuses a task that could not be placed among merged ones of several kinds.
func (g *group) checkOrder() error {
	merged := slices.IndexFunc(g.units, func(u unit) bool { return u.kind() != u[len(u)-1].kind() })
	apart := slices.IndexFunc(g.tasks, func(t *task) bool { return t.OrderColumn == "" && !t.isSync() })
	if merged < 0 || apart < 0 {
		return nil
	}
	return g.tasks[apart].wrong("OrderColumn", fmt.Errorf("it is missing, though [%s] of the same group has it, so their events cannot be put in order; set it here too, or if their documents are unrelated give this task its own Group", g.units[merged][0].Name))
}
