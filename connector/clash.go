package connector

import (
	"context"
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
	return adds(a) && adds(b) && slices.ContainsFunc(sharedSinks(a, b), func(d *destination) bool { return d.isIndex })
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
	source := t.renderer.Template
	return source == nil || !source.HasReference() || t.isSync() || slices.Equal(t.renderer.ReferenceColumns(), t.PrimaryKeys)
}

// sharedRowClashes finds inspected tasks that would delete each other's events.
func sharedRowClashes(ctx context.Context, tasks []*task) []error {
	return clashes(tasks, func(a, b *task) error {
		if a.facts.Table == "" || a.facts.Table != b.facts.Table || a.db.Target.Identity() != b.db.Target.Identity() || !shareRows(ctx, a, b) {
			return nil
		}
		return b.wrong("DeleteEventSql", fmt.Errorf("this task and [%s] would delete the same rows of one table, so each would lose the other's events; give both statements of each task a WHERE that selects its own rows, or each task its own event table; one task can also name several sinks", a.Name))
	})
}

func shareRows(ctx context.Context, a, b *task) bool {
	everything := func(t *task) bool { return t.facts.Plain && t.facts.Filter == "" }
	sameFilter := squeeze(a.facts.Filter) == squeeze(b.facts.Filter)
	switch {
	case everything(a) || everything(b) || squeeze(a.SQL) == squeeze(b.SQL):
		return true
	case !a.facts.Plain || !b.facts.Plain || a.facts.Filter == "" || b.facts.Filter == "":
		// Conditions that we cannot follow may divide the rows, but only for one sink
		// is it harmless to be wrong about that.
		return sameFilter && a.where() != b.where() && squeeze(a.DeleteEventSql) == squeeze(b.DeleteEventSql)
	case sameFilter:
		return true
	case a.where() == b.where() || a.facts.Marks && b.facts.Marks:
		return false
	}
	overlap, _ := b.table.Overlaps(ctx, a.facts, b.facts) // an outage will show elsewhere
	return overlap
}

func squeeze(sql string) string { return strings.Join(strings.Fields(sql), "") }

// documentClash doubts a read document whose bare keys meet others in an index,
// unless both are BODs of one noun. A queue may well carry another task's documents.
func documentClash(a, b *task) error {
	_, nounA, _ := strings.Cut(a.Document, ".")
	_, nounB, _ := strings.Cut(b.Document, ".")
	if b.db != nil || b.ReferenceColumns == nil || a.prefix != "" || b.prefix != "" || !shareKeys(a, b) || nounA != "" && nounA == nounB {
		return nil
	}
	return b.wrong("ReferencePrefix", fmt.Errorf("this document and [%s] both put bare keys into one index; if those can be equal, give each a ReferencePrefix", a.Name))
}

// referenceWarnings finds references that probably do not name what was meant.
func (c *Connector) referenceWarnings() []error {
	warnings := clashes(c.tasks, func(a, b *task) error {
		if !shareKeys(a, b) || a.usesBareKeys() && b.usesBareKeys() {
			return nil
		}
		return b.wrong("Template", fmt.Errorf("its references and those of [%s] are plain column values in one index; if they can be equal, give each a ReferencePrefix", a.Name))
	})
	warnings = append(warnings, clashes(allTasks(c.configured()), documentClash)...)
	for _, g := range c.groups {
		for _, t := range g.tasks {
			adders := slices.DeleteFunc(slices.Clone(g.tasks), func(other *task) bool {
				return other.kind() != document.Add || len(sharedSinks(t, other)) == 0
			})
			matches := func(adder *task) bool { return adder.referenceShape() == t.referenceShape() }
			if len(adders) > 0 && !slices.ContainsFunc(adders, matches) {
				warnings = append(warnings, t.wrong("Template", fmt.Errorf("its references look like %q and those of [%s] like %q, so it may never find their documents; use the same reference line and ReferencePrefix",
					t.referenceShape(), adders[0].Name, adders[0].referenceShape())))
			}
		}
	}
	return warnings
}
