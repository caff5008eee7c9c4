package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/reconcile"
	"github.com/tablefeed/tablefeed/internal/sink"
	"github.com/tablefeed/tablefeed/internal/state"
)

// maxExcuses bounds the documents that neither the old nor the new index may have.
const maxExcuses = 100_000

// ReindexOptions choose what Reindex does.
type ReindexOptions struct {
	LoadOptions
	// Mapping is a file that overrides the sink's setting.
	Mapping string
	// Say hears of each step that is complete.
	Say func(string)
}

// Reindex builds each sync task's index anew beside the live one, while both are
// fed, verifies it, and swaps it in. It goes on from where an earlier one was stopped.
func (c *Connector) Reindex(ctx context.Context, options ReindexOptions) error {
	tasks, err := c.syncTasks(ctx, "reindex", options.Task)
	if err != nil {
		return err
	}
	indexes := slices.DeleteFunc(destinations(tasks), func(d *destination) bool { return d.read == nil })
	if len(indexes) == 0 {
		return tasks[0].wrong("Sink", fmt.Errorf("%s cannot be rebuilt; tablefeed backfill sends it every document again", tasks[0].where()))
	}
	if len(indexes) > 1 && options.Mapping != "" {
		return usagef("--mapping would apply to %d indexes; choose one with --task, or set Mapping in each sink's section", len(indexes))
	}
	var rebuilds []*rebuild
	for _, index := range indexes {
		r, err := c.newRebuild(ctx, index, options)
		if err != nil {
			return err
		}
		rebuilds = append(rebuilds, r)
	}
	for _, r := range rebuilds {
		if err := r.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A rebuild is the command's part in reindexing one sink.
type rebuild struct {
	*attendance
	connector  *Connector
	options    ReindexOptions
	index      *destination
	tasks      []*task // all that write to it, not the writer's own
	mapping    string
	holder     string // the task under whose name the order is stored
	generation string // the only one that this command may swap or discard
}

func (c *Connector) newRebuild(ctx context.Context, index *destination, options ReindexOptions) (*rebuild, error) {
	r := &rebuild{connector: c, options: options, index: index}
	for _, t := range writingTo(index, allTasks(c.configured())) {
		switch {
		case t.db == nil:
			return nil, t.wrong("Sink", fmt.Errorf("messages go to %s too, and what they wrote could not be built again; give them another Sink", index.identity))
		case !t.isSync():
			return nil, t.wrong("EventTableType", fmt.Errorf("this task writes to %s too, and what it wrote could not be built again; make it a sync task, or give it another Sink", index.identity))
		case len(r.tasks) > 0 && c.groupOf(t) != c.groupOf(r.tasks[0]):
			return nil, t.wrong("Group", fmt.Errorf("this task and [%s] have different writers, which cannot swap one index together; give them one connection and Group, or a Sink each", r.tasks[0].Name))
		}
		fresh, err := t.fresh(ctx)
		if err != nil {
			return nil, err
		}
		r.tasks = append(r.tasks, fresh)
	}
	path := cmp.Or(config.Path(options.Mapping), index.mapping)
	if path != "" && !options.Cancel {
		var err error
		if r.mapping, err = config.ReadText(path, sink.MaxMappingFile); err != nil {
			return nil, usagef("%s Mapping: %w", index.label, err)
		}
	}
	return r, nil
}

func (r *rebuild) run(ctx context.Context) (err error) {
	if r.attendance, err = r.connector.attend(ctx, r.tasks[0], !r.options.Cancel); err != nil {
		return err
	}
	defer r.leave()
	earlier, err := r.findEarlier(ctx)
	if err != nil {
		return err
	}
	r.generation = earlier.Target
	sameMapping := earlier.Rows == nil && r.mapping == "" || earlier.Rows != nil && earlier.Rows.Row(0).Value(0).String() == r.mapping
	resumable := (earlier.Phase == phaseOpen || earlier.Phase == phaseFeeding) && sameMapping && !r.options.Restart
	switch {
	case earlier.Revision == 0:
	case (earlier.Phase == phaseSwap || earlier.Phase == phaseSwapped) && !r.options.Cancel && !r.options.Restart:
		return r.finish(ctx, phaseSwap)
	case !resumable || r.options.Cancel:
		if err := r.finish(ctx, phaseDiscard); err != nil {
			return err
		}
	}
	if r.options.Cancel {
		r.options.Say(r.index.identity + ": no reindex is under way now")
		return nil
	}
	if err := r.build(ctx); err != nil {
		return err
	}
	return r.finish(ctx, phaseSwap)
}

func (r *rebuild) findEarlier(ctx context.Context) (order, error) {
	r.holder = r.tasks[0].Name
	for _, t := range r.tasks {
		if o, err := r.store.Job(ctx, t.Name, r.index.order(reindexOrder)); err != nil || o.Revision != 0 {
			r.holder = t.Name
			return o, err
		}
	}
	return order{}, nil
}

// build returns once the generation is known to be right.
func (r *rebuild) build(ctx context.Context) error {
	if err := r.create(ctx); err != nil {
		return err
	}
	err := r.fill(ctx)
	if errors.Is(err, errNotRight) {
		return errors.Join(err, r.finish(ctx, phaseDiscard))
	} else if err != nil {
		return fmt.Errorf("%w; this command has not touched the live index: run reindex again to go on, or with --cancel to drop the new one", err)
	}
	return nil
}

func (r *rebuild) create(ctx context.Context) error {
	err := r.store.AmendJob(ctx, r.holder, r.index.order(reindexOrder), func(o *order) error {
		if o.Error = ""; o.Revision == 0 {
			if o.Target = strings.Replace(time.Now().UTC().Format("20060102-150405.000"), ".", "-", 1); r.mapping != "" {
				o.Rows = textRows("mapping", r.mapping)
			}
		}
		r.generation = o.Target
		return nil
	})
	if err != nil {
		return err
	}
	o, err := r.await(ctx, r.holder, r.index.order(reindexOrder), phaseOpen, nil)
	if err != nil && o.Error != "" { // or the writer would go on trying
		return errors.Join(err, r.store.DropJob(ctx, o))
	}
	return err
}

func (r *rebuild) fill(ctx context.Context) error {
	refused := false
	for _, t := range r.tasks {
		loaded, err := r.load(ctx, t, r.index.order(loadOrder), r.generation, r.options.LoadOptions)
		if err != nil {
			return err
		}
		refused = refused || loaded.Refused > 0
		r.options.Say(fmt.Sprintf("[%s] loaded into the new index: %d", t.Name, loaded.Documents-loaded.Refused))
	}
	for _, t := range r.tasks {
		found, err := r.verify(ctx, corpus{task: t})
		if err == nil && refused && found.InFlight > 0 {
			// A waiting event is no excuse for a document that the new index refuses.
			_, err = r.verify(ctx, corpus{task: t, noExcuses: true})
		}
		if err != nil {
			return err
		}
		if found.Missing > 0 {
			r.options.Say(fmt.Sprintf("[%s] in neither index, as tablefeed verify will list: %d", t.Name, found.Missing))
		}
		r.options.Say(fmt.Sprintf("[%s] verified: %d", t.Name, found.Indexed))
	}
	return nil
}

var errNotRight = errors.New("so it is dropped and the live index stays; mend the mapping or the documents, by the reason in the writer's log")

// verify excuses only those missing documents that the live index lacks as well.
func (r *rebuild) verify(ctx context.Context, documents corpus) (Comparison, error) {
	var missing, wrong []string
	found, err := r.connector.compare(ctx, documents, r.index, r.generation, r.options.Meter, func(d Difference) error {
		switch {
		case d.Kind == reconcile.Missing && len(missing) < maxExcuses:
			missing = append(missing, d.Reference)
		case d.Kind != reconcile.Missing && documents.noExcuses: // it may only be behind
		case len(wrong) == 0:
			wrong = append(wrong, d.Reference)
		}
		return nil
	})
	if err != nil {
		return found, err
	}
	live, err := r.index.read("")
	if err != nil {
		return found, err
	}
	defer live.Close()
	for some := range slices.Chunk(missing, 100) {
		stored, err := live.Get(ctx, some)
		if err != nil {
			return found, err
		}
		if at := slices.IndexFunc(stored, func(fields []byte) bool { return fields != nil }); at >= 0 {
			wrong = append(wrong, some[at])
			break
		}
	}
	if len(wrong) > 0 || found.Missing > 0 && found.Indexed == 0 {
		return found, fmt.Errorf("[%s] the new index has documents missing or wrong, %d in all, such as %q, %w", found.Task, found.Differences(), slices.Concat(wrong, missing)[0], errNotRight)
	}
	return found, nil
}

// finish has the writer swap or discard the generation, and clears the orders away.
func (r *rebuild) finish(ctx context.Context, phase string) error {
	superseded := fmt.Errorf("[%s] another command has ended this reindex", r.holder)
	err := r.store.AmendJob(ctx, r.holder, r.index.order(reindexOrder), func(o *order) error {
		switch {
		case o.Revision == 0 || o.Target != r.generation:
			return superseded
		case o.Phase == phaseSwapped:
		case phase == phaseSwap && o.Phase != phaseFeeding && o.Phase != phaseSwap:
			return superseded
		default:
			o.Phase, o.Error = phase, ""
		}
		return nil
	})
	if err != nil {
		return err
	}
	o, err := r.await(ctx, r.holder, r.index.order(reindexOrder), phase, nil)
	switch {
	case err != nil:
		return fmt.Errorf("%w; run reindex again", err)
	case o.Target != r.generation || phase == phaseSwap && o.Phase != phaseSwapped:
		return superseded
	case o.Phase == phaseSwapped:
		r.options.Say(strings.TrimSuffix(r.index.identity+" is swapped; "+o.Rows.Row(0).Value(0).String(), "; "))
	}
	for _, t := range r.tasks {
		if _, err := r.store.TakeJob(ctx, t.Name, r.index.order(loadOrder)); err != nil {
			return err
		}
	}
	if err := r.store.DropJob(ctx, o); !errors.Is(err, state.ErrJobChanged) {
		return err
	}
	return nil
}
