package torture

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// timeout is tablefeed's Timeout for the database and the sink. Silences and
// delays fall on both sides of it.
const timeout = 800 * time.Millisecond

// A fault is what happens around a process, beside the sink's own failures.
type fault int

const (
	none fault = iota
	crash
	databaseSilence
	databaseCut
	sinkSilence
	// partition keeps the database silent, for the writing process alone, until a
	// standby has taken over. The old writer then comes back.
	partition
	brokerCrash
)

// A round is the life of one process, from its first delivery to its end.
type round struct {
	batchSize int
	standby   bool // a second process runs beside it

	fault   fault
	lasts   time.Duration
	trigger string // a silence of the database begins at this word
	heard   bool   // the database still gets that word
	lossy   bool   // what a silence held back is lost, rather than late

	life    time.Duration // how long it works in peace
	aim     time.Duration // from a delivery to the signal
	early   bool          // the signal comes during the fault instead
	sigterm bool
}

// newRound draws as many numbers whatever the fault, so that a seed fixes each round.
func newRound(random *rand.Rand, f fault) round {
	return round{
		batchSize: pick(random, 1, 3, 10, 50, 50, 300, 2000, 2000),
		standby:   random.IntN(3) == 0 || f == partition,
		fault:     f,
		lasts:     timeout/4 + time.Duration(random.Int64N(int64(timeout*3/2))),
		trigger:   pick(random, "SELECT", "SELECT", "DELETE", "UPDATE", "COMMIT", "COMMIT"),
		heard:     random.IntN(2) == 0,
		lossy:     random.IntN(2) == 0,
		life:      spread(random, 20*time.Millisecond, time.Second),
		aim:       spread(random, 100*time.Microsecond, 20*time.Millisecond),
		early:     random.IntN(3) == 0 && f != none && f != partition,
		sigterm:   random.IntN(8) == 0,
	}
}

// newRandom depends only on the seed and the names, so a trial makes the same
// choices when it is run alone.
func newRandom(t *testing.T, purpose string) *rand.Rand {
	name := fnv.New64a()
	name.Write([]byte(t.Name() + " " + purpose))
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// spread returns a number from low to high, each order of magnitude as likely as the next.
func spread[T ~int | ~int64](random *rand.Rand, low, high T) T {
	return T(float64(low) * math.Pow(float64(high+1)/float64(low), random.Float64()))
}
