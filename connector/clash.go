package connector

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// pairs yields every two tasks once, the earlier first.
func pairs(tasks []*task) iter.Seq2[*task, *task] {
	return func(yield func(a, b *task) bool) {
		for i, b := range tasks {
			for _, a := range tasks[:i] {
				if !yield(a, b) {
					return
				}
			}
		}
	}
}

// clashes reports each task once, against the first earlier task that it clashes with.
func clashes(tasks []*task, clash func(a, b *task) error) (problems []error) {
	var reported *task
	for a, b := range pairs(tasks) {
		if err := clash(a, b); err != nil && b != reported {
			problems, reported = append(problems, err), b
		}
	}
	return problems
}

func shareKeys(a, b *task) bool {
	adds := func(t *task) bool { return t.kind() == document.Add && t.referenceShape() == "{}" }
	return a.sink == b.sink && a.sink.index && adds(a) && adds(b)
}

// bareKeyClashes finds add tasks whose documents would overwrite each other.
func (c *Connector) bareKeyClashes() []error {
	return clashes(c.tasks, func(a, b *task) error {
		if !shareKeys(a, b) || !a.usesBareKeys() || !b.usesBareKeys() {
			return nil
		}
		return b.wrong("ReferencePrefix", fmt.Errorf("this task and [%s] both put bare keys into one index, so their documents would overwrite each other; give each a ReferencePrefix, a template with its own reference, or its own Sink", a.Name))
	})
}

// usesBareKeys reports whether the reference is just the task's key. One that a
// template takes from another column, such as a URL, is the user's own choice.
func (t *task) usesBareKeys() bool {
	source := t.table.Task.Template
	return source == nil || !source.HasReference() || slices.Equal(t.table.Task.ReferenceColumns(), t.PrimaryKeys)
}

// sharedRowClashes finds inspected tasks that would delete each other's events.
func sharedRowClashes(tasks []*task) []error {
	return clashes(tasks, func(a, b *task) error {
		if a.facts.Table == "" || a.facts.Table != b.facts.Table || a.db.Target.Identity() != b.db.Target.Identity() {
			return nil
		}
		everything := func(t *task) bool { return t.facts.Plain && t.facts.Filter == "" }
		// Conditions on joined tables may still divide the rows, but only for one
		// sink is it harmless to be wrong about that.
		alike := squeeze(a.facts.Filter) == squeeze(b.facts.Filter) &&
			(a.facts.Plain && b.facts.Plain || a.sink != b.sink || squeeze(a.SQL) == squeeze(b.SQL))
		if !everything(a) && !everything(b) && !alike {
			return nil
		}
		return b.wrong("DeleteEventSql", fmt.Errorf("this task and [%s] would delete the same rows of one table, so each would lose the other's events; give each query a WHERE that selects its own rows, or each task its own event table", a.Name))
	})
}

func squeeze(sql string) string { return strings.Join(strings.Fields(sql), "") }

// referenceWarnings finds references that probably do not name what was meant.
func (c *Connector) referenceWarnings() []error {
	warnings := clashes(c.tasks, func(a, b *task) error {
		if !shareKeys(a, b) || a.usesBareKeys() && b.usesBareKeys() {
			return nil
		}
		return b.wrong("Template", fmt.Errorf("its references and those of [%s] are plain column values in one index; if they can be equal, give each a ReferencePrefix", a.Name))
	})
	for _, g := range c.groups {
		adder := g.tasks[0]
		for _, t := range g.tasks {
			matches := func(other *task) bool {
				return other.kind() == document.Add && other.referenceShape() == t.referenceShape()
			}
			if adder.kind() == document.Add && !slices.ContainsFunc(g.tasks, matches) {
				warnings = append(warnings, t.wrong("Template", fmt.Errorf("its references look like %q and those of [%s] like %q, so it may never find their documents; use the same reference line and ReferencePrefix",
					t.referenceShape(), adder.Name, adder.referenceShape())))
			}
		}
	}
	return warnings
}
