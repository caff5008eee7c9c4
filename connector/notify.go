package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

// listenDelay lets the writers that start together share one connecting.
const listenDelay = 20 * time.Millisecond

func (t *task) checkChannel(dialect *database.Dialect) error {
	switch {
	case t.NotifyChannel == "":
	case dialect != database.Postgres:
		return t.wrong("NotifyChannel", errors.New("only PostgreSQL has notifications; remove it, and shorten Schedule instead"))
	case len(t.NotifyChannel) > database.MaxChannelBytes:
		return t.wrong("NotifyChannel", fmt.Errorf("PostgreSQL's channels have at most %d bytes; choose a shorter name", database.MaxChannelBytes))
	}
	return nil
}

// A listener nudges the feeds of one database when their channels are notified.
type listener struct {
	db   *database.DB
	log  *slog.Logger
	duty duty

	mu      sync.Mutex
	feeds   map[string][]*feed // by channel
	restart context.CancelFunc // ends the connection, whose channels are out of date
}

func (l *listener) add(feeds []*feed) {
	eachChannel(feeds, func(channel string, f *feed) {
		l.mu.Lock()
		if l.feeds == nil {
			l.feeds = make(map[string][]*feed)
		}
		if l.feeds[channel] = append(l.feeds[channel], f); len(l.feeds[channel]) > 1 {
			f.nudge() // no new connection will
		} else if l.restart != nil {
			l.restart()
		}
		l.mu.Unlock()
		l.duty.need(l.run)
	})
}

// remove leaves a channel open until the next connection, since that is harmless.
func (l *listener) remove(feeds []*feed) {
	eachChannel(feeds, func(channel string, f *feed) {
		l.mu.Lock()
		if l.feeds[channel] = slices.DeleteFunc(l.feeds[channel], func(other *feed) bool { return other == f }); len(l.feeds[channel]) == 0 {
			delete(l.feeds, channel)
		}
		l.mu.Unlock()
		l.duty.done()
	})
}

func eachChannel(feeds []*feed, visit func(string, *feed)) {
	for _, f := range feeds {
		for _, t := range f.unit {
			if t.NotifyChannel != "" {
				visit(t.NotifyChannel, f)
			}
		}
	}
}

func (l *listener) run(ctx context.Context) {
	away := newOutage()
	for pause := listenDelay; ; {
		if sleep(ctx, pause); ctx.Err() != nil {
			return
		}
		connection, restart := context.WithCancel(ctx)
		l.mu.Lock()
		channels := slices.Collect(maps.Keys(l.feeds))
		l.restart = restart
		l.mu.Unlock()
		err := l.db.Listen(connection, channels, func() {
			if away.reported {
				l.log.Info("listening again")
			}
			away = newOutage()
			for _, channel := range channels { // for what was sent while nobody listened
				l.nudge(channel)
			}
		}, l.nudge)
		if pause = listenDelay; connection.Err() == nil {
			pause = away.fail(time.Now())
			away.report(l.log, "cannot listen for notifications; the tasks keep to their schedules meanwhile", err)
		}
		restart()
	}
}

func (l *listener) nudge(channel string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.feeds[channel] {
		f.nudge()
	}
}

// nudge may be called from any goroutine, and wakes the writer once for each step at most.
func (f *feed) nudge() {
	if !f.nudged.Swap(true) {
		signal(f.writer.wake)
	}
}
