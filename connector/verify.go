package connector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/reconcile"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// comparisons is how often a long comparison is begun before an outage ends it.
const comparisons = 3

// A Difference is a document that the index has wrong.
type Difference = reconcile.Difference

// A Comparison sums up one task's documents beside the index.
type Comparison struct {
	Task string
	// Sink names the index, if the task has several.
	Sink string
	reconcile.Summary
	// Repaired counts the differences that were sent for repair before this comparison.
	Repaired int64
}

// Differences counts the documents that are wrong.
func (c Comparison) Differences() int64 { return c.Missing + c.Stale + c.Extra }

// VerifyOptions choose what Verify does.
type VerifyOptions struct {
	Task   string
	Repair bool
	Meter  Meter
	// OnDifference hears of each difference, and OnComparison of each task's result.
	OnDifference func(task, sink string, d Difference) error
	OnComparison func(Comparison)
	// AllowMassDelete is asked before a repair removes a large part of an index.
	AllowMassDelete func(Comparison) bool
}

// Verify compares the sync tasks' documents with their indexes, by content.
// Unless it repairs, it changes nothing.
func (c *Connector) Verify(ctx context.Context, options VerifyOptions) error {
	tasks, err := c.syncTasks(ctx, "verify", options.Task)
	if err != nil {
		return err
	}
	compared := false
	for _, t := range tasks {
		for _, index := range t.indexes() {
			if compared, err = true, c.verify(ctx, t, index, options); err != nil {
				return err
			}
		}
	}
	if !compared {
		return tasks[0].wrong("Sink", fmt.Errorf("%s cannot be read back; verify needs an index", tasks[0].where()))
	}
	return nil
}

func (c *Connector) verify(ctx context.Context, t *task, index *destination, options VerifyOptions) error {
	t, err := t.fresh(ctx)
	if err != nil {
		return err
	}
	repairs := newRepairs(t, index, c.scratchDirectory())
	defer repairs.close()
	found, err := c.compare(ctx, corpus{task: t}, index, "", options.Meter, func(d Difference) error {
		if options.Repair {
			if err := repairs.add(d); err != nil {
				return err
			}
		}
		return options.OnDifference(t.Name, t.which(index), d)
	})
	if err != nil {
		return err
	}
	if options.OnComparison(found); !options.Repair || found.Differences() == 0 {
		return nil
	}
	repaired, err := c.repair(ctx, repairs, !isMassDelete(found) || options.AllowMassDelete(found))
	if err != nil {
		return err
	}
	found, err = c.compare(ctx, corpus{task: t}, index, "", options.Meter, func(Difference) error { return nil })
	if found.Repaired = repaired; err == nil && repaired > 0 {
		options.OnComparison(found)
	}
	return err
}

// which names one of the task's indexes, unless it is the only one.
func (t *task) which(index *destination) string {
	if len(t.indexes()) == 1 {
		return ""
	}
	return index.name
}

// isMassDelete is true where the extras more likely come from a wrong DocumentSQL,
// database or index than from lost events.
func isMassDelete(c Comparison) bool {
	return c.Extra > 10_000 || c.Extra >= 10 && c.Extra*10 > c.Indexed || c.Extra > 0 && c.Documents == 0
}

// compare sets a task beside its index, or a generation of that.
func (c *Connector) compare(ctx context.Context, documents corpus, d *destination, generation string, meter Meter, report func(Difference) error) (Comparison, error) {
	t := documents.task
	index, err := d.read(generation)
	if err != nil {
		return Comparison{}, usagef("%s %w", d.label, err)
	}
	defer index.Close()
	show, hide := meterDocuments(ctx, meter, t)
	defer hide()
	options := reconcile.Options{SpoolDir: c.scratchDirectory(), Owns: c.owner(t, d), Progress: show}
	reporting := false
	for outage, attempt := newOutage(), 1; ; attempt++ {
		summary, err := reconcile.Verify(ctx, documents, index, options, func(found Difference) error {
			reporting = true
			return report(found)
		})
		if err == nil || reporting || ctx.Err() != nil || IsUsage(err) || errors.Is(err, sink.ErrNoGeneration) || attempt >= comparisons && outage.lasted(giveUpAfter) {
			return Comparison{Task: t.Name, Sink: t.which(d), Summary: summary}, err
		}
		outage.report(c.log, "comparing again from the start", err)
		sleep(ctx, outage.fail(time.Now()))
	}
}

// owner tells a task's references from those of others that add to its index: the
// task with the longest fitting prefix and suffix has each. A tie goes to neither.
func (c *Connector) owner(t *task, index *destination) func(reference string) bool {
	fit := func(t *task) func(string) int {
		prefix, suffix := t.prefix, t.suffix
		return func(reference string) int {
			if rest, ok := strings.CutPrefix(reference, prefix); !ok || !strings.HasSuffix(rest, suffix) {
				return -1
			}
			return len(prefix) + len(suffix)
		}
	}
	own := fit(t)
	var others []func(string) int
	for _, other := range writingTo(index, allTasks(c.configured())) {
		if other.Name != t.Name && other.kind() == document.Add {
			others = append(others, fit(other))
		}
	}
	return func(reference string) bool {
		best := own(reference)
		for _, other := range others {
			if other(reference) >= best {
				return false
			}
		}
		return best >= 0
	}
}
