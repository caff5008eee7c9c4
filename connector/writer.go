package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/internal/broker/amqp"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/tracker"
)

const (
	// standbyPoll is how often a standby asks for the lock.
	standbyPoll = 500 * time.Millisecond
	// patience is how long a pass waits for a failing sink. Giving up lets go of
	// its snapshot, which holds back vacuum.
	patience = 9 * time.Second
)

var (
	errStandby    = errors.New("another tablefeed process is this group's writer")
	errNotLeading = errors.New("cannot become the group's writer")
)

// A writer is the one goroutine that changes a group's documents. It acts only
// while it holds the group's lock in the source database.
type writer struct {
	connector *Connector
	group     *group
	options   RunOptions
	log       *slog.Logger
	feeds     []*feed
	stopping  context.Context
	wake      chan struct{}
	lines     map[string]*line // on the service's board, by task
	stuck     atomic.Bool      // a feed has stopped for good

	// For a subscription, the calls of its sinks end with sending.
	sending context.Context
	cutOff  context.CancelFunc

	// Set by run, unless it drains once.
	service bool
	seat    *seat // nil unless instances share the group out

	// Set while this writer leads.
	lock     *database.Lock
	outlets  []*outlet
	store    *state.Store
	ledger   ledgers
	tracker  *tracker.Tracker // nil unless the group has messages
	consumer *amqp.Consumer
	vetted   bool           // the group is a subscription, and has been checked
	tidy     map[*task]bool // the units, by their first task, that have left no event IDs behind

	quiet      bool // standing by is usual for a command, and not worth a log line
	standingBy bool
	refused    time.Time // when it last asked for the lock in vain
	doubts     doubts
	progress   progressLog

	totals Totals
	err    error
}

// newWriter returns nil if none of the group's tasks is selected.
func newWriter(c *Connector, g *group, selected []*task, options RunOptions) *writer {
	w := &writer{connector: c, group: g, options: options, wake: make(chan struct{}, 1), log: c.log.With("group", g.name())}
	w.sending, w.cutOff = context.WithCancel(context.Background())
	for i, u := range g.units {
		if slices.ContainsFunc(u, func(t *task) bool { return slices.Contains(selected, t) }) {
			w.feeds = append(w.feeds, newFeed(w, u, g.units[:i]))
		}
	}
	if len(w.feeds) == 0 {
		return nil
	}
	return w
}

// run works until stop is done or nothing is left to do, and then sets w.err.
func (w *writer) run(stop context.Context) {
	jobs := append(w.feedJobs(), w.newRetryJob())
	if !w.options.Once && slices.ContainsFunc(w.group.tasks, (*task).isSync) { // with Once, it would hold the lock, and leave new events waiting
		jobs = append(jobs, w.newOrderJob(time.Second))
	}
	if w.service = !w.options.Once; w.service && w.group.inbox == nil {
		defer w.enrol()()
	}
	w.follow(stop, jobs)
	for _, f := range w.feeds {
		if f.err != nil && (w.options.Once || f.ended) {
			w.err = errors.Join(w.err, f.failure())
		}
	}
}

func (w *writer) feedJobs() (jobs []*job) {
	for _, f := range w.feeds {
		jobs = append(jobs, &f.job)
	}
	return jobs
}

func (w *writer) follow(stop context.Context, jobs []*job) {
	work, cancel := withGrace(stop)
	defer cancel()
	defer w.resign()
	w.stopping = stop
	agenda := agenda{jobs: jobs, once: w.options.Once, wake: w.wake, stepped: func(ctx context.Context) { w.saveProgress(ctx, false) }}
	agenda.run(stop, work)
	w.saveProgress(work, true)
	w.closeConsumer()
}

// lead makes this process the group's writer, unless it already is, or the group
// is another instance's turn. It is called between passes only.
func (w *writer) lead(ctx context.Context) error {
	if w.lock != nil && !w.lock.Lost() {
		if !w.seat.yield() {
			return nil
		}
		w.handOver(ctx)
	}
	w.resign()
	if time.Since(w.refused) < standbyPoll/2 { // one job asks for all
		return errStandby
	}
	err := w.acquire(ctx)
	switch {
	case errors.Is(err, errStandby):
		if !w.standingBy && !w.quiet {
			w.log.Info("standing by: " + errStandby.Error())
		}
		w.standingBy, w.refused = true, time.Now()
	case err == nil:
		if w.standingBy {
			w.log.Info("taking over")
		}
		w.standingBy = false
		w.showLeading(true)
	}
	return err
}

func (w *writer) acquire(ctx context.Context) error {
	db, err := w.lockDatabase(ctx)
	if err != nil {
		return err
	}
	if !w.seat.claim() {
		return errStandby
	}
	at := w.connector.site(db)
	if w.lock, err = at.tryLock(ctx, w.group.tasks[0].Timeout, w.group.lockNames()...); err == nil {
		leave := at.turnstile.enter(ctx)
		err = w.takeOver(ctx)
		leave()
	}
	if err == nil {
		return nil
	}
	if w.resign(); errors.Is(err, database.ErrLocked) {
		return errStandby
	}
	return fmt.Errorf("%w: %w", errNotLeading, err)
}

func (w *writer) showLeading(leading bool) {
	for _, f := range w.feeds {
		f.show(func(l *line) { l.Leading = leading || w.group.competes() })
	}
}

// lockDatabase returns where the group's lock is, once its names are known.
func (w *writer) lockDatabase(ctx context.Context) (*database.DB, error) {
	c, t := w.connector, w.group.tasks[0]
	if w.group.inbox != nil {
		return c.connect(c.stateTarget, stateOptions)
	}
	// The file may have gained a rival since a subscription was registered.
	if w.group.subscription != nil && !w.vetted {
		if err := t.check(ctx); err != nil {
			return nil, err
		}
		if err := c.checkRivals(ctx, t, nil); err != nil {
			return nil, err
		}
		w.vetted = true
	}
	return t.db, nil
}

// join makes the writer fit to deliver new events.
func (w *writer) join(ctx context.Context) error {
	switch {
	case !w.group.competes():
		return w.lead(ctx)
	case w.progress.byTask == nil:
		return w.takeOver(ctx)
	}
	return nil
}

func (w *writer) takeOver(ctx context.Context) (err error) {
	w.tidy = make(map[*task]bool)
	if err := w.openOutlets(); err != nil {
		return err
	}
	if w.store, err = w.connector.state(ctx); err != nil {
		return err
	}
	if w.group.hasMessages() {
		w.tracker = w.connector.openTracker(w.store)
	}
	if w.ledger, err = openLedgers(ctx, w.store, w.group, w.proveLock); err != nil {
		return err
	}
	if w.group.isHub() {
		if err := w.group.inbox.rebind(ctx, w.store); err != nil {
			return err
		}
	}
	if _, err = w.steerReindex(ctx); err != nil {
		return err
	}
	return w.progress.load(ctx, w.store, w.group.tasks)
}

func (w *writer) resign() {
	if w.lock != nil {
		if !w.group.competes() {
			w.closeConsumer()
		}
		w.lock.Release()
		w.lock = nil
		w.showLeading(false)
	}
	w.seat.vacate()
}

func (w *writer) proveLock(ctx context.Context) error {
	if w.group.competes() {
		return nil
	}
	if err := w.lock.Check(ctx); err != nil {
		return fmt.Errorf("%w: %w", errNotLeading, err)
	}
	return nil
}
