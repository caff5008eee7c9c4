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
	tasks []*task // as add, update, remove
	units []unit  // likewise

	inbox        *inbox        // if its events are messages
	subscription *Subscription // if it runs one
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

func (g *group) name() string {
	if g.inbox != nil {
		return g.inbox.name
	}
	return cmp.Or(g.tasks[0].Group, g.tasks[0].Name)
}

// competes reports whether instances share the group's events out, with no lock.
func (g *group) competes() bool { return g.inbox != nil && g.inbox.options.Subscriber == nil }

// lockNames returns what the group's writer must hold: the group itself, and its
// events, which a process with another sink must not take from it.
func (g *group) lockNames() []string {
	if g.inbox != nil {
		return []string{"inbox " + strings.ToLower(g.name())}
	}
	names := []string{"group " + strings.ToLower(g.tasks[0].Group)}
	if g.tasks[0].Group == "" {
		names = nil
		for _, d := range destinations(g.tasks) {
			names = append(names, "group "+d.identity)
		}
	}
	for _, t := range g.tasks {
		if t.watch != nil {
			continue
		}
		events := t.facts.Table + " " + t.facts.Filter
		if !t.facts.Plain {
			events += " " + t.where()
		}
		names = append(names, "events "+events)
	}
	return names
}

// formGroups gives one writer to all tasks that are linked, directly or through others.
func (c *Connector) formGroups() (problems []error) {
	for _, t := range c.tasks {
		var home *group
		c.groups = slices.DeleteFunc(c.groups, func(g *group) bool {
			if !slices.ContainsFunc(g.tasks, t.linked) {
				return false
			}
			if home == nil {
				home = g
				return false
			}
			home.tasks = append(home.tasks, g.tasks...)
			return true
		})
		if home == nil {
			home = new(group)
			c.groups = append(c.groups, home)
		}
		home.tasks = append(home.tasks, t)
	}
	for _, g := range c.groups {
		g.formUnits()
		problems = slices.Concat(problems, g.checkConnections(), flatten(g.checkOrder()))
	}
	return problems
}

func (t *task) linked(other *task) bool {
	if t.Group != "" || other.Group != "" {
		return strings.EqualFold(t.Group, other.Group)
	}
	return t.db.Target.Identity() == other.db.Target.Identity() && len(sharedSinks(t, other)) > 0
}

// checkConnections refuses the tasks whose events cannot be read in one snapshot with the first's.
func (g *group) checkConnections() (problems []error) {
	for _, t := range g.tasks {
		if first := g.tasks[0]; t.db.Target != first.db.Target {
			problems = append(problems, t.wrong("ConnectionString", fmt.Errorf("it differs from that of [%s], with which this task forms a group; use the same one, or if their documents are unrelated give each task its own Group", first.Name)))
		}
	}
	return problems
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
