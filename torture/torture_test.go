package torture

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// What the full form must reach, over all of its trials.
const (
	fullKills  = 1_000
	fullEvents = 1_000_000
)

func TestTorture(t *testing.T) {
	install(t)
	chooseSeed(t)
	began := time.Now()

	// Trials mostly wait, so all engines run at once, whatever -parallel says.
	tallies := make([]tally, len(engines))
	var running sync.WaitGroup
	for i, e := range engines {
		running.Go(func() {
			t.Run(e.name, func(t *testing.T) { tortureEngine(t, e, i, &tallies[i]) })
		})
	}
	running.Wait()

	total := report(tallies, time.Since(began))
	if *full && (total.kills < fullKills || total.events < fullEvents) {
		t.Errorf("%d kills and %d events fall short of %d and %d", total.kills, total.events, fullKills, fullEvents)
	}
}

func chooseSeed(t *testing.T) {
	if *seed == 0 {
		if *seed = 1; *full {
			*seed += rand.Uint64N(1e9)
		}
	}
	t.Logf("seed %d", *seed)
}

// tortureEngine runs one trial after another, since a crash would strike them all.
func tortureEngine(t *testing.T, e engine, position int, sum *tally) {
	var server *testserver.Database
	if e.server != "" {
		server = testserver.Private(t, e.server)
	}
	for i, l := range layouts {
		// The short form takes its one sink and its faults in turn, from where the seed says.
		turn := position + i + int(*seed%15)
		sinks, q := []string{sinkTypes[turn%len(sinkTypes)]}, shortQuota(turn)
		if *full {
			sinks, q = sinkTypes, fullQuota()
		}
		for _, sinkType := range sinks {
			t.Run(l.name+"/"+sinkType, func(t *testing.T) {
				tr := newTrial(t, e, server, l, sinkType)
				defer func() { sum.add(tr.tally) }()
				tr.run(q)
			})
		}
	}

	turn := position + int(*seed%10)
	indexes, q := indexTypes[turn%2:][:1], shortSyncQuota(turn)
	if *full {
		indexes, q = indexTypes, fullSyncQuota()
	}
	for _, sinkType := range indexes {
		t.Run("generated/"+sinkType, func(t *testing.T) {
			tr := newTrial(t, e, server, generated(q.stock), sinkType)
			defer func() { sum.add(tr.tally) }()
			tr.runSync(q)
		})
	}
}

// shortQuota gives each server one crash over its five layouts.
func shortQuota(turn int) quota {
	faults := []fault{crash, databaseSilence, databaseCut, databaseSilence, none}
	return quota{load: load{rate: 300, largest: 8}, kills: 3, events: 200, faults: []fault{faults[turn%len(faults)], sinkSilence}}
}

func fullQuota() quota {
	trials := len(engines) * len(layouts) * len(sinkTypes)
	return quota{
		load:   load{rate: 2000, largest: 100},
		kills:  fullKills/trials + 1,
		events: fullEvents/trials + 1,
		faults: []fault{crash, databaseSilence, databaseSilence, databaseCut, sinkSilence, sinkSilence, partition},
	}
}

// shortSyncQuota crashes the server during the backfill or the reindex.
func shortSyncQuota(turn int) syncQuota {
	q := syncQuota{stock: 600, rate: 600}
	for i := range q.acts {
		q.acts[i] = quota{load: load{rate: 200, largest: 8}, kills: 1, storm: 3 * time.Second, faults: []fault{[]fault{crash, databaseSilence}[(turn/2+i)%2]}}
	}
	return q
}

func fullSyncQuota() syncQuota {
	act := quota{load: load{rate: 300, largest: 20}, kills: 5, storm: 20 * time.Second, faults: []fault{crash, databaseSilence, databaseCut, sinkSilence, partition}}
	return syncQuota{acts: [2]quota{act, act}, stock: 3000, rate: 600}
}

// A tally counts what was done, and what was found.
type tally struct {
	events, kills, crashes, sinkFaults, silences int
	lost, wrong, extra                           int
	stops, standbys                              int
	errandKills, verifies                        int
}

func (t *tally) add(other tally) {
	t.events += other.events
	t.kills += other.kills
	t.crashes += other.crashes
	t.sinkFaults += other.sinkFaults
	t.silences += other.silences
	t.lost += other.lost
	t.wrong += other.wrong
	t.extra += other.extra
	t.stops += other.stops
	t.standbys += other.standbys
	t.errandKills += other.errandKills
	t.verifies += other.verifies
}

// report prints a Markdown table with a row for each engine.
func report(tallies []tally, took time.Duration) (total tally) {
	row := func(title string, t tally) {
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %d | %d | %d |\n",
			title, t.events, t.kills, t.crashes, t.sinkFaults, t.silences, t.lost, t.wrong, t.extra)
	}
	fmt.Println("\n| Database | Events | Kills | Crashes | Sink faults | Silences | Lost | Wrong | Extra |")
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	for i, t := range tallies {
		row(engines[i].title, t)
		total.add(t)
	}
	row("Total", total)
	fmt.Printf("\nSeed %d, in %s. There were also %d stops by SIGTERM, and %d rounds with a standby.\n",
		*seed, took.Round(time.Second), total.stops, total.standbys)
	fmt.Printf("Backfill and reindex were killed %d times, and verify ran to its end %d times amid the faults.\n\n", total.errandKills, total.verifies)
	return total
}
