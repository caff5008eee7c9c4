package torture

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// An errand is a command that runs beside `run`, in one process after another.
type errand struct {
	*trial
	name    string
	random  *rand.Rand
	network *testserver.Proxy // its own way to the database; nil for SQLite

	attempts, kills, successes int
	over                       atomic.Bool // persist has returned
}

func (tr *trial) newErrand(name string) *errand {
	e := &errand{trial: tr, name: name, random: newRandom(tr.t, name)}
	if tr.shop.server != nil {
		e.network = testserver.NewProxy(tr.t, tr.shop.URL)
	}
	return e
}

// beside runs each function in a goroutine. Busy is true until all have returned.
func (tr *trial) beside(functions ...func(context.Context)) (busy func() bool, stop func()) {
	ctx, cancel := context.WithCancel(tr.t.Context())
	var running sync.WaitGroup
	var returned atomic.Int64
	for _, f := range functions {
		running.Go(func() {
			defer returned.Add(1)
			f(ctx)
		})
	}
	busy = func() bool { return returned.Load() < int64(len(functions)) }
	return busy, func() { cancel(); running.Wait() }
}

// complaint matches what backfill and reindex say of documents that they got wrong.
var complaint = regexp.MustCompile(`.*(missing or wrong|in neither index|set aside).*`)

// persist kills the command and starts it again until it succeeds. Each life may be
// longer than the last, since the steps at the end cannot be resumed midway.
func (e *errand) persist(ctx context.Context, args ...string) {
	defer e.over.Store(true)
	for began := time.Now(); e.successes == 0 && e.inTime(ctx, began); {
		life := spread(e.random, 50*time.Millisecond, 800*time.Millisecond) * time.Duration(1+e.kills*e.kills)
		stdout, stderr := e.attempt(ctx, life, args...)
		if said := complaint.Find(append(stdout, stderr...)); said != nil {
			e.t.Errorf("%s said: %s", e.name, said)
		}
		pause(ctx, spread(e.random, 10*time.Millisecond, 600*time.Millisecond))
	}
	if e.successes > 0 && e.kills == 0 {
		e.t.Logf("%s was never killed", e.name)
	}
}

// watch verifies now and then, until more is false and a verify that began after
// that has run to its end.
func (e *errand) watch(ctx context.Context, more func() bool) {
	for began := time.Now(); e.inTime(ctx, began); {
		last, before := !more(), e.successes
		if differences, _ := e.attempt(ctx, patience, "--json"); len(differences) > 0 {
			e.t.Errorf("verify reports differences:\n%.2000s", differences)
		}
		if last && e.successes > before {
			return
		}
		if !last {
			began = time.Now()
		}
		pause(ctx, spread(e.random, 50*time.Millisecond, time.Second))
	}
}

func (e *errand) inTime(ctx context.Context, began time.Time) bool {
	if time.Since(began) > 2*patience {
		e.t.Errorf("%s has not succeeded in %s", e.name, 2*patience)
	}
	return ctx.Err() == nil && !e.t.Failed()
}

// attempt runs one process, and kills it when its life is over. It may give up on
// an outage, but must not crash, or blame its configuration without cause.
func (e *errand) attempt(ctx context.Context, life time.Duration, args ...string) (stdout, stderr []byte) {
	e.attempts++
	batchSize, r := pick(e.random, 100, 300, 2000), newRound(e.random, databaseSilence)
	database, silent := e.shop.URL, e.random.IntN(4) == 0 && e.network != nil
	if e.network != nil {
		database = e.network.URL
	}
	ctx, cancel := context.WithTimeout(ctx, life)
	defer cancel()
	p, epoch := &process{name: fmt.Sprint(e.name, e.attempts)}, e.shop.epoch.Load()
	var printed bytes.Buffer
	p.cmd = e.command(ctx, p.name, database, batchSize, timeout, append([]string{e.name}, args...)...)
	p.cmd.Stdout = &printed
	e.note("start %s with BatchSize=%d, for %s", p.name, batchSize, life)
	if err := e.launch(p); err != nil {
		if ctx.Err() == nil {
			e.t.Error(err)
		}
		return nil, nil
	}
	if silent {
		e.silence(ctx, p, r)
	}
	<-p.ended
	e.note("%s ended with %s, and printed %.500q", p.name, p.cmd.ProcessState, printed.Bytes())

	stderr = p.stderr.bytes()
	outage := silent || epoch%2 == 1 || epoch != e.shop.epoch.Load()
	switch status := p.cmd.ProcessState.ExitCode(); {
	case status == 0:
		e.successes++
	case status < 0 && ctx.Err() != nil:
		e.kills++
	case status == 1, e.refused(p):
	case status == 2 && outage && !bytes.Contains(stderr, []byte("\ngoroutine ")):
	default:
		e.t.Errorf("%s ended with %s:\n%.2000s", p.name, p.cmd.ProcessState, stderr)
	}
	return printed.Bytes(), stderr
}

// silence keeps the database from the process for a while, unless it ends first.
func (e *errand) silence(ctx context.Context, p *process, r round) {
	select {
	case <-p.ended:
		return
	case <-time.After(r.life):
	}
	e.note("silence the database for %s", p.name)
	e.network.Silence()
	pause(ctx, r.lasts)
	if r.lossy {
		e.network.Cut()
	}
	e.network.Restore()
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
