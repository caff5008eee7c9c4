package torture

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A trial is one layout on one database, fed into one sink.
type trial struct {
	t      *testing.T
	dir    string
	layout layout
	shop   *shop
	sink   sink
	// search is the sink if that is OpenSearch, which alone has a network and
	// allows a second process.
	search *openSearch
	broker *broker // stands between the event table and the sink, unless nil

	running []*process
	started int
	log     journal
	tally   tally
}

// A quota is the least that a trial goes through.
type quota struct {
	load
	kills, events int
	faults        []fault
	// storm is how long random faults follow those, while an errand is unfinished.
	// Then the application slows down and only the kills go on, so that a slow
	// machine finishes too.
	storm time.Duration
}

func newTrial(t *testing.T, e engine, server *testserver.Database, l layout, sinkType string) *trial {
	tr := &trial{t: t, dir: t.TempDir(), layout: l, shop: newShop(t, e, server, l)}
	log, err := os.Create(filepath.Join(t.ArtifactDir(), "tablefeed.log"))
	check(t, err)
	tr.log.file = log
	t.Cleanup(func() { log.Close() })
	t.Cleanup(tr.showLog)
	sharedState := ""
	switch sinkType {
	case "opensearch":
		tr.search = newOpenSearch(t)
		if tr.sink = tr.search; server != nil {
			sharedState = "StateConnectionString=${DATABASE}"
		}
	case "embedded":
		tr.sink = embedded{tr}
	case "file":
		tr.sink = file{filepath.Join(tr.dir, "events.jsonl")}
	}
	connector := []string{"Schedule=@every 20ms", sharedState}
	defaults := []string{"ConnectionString=${DATABASE}", "BatchSize=${BATCH_SIZE}", "Timeout=${TIMEOUT}", "Sink=Out"}
	text := "[FetchTasks]\n" + strings.ReplaceAll(l.tasks, "\n\t\t", "\n")
	if l.stock > 0 {
		text = tr.initialize()
	}
	text = override(override(text, "Connector", connector), "FetchTasks", defaults) + "\n[Out]\n" + tr.sink.settings()
	check(t, os.WriteFile(filepath.Join(tr.dir, "connector.ini"), []byte(text), 0o600))
	return tr
}

// override puts settings into a section of a configuration, and takes their keys
// out of every other place.
func override(text, section string, settings []string) string {
	for _, setting := range settings {
		key, _, _ := strings.Cut(setting, "=")
		text = regexp.MustCompile(`(?m)^`+key+` *=.*\n`).ReplaceAllString(text, "")
	}
	header := "[" + section + "]\n"
	if !strings.Contains(text, header) {
		text = header + text
	}
	return strings.Replace(text, header, header+strings.Join(settings, "\n")+"\n", 1)
}

// run is the whole story of a trial whose layout brings its own triggers.
func (tr *trial) run(q quota) {
	tr.endure(newApplication(tr.shop, q.load, 0), newRandom(tr.t, "rounds"), q, func() bool { return false })
	tr.conclude()
}

// endure plays rounds under the application's load, until the quota is met and
// busy is false.
func (tr *trial) endure(a *application, random *rand.Rand, q quota, busy func() bool) {
	t := tr.t
	defer a.start(t)()
	tr.search.misbehave(true)

	// The faults fall in random rounds. More rounds follow until the quota is met.
	calm := time.Now().Add(q.storm)
	if q.storm > 0 {
		defer time.AfterFunc(q.storm, func() { a.gentle.Store(true) }).Stop()
	}
	order, kills := random.Perm(max(q.kills, len(q.faults))), tr.tally.kills+q.kills
	for i := 0; !t.Failed() && (i < len(order) || tr.tally.kills < kills || busy() || tr.shop.committed(t) < q.events); i++ {
		f := none
		if i < len(order) && order[i] < len(q.faults) {
			f = q.faults[order[i]]
		} else if i >= len(order) && busy() {
			if time.Now().Before(calm) {
				f = pick(random, none, none, databaseSilence, databaseCut, sinkSilence)
			} else {
				tr.search.misbehave(false)
			}
		}
		r := newRound(random, f)
		if tr.layout.stock > 0 {
			// Live events go first, so a writer that falls behind them would never scan.
			r.batchSize = max(r.batchSize, 50)
		}
		tr.play(r)
	}
	for len(tr.running) > 0 {
		tr.signal(tr.running[0], false)()
	}
	tr.tally.sinkFaults = tr.search.misbehave(false)
}

// conclude drains what is left, and gives the verdict.
func (tr *trial) conclude() {
	t := tr.t
	tr.tablefeed("run", "--once")

	if waiting := tr.shop.count(t, tr.layout.waiting); waiting > 0 {
		t.Errorf("%d events are still waiting", waiting)
	}
	if letters := tr.tablefeed("dead-letters", "list", "--json"); len(letters) > 0 {
		t.Errorf("there are dead letters:\n%.2000s", letters)
	}
	v := tr.audit()
	tr.tally.events = tr.shop.committed(t)
	tr.tally.lost, tr.tally.wrong, tr.tally.extra = len(v.lost), len(v.wrong), len(v.extra)
	if v.differences() > 0 {
		t.Errorf("the sink differs from the database:\n%s", v)
	}
}

// play lets one process work, puts it through the round's fault, and ends it.
func (tr *trial) play(r round) {
	// A standby that is left from the last round must take over without help.
	if len(tr.running) == 0 {
		tr.start(r.batchSize)
	}
	writer := tr.awaitDelivery(nil)
	if r.standby && tr.search != nil {
		tr.start(r.batchSize)
		tr.tally.standbys++
	}
	time.Sleep(r.life)

	if mend := tr.inflict(r, writer); mend != nil {
		mend = sync.OnceFunc(mend)
		defer mend() // the next trial needs the server, however this one ends
		time.Sleep(r.lasts)
		if r.early {
			wait := tr.signal(writer, r.sigterm)
			mend()
			wait()
			return
		}
		mend()
		tr.note("the fault is over")
	}

	// The signal follows hard on a delivery, so that it finds events between the
	// sink and their delete.
	writer = tr.awaitDelivery(nil)
	time.Sleep(r.aim)
	tr.signal(writer, r.sigterm)()
}

// inflict begins the round's fault and returns what ends it, or nil if this trial
// has no such part to fail.
func (tr *trial) inflict(r round, writer *process) (mend func()) {
	network, served := writer.network, tr.shop.server != nil
	switch {
	case r.fault == crash && served:
		tr.note("crash the database")
		tr.tally.crashes++
		return tr.shop.crash(tr.t)
	case r.fault == databaseCut && served:
		tr.note("cut the connections of %s to the database", writer.name)
		network.Cut()
		return network.Restore
	case r.fault == databaseSilence && served:
		tr.note("silence the database for %s at %s", writer.name, r.trigger)
		if r.heard {
			network.SilenceAfter(r.trigger)
		} else {
			network.SilenceBefore(r.trigger)
		}
		select {
		case <-network.Silenced():
		case <-time.After(timeout / 2): // not every layout says every word
			network.Silence()
		}
	case r.fault == partition && served && tr.search != nil:
		tr.note("silence the database for %s until its standby takes over", writer.name)
		network.Silence()
		tr.awaitDelivery(writer)
	case r.fault == sinkSilence && tr.search != nil:
		tr.note("silence the sink")
		network = tr.search.network
		network.Silence()
	case r.fault == sinkSilence && tr.broker != nil:
		tr.note("silence the broker")
		network = tr.broker.network
		network.Silence()
	case r.fault == brokerCrash:
		tr.note("crash the broker")
		tr.tally.crashes++
		tr.broker.server.Crash()
		return func() { check(tr.t, tr.broker.server.Start(tr.t.Context())) }
	default:
		return nil
	}
	tr.tally.silences++
	return func() {
		if r.lossy {
			network.Cut()
		}
		network.Restore()
	}
}

// showLog prints the end of the log if the trial failed. With go test -artifacts,
// the whole of it is kept, even if the test hangs.
func (tr *trial) showLog() {
	if !tr.t.Failed() {
		return
	}
	lines := bytes.SplitAfter(tr.log.bytes(), []byte("\n"))
	tr.t.Logf("seed %d; the log ends:\n%s", *seed, bytes.Join(lines[max(0, len(lines)-30):], nil))
}
