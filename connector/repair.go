package connector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/reconcile"
	"github.com/tablefeed/tablefeed/internal/spill"
)

// repairBytes of keys go into one order.
const repairBytes = 512 << 10

// repairs collects what verify found, in flat memory. A repair never says what
// to write: the writer reads each key afresh, so a finding cannot be out of date.
type repairs struct {
	task  *task
	index *destination
	// Each record is a JSON array of the cells of a key, or of a reference.
	wrong, extra, alien *spill.Queue
	keyless             int64 // extras whose rows cannot be looked for
}

func newRepairs(t *task, index *destination, dir string) *repairs {
	const memory = 1 << 20
	return &repairs{task: t, index: index, wrong: spill.NewQueue(dir, memory), extra: spill.NewQueue(dir, memory), alien: spill.NewQueue(dir, memory)}
}

func (r *repairs) close() {
	r.wrong.Close()
	r.extra.Close()
	r.alien.Close()
}

func (r *repairs) add(d Difference) error {
	queue, keys := r.wrong, [][]string{d.Key}
	if d.Kind == reconcile.Extra {
		queue = r.extra
		var ok bool
		if keys, ok = r.task.table.Task.Keys(d.Reference); !ok {
			r.keyless++
		} else if len(keys) == 0 {
			queue, keys = r.alien, [][]string{{d.Reference}}
		}
	}
	for _, key := range keys {
		record, err := json.Marshal(key)
		if err == nil {
			err = queue.Put(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// repair has the group's writer mend the documents, and counts them.
func (c *Connector) repair(ctx context.Context, r *repairs, mayRemove bool) (repaired int64, err error) {
	a, err := c.attend(ctx, r.task, false)
	if err != nil {
		return 0, err
	}
	defer a.leave()
	keyRows := func(key []string) *document.Rows { return r.task.keyRows(key) }
	repaired, err = a.orderAll(ctx, r.task, r.index.order(refreshOrder), r.wrong, keyRows)
	if err != nil || !mayRemove {
		return repaired, err
	}
	extras, err := a.orderAll(ctx, r.task, r.index.order(refreshOrder), r.extra, keyRows)
	if err != nil {
		return 0, err
	}
	aliens, err := a.orderAll(ctx, r.task, r.index.order(removeOrder), r.alien, func(cells []string) *document.Rows { return textRows("reference", cells...) })
	if r.keyless > 0 {
		c.log.Warn(fmt.Sprintf("[%s] Template: its reference cannot be turned back into a key, so %d extra documents cannot be removed safely; run tablefeed reindex", r.task.Name, r.keyless))
	}
	return repaired + extras + aliens, err
}

// orderAll hands a queue to the writer, one order at a time.
func (a *attendance) orderAll(ctx context.Context, t *task, kind string, queue *spill.Queue, toRow func([]string) *document.Rows) (count int64, err error) {
	queue.End(nil)
	for {
		rows, err := takeRows(ctx, queue, toRow)
		if err != nil || rows.Len() == 0 {
			return count, err
		}
		err = a.store.AmendJob(ctx, t.Name, kind, func(o *order) error {
			*o = order{Task: t.Name, Kind: kind, Revision: o.Revision, Target: t.target(""), Rows: rows}
			return nil
		})
		if err != nil {
			return count, err
		}
		if _, err := a.await(ctx, t.Name, kind, phaseOpen, nil); err != nil {
			return count, err
		}
		if _, err := a.store.TakeJob(ctx, t.Name, kind); err != nil {
			return count, err
		}
		count += int64(rows.Len())
	}
}

func takeRows(ctx context.Context, queue *spill.Queue, toRow func([]string) *document.Rows) (*document.Rows, error) {
	rows := new(document.Rows)
	for rows.Size() < repairBytes {
		record, err := queue.Get(ctx, nil)
		if errors.Is(err, io.EOF) {
			break
		}
		var cells []string
		if err == nil {
			err = json.Unmarshal(record, &cells)
		}
		if err != nil {
			return nil, err
		}
		row := toRow(cells)
		rows.Columns = row.Columns
		rows.AppendRow(row.Row(0))
	}
	return rows, nil
}
