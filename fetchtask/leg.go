package fetchtask

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/document"
)

// A leg is the part of a wave that takes one route.
type leg struct {
	Route
	members []member
	refused map[*Event]bool // those among them that the sink has refused
	packed  parcel
	latest  map[string]int // for an Index, each reference's last change in packed
	perCall int            // the most members that one flight has brought
}

// A member is an event that a leg carries.
type member struct {
	event  *Event
	change *document.Change
}

// A parcel is changes, with the events that they stand for.
type parcel struct {
	changes []document.Change
	events  []*Event // nil where several are folded
}

func (p *parcel) add(m member) {
	p.changes, p.events = append(p.changes, *m.change), append(p.events, m.event)
}

func (l *leg) reset() {
	l.members, l.packed, l.perCall = l.members[:0], parcel{l.packed.changes[:0], l.packed.events[:0]}, 0
	clear(l.latest)
}

// pack collects the changes to send, for an index with those of each reference
// folded into one where that is possible.
func (l *leg) pack(f *flight) {
	l.packed.changes = slices.Grow(l.packed.changes, len(f.events))
	_, index := l.Sink.(Index)
	if index && l.latest == nil {
		l.latest = make(map[string]int, len(f.events))
	}
	var task *Task
	var takes bool
	before := len(l.members)
	for i := range f.events {
		m := member{&f.events[i], &f.rendered[i]}
		if m.event.Task != task {
			task = m.event.Task
			takes = l.Tasks == nil || slices.Contains(l.Tasks, task.Name)
		}
		if !takes || m.event.Fault != "" || m.event.Covered {
			continue
		}
		if l.members = append(l.members, m); !index || !l.fold(m.change) {
			l.packed.add(m)
		}
	}
	l.perCall = max(l.perCall, len(l.members)-before)
}

// fold reports whether a change has joined an earlier one. If not, it is packed next.
func (l *leg) fold(change *document.Change) bool {
	if at, seen := l.latest[change.Reference]; seen {
		if both, ok := document.Fold(l.packed.changes[at], *change); ok {
			both.Origin = change.Origin
			l.packed.changes[at], l.packed.events[at] = both, nil
			return true
		}
	}
	l.latest[change.Reference] = len(l.packed.changes)
	return false
}

func (l *leg) overlaps(other *leg) bool {
	for i := range l.packed.changes {
		if _, shared := other.latest[l.packed.changes[i].Reference]; shared {
			return true
		}
	}
	return false
}

// deliver sends the changes, and notes a Fault on each event that is refused.
func (l *leg) deliver(ctx context.Context, loop *Loop) error {
	l.refused = make(map[*Event]bool)
	unclear, err := l.send(ctx, loop, l.packed, len(l.latest) == len(l.packed.changes))
	if err != nil || len(unclear) == 0 {
		return err
	}
	// Only one of the events in a folded change may be at fault.
	var singly parcel
	for _, m := range l.members {
		if unclear[m.change.Reference] && !l.refused[m.event] {
			singly.add(m)
		}
	}
	_, err = l.send(ctx, loop, singly, false)
	return err
}

// send returns the references whose folded change was refused.
func (l *leg) send(ctx context.Context, loop *Loop, p parcel, distinct bool) (map[string]bool, error) {
	if len(p.changes) == 0 {
		return nil, nil
	}
	refusals, err := l.applyInParts(ctx, loop, p.changes, distinct)
	unclear := make(map[string]bool)
	for _, refusal := range refusals {
		if event := p.events[refusal.Index]; event == nil {
			unclear[p.changes[refusal.Index].Reference] = true
		} else if !l.refused[event] {
			l.refused[event] = true
			event.Fault = strings.TrimPrefix(event.Fault+"; refused by "+cmp.Or(l.Name, "the sink")+": "+refusal.Reason, "; ")
		}
	}
	return unclear, err
}

// applyInParts makes no call larger than a flight's. The calls go side by side
// if the references are distinct, and otherwise in turn.
func (l *leg) applyInParts(ctx context.Context, loop *Loop, changes []document.Change, distinct bool) (refusals []Refusal, err error) {
	parts := slices.Collect(slices.Chunk(changes, l.perCall))
	refused, failures := make([][]Refusal, len(parts)), make([]error, len(parts))
	var calls sync.WaitGroup
	for i, part := range parts {
		call := func() { refused[i], failures[i] = l.apply(ctx, loop, part) }
		if distinct && i < len(parts)-1 {
			calls.Go(call)
		} else if call(); failures[i] != nil {
			break
		}
	}
	calls.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	for i := range parts {
		for _, refusal := range refused[i] {
			refusals = append(refusals, Refusal{i*l.perCall + refusal.Index, refusal.Reason})
		}
	}
	return refusals, nil
}
