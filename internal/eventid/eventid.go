// Package eventid gives events IDs that stay the same when they are sent again,
// and differ between events.
//
// Nothing in a row can serve: a key and its content may both recur. So IDs are
// random, and stored from before an event is sent until it is settled. A row that
// is read again in that time gets its ID back. In doubt it gets a new one, since
// a receiver would drop a new event with an old ID.
package eventid

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// A Store keeps tickets durably, as state.Store does.
type Store interface {
	Tickets(ctx context.Context, owner string) (map[int64][]byte, error)
	SaveTickets(ctx context.Context, owner string, bodies map[int64][]byte) error
}

// A Book is the fetchtask.IDs of one run of a loop. Its owner has one at a time.
type Book struct {
	store Store
	owner string
	// current tells the tasks whose rows are a document's present state, and not
	// events that would be read again one by one.
	current func(task string) bool

	// unsettled has what earlier runs left, in order, by reference.
	unsettled map[uint64][]entry
	obsolete  []int64 // tickets whose entries are in unsettled
	next      int64
}

// An entry is stored as its fields in order, little-endian.
type entry struct {
	reference, content uint64
	task               uint32
	id                 document.EventID
}

const (
	entrySize = 8 + 8 + 4 + 16
	// leftover is the ticket of the entries that have yet to be read again. They
	// come after those of any other ticket, and so does its number.
	leftover = 1 << 62
	// maxLeftover bounds the entries of events that are never read again.
	maxLeftover = 1 << 20
)

// Open reads what earlier runs left unsettled.
func Open(ctx context.Context, store Store, owner string, current func(task string) bool) (*Book, error) {
	tickets, err := store.Tickets(ctx, owner)
	if err != nil {
		return nil, err
	}
	b := &Book{store: store, owner: owner, current: current, unsettled: make(map[uint64][]entry), next: 1}
	b.obsolete = slices.Sorted(maps.Keys(tickets))
	for _, number := range b.obsolete {
		for data := tickets[number]; len(data) >= entrySize && len(b.unsettled) < maxLeftover; data = data[entrySize:] {
			e := decode(data)
			b.unsettled[e.reference] = append(b.unsettled[e.reference], e)
		}
	}
	return b, nil
}

// Issue implements fetchtask.IDs.
func (b *Book) Issue(ctx context.Context, events []fetchtask.Event, changes []document.Change) (int64, error) {
	var fresh document.EventID
	_, _ = rand.Read(fresh[:12]) // never fails
	body, recalling := make([]byte, 0, entrySize*len(changes)), len(b.unsettled) > 0
	var task *fetchtask.Task
	var taskHash uint32
	var current bool
	for i, event := range events {
		if event.Fault != "" {
			continue
		}
		if event.Task != task {
			task, taskHash, current = event.Task, hashTask(event.Task.Name), b.current(event.Task.Name)
		}
		binary.BigEndian.PutUint32(fresh[12:], uint32(i))
		e := entry{xxh3.HashString(changes[i].Reference), hashContent(event.Row, changes[i]), taskHash, fresh}
		if recalling {
			b.recall(&e, current)
		}
		changes[i].ID, body = e.id, e.appendTo(body)
	}
	if len(body) == 0 {
		return 0, nil
	}
	bodies := make(map[int64][]byte)
	if recalling {
		bodies = b.rest()
	}
	ticket := b.next
	bodies[ticket], b.next = body, b.next+1
	return ticket, b.store.SaveTickets(ctx, b.owner, bodies)
}

// recall gives e the ID that it had, if any. Its reference's earlier entries go,
// or without a match all: a receiver that has seen a later change needs this one again.
func (b *Book) recall(e *entry, current bool) {
	earlier := b.unsettled[e.reference]
	if current && len(earlier) > 1 {
		earlier = earlier[len(earlier)-1:]
	}
	at := slices.IndexFunc(earlier, func(old entry) bool { return old.task == e.task && old.content == e.content })
	if at >= 0 {
		e.id = earlier[at].id
	}
	if at < 0 || at == len(earlier)-1 {
		delete(b.unsettled, e.reference)
	} else {
		b.unsettled[e.reference] = earlier[at+1:]
	}
}

// rest returns the writes that leave in the store, of earlier runs, only what is in unsettled.
func (b *Book) rest() map[int64][]byte {
	bodies := map[int64][]byte{leftover: nil}
	for _, number := range b.obsolete {
		bodies[number] = nil
	}
	for _, entries := range b.unsettled {
		for _, e := range entries {
			bodies[leftover] = e.appendTo(bodies[leftover])
		}
	}
	b.obsolete = nil
	return bodies
}

// Redeem implements fetchtask.IDs.
func (b *Book) Redeem(ctx context.Context, tickets []int64) error {
	bodies := make(map[int64][]byte)
	for _, ticket := range tickets {
		if ticket != 0 {
			bodies[ticket] = nil
		}
	}
	return b.store.SaveTickets(ctx, b.owner, bodies)
}

// Drained says that these tasks have no events left, so that what a crash kept
// from being redeemed is given to no later event. It takes the place of a run.
func (b *Book) Drained(ctx context.Context, tasks []string) error {
	hashes, changed := make([]uint32, len(tasks)), false
	for i, task := range tasks {
		hashes[i] = hashTask(task)
	}
	for reference, entries := range b.unsettled {
		kept := slices.DeleteFunc(entries, func(e entry) bool { return slices.Contains(hashes, e.task) })
		b.unsettled[reference], changed = kept, changed || len(kept) < len(entries)
	}
	if !changed {
		return nil
	}
	return b.store.SaveTickets(ctx, b.owner, b.rest())
}

func hashTask(name string) uint32 { return uint32(xxh3.HashString(strings.ToLower(name))) }

// hashContent covers the row, which has the event's own key, and what was made of it.
func hashContent(row document.Row, change document.Change) uint64 {
	hash := xxh3.HashSeed(change.XML, xxh3.HashSeed(change.Fields, uint64(change.Op)))
	for column := range row.Rows.Columns {
		hash = hash*0x9e3779b97f4a7c15 + xxh3.Hash(row.Value(column).Data)
	}
	return hash
}

func (e entry) appendTo(data []byte) []byte {
	order := binary.LittleEndian
	return append(order.AppendUint32(order.AppendUint64(order.AppendUint64(data, e.reference), e.content), e.task), e.id[:]...)
}

func decode(data []byte) entry {
	order := binary.LittleEndian
	return entry{order.Uint64(data), order.Uint64(data[8:]), order.Uint32(data[16:]), document.EventID(data[20:entrySize])}
}
