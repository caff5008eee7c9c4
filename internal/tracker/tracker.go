// Package tracker keeps a bounded record of the messages that were sent,
// received or set aside, in the state store.
package tracker

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/state"
)

const (
	flushEvery = 300 * time.Millisecond
	pruneEvery = time.Minute
	// maxWaiting is how many bytes of entries may wait for the store. As many
	// again may be in the write that is under way.
	maxWaiting = 8 << 20
	// closeWait is how long Close waits for a store that does not answer.
	closeWait = 5 * time.Second
)

// An Entry is what became of one message. One with a Reason is troubled.
// Reasons are clipped to 2,048 bytes, and the other texts to 512.
type Entry struct {
	Time time.Time // zero means now
	// Outcome is sent, received, kept, rejected, republished or discarded.
	Outcome    string
	Task, Type string
	Place      string // the queue or topic
	ID         string
	Reference  string
	Reason     string
}

// Limits bound what a store holds, from all processes together.
type Limits struct {
	// Entries is the most untroubled entries, and also the most troubled ones. Up to
	// a tenth of them go at a time. With zero nothing is tracked.
	Entries int
	// Age is how long an entry is kept, and then up to a tenth or a minute more,
	// whichever is less. Zero means no limit.
	Age time.Duration
}

// A Tracker is safe for concurrent use.
type Tracker struct {
	store  *state.Store
	limits Limits
	log    *slog.Logger

	closing chan struct{}
	close   func()

	mu      sync.Mutex
	waiting packer
	lost    int // entries within the limits for which there was no room

	failing bool // belongs to run
}

// New starts a tracker, which must be closed before the store's database is.
func New(store *state.Store, limits Limits, log *slog.Logger) *Tracker {
	t := &Tracker{store: store, limits: limits, log: log, closing: make(chan struct{})}
	t.waiting = t.newPacker()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { t.run(ctx) })
	t.close = sync.OnceFunc(func() {
		defer cancel()
		defer time.AfterFunc(closeWait, cancel).Stop()
		close(t.closing)
		running.Wait()
	})
	return t
}

// Close writes what is waiting.
func (t *Tracker) Close() { t.close() }

// Note records copies of entries. The troubled ones are durable when it returns,
// and an error concerns only them. The others are written within half a second;
// while the store fails, the oldest of them give way.
func (t *Tracker) Note(ctx context.Context, entries []Entry) error {
	if t.limits.Entries <= 0 {
		return nil
	}
	now, troubled := time.Now(), t.newPacker()
	t.mu.Lock()
	blocks := len(t.waiting.blocks)
	for i := range entries {
		if e := &entries[i]; e.Reason == "" {
			t.waiting.add(e, now)
		} else {
			troubled.add(e, now)
		}
	}
	if len(t.waiting.blocks) > blocks {
		t.trim()
	}
	t.mu.Unlock()
	if len(troubled.blocks) == 0 {
		return nil
	}
	_, err := t.store.AddBlocks(ctx, true, troubled.blocks, t.retention())
	return err
}

func (t *Tracker) newPacker() packer {
	return packer{blockEntries: min(max(t.limits.Entries/10, 1), maxBlockEntries)}
}

func (t *Tracker) retention() state.Retention {
	keep := state.Retention{Entries: t.limits.Entries}
	if t.limits.Age > 0 {
		keep.Since = time.Now().Add(-t.limits.Age)
	}
	return keep
}

// trim drops the oldest waiting blocks that the store would not keep, or that
// memory cannot. The caller holds mu.
func (t *Tracker) trim() {
	blocks := t.waiting.blocks
	var entries, size, drop int
	for i, b := range slices.Backward(blocks) {
		entries, size = entries+b.Entries, size+cap(b.Data)
		if entries > t.limits.Entries {
			drop = max(drop, i+1)
			break
		}
		if size > maxWaiting {
			drop, t.lost = max(drop, i+1), t.lost+b.Entries
		}
	}
	t.waiting.blocks = slices.Delete(blocks, 0, drop)
}

func (t *Tracker) run(ctx context.Context) {
	tick := time.NewTicker(flushEvery)
	defer tick.Stop()
	var pruned time.Time
	pause := min(cmp.Or(t.limits.Age/10, pruneEvery), pruneEvery)
	for {
		select {
		case <-t.closing:
			t.flush(ctx)
			return
		case <-tick.C:
		}
		t.flush(ctx)
		if time.Since(pruned) >= pause && !t.prune(ctx) {
			pruned = time.Now()
		}
	}
}

func (t *Tracker) flush(ctx context.Context) {
	t.mu.Lock()
	blocks := t.waiting.blocks
	t.waiting = t.newPacker()
	t.mu.Unlock()
	if len(blocks) == 0 {
		return
	}
	_, err := t.store.AddBlocks(ctx, false, blocks, t.retention())
	if err != nil && !t.failing {
		t.log.Warn("the message tracker cannot write; delivery goes on", "error", err)
	}
	t.failing = err != nil

	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.putBack(blocks)
	} else if t.lost > 0 {
		t.log.Warn("the message tracker left out entries while the state store was away or slow", "entries", t.lost)
		t.lost = 0
	}
}

// putBack lets blocks wait again, ahead of those that came since. The caller holds mu.
func (t *Tracker) putBack(blocks []state.Block) {
	t.waiting.sealed = t.waiting.sealed || len(t.waiting.blocks) == 0
	t.waiting.blocks = append(blocks, t.waiting.blocks...)
	t.trim()
}

// prune takes one step for a tracker that is idle, or whose limits were lowered,
// and reports whether it should take another.
func (t *Tracker) prune(ctx context.Context) (more bool) {
	for _, troubled := range []bool{false, true} {
		left, err := t.store.AddBlocks(ctx, troubled, nil, t.retention())
		if err != nil {
			t.log.Debug("the message tracker cannot prune", "error", err)
		}
		more = more || left
	}
	return more
}
