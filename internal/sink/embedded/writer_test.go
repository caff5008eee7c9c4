package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

// crowd holds a leader at the start of its transaction until the guests wait, and then
// calls meanwhile. It returns the leader's error and the number of transactions.
func crowd(ctx context.Context, t *testing.T, s *Sink, guests int, meanwhile func()) (transactions int, err error) {
	release := make(chan struct{})
	w := newWriter(s, func(context.Context, *sql.Tx) (tables, error) {
		transactions++
		<-release
		return live, nil
	})
	results := make([]chan error, 1+guests)
	for i := range results {
		results[i] = make(chan error, 1)
		go func(ctx context.Context) {
			_, err := w.Apply(ctx, []document.Change{sinktest.Add(fmt.Sprint(i), `{"a":"tea"}`)})
			results[i] <- err
		}(ctx)
		synctest.Wait()
		ctx = t.Context()
	}
	meanwhile()
	close(release)
	for _, result := range results[1:] {
		must(t, <-result)
	}
	err = <-results[0]
	return transactions, err
}

func TestWaitingCallsShareATransaction(t *testing.T) {
	for guests, want := range map[int]int{maxGuests: 1, maxGuests + 1: 2} {
		synctest.Test(t, func(t *testing.T) {
			c := fresh(t)
			got, err := crowd(t.Context(), t, open(t, c), guests, func() {})
			must(t, err)
			if n := len(hits(t, c, "tea", 0)); got != want || n != 1+guests {
				t.Errorf("%d documents in %d transactions, want %d in %d", n, got, 1+guests, want)
			}
		})
	}
}

func TestCancelledLeaderFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fresh(t)
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := crowd(ctx, t, open(t, c), 2, cancel); !errors.Is(err, context.Canceled) {
			t.Errorf("the leader's error is %v", err)
		}
		wantFound(t, c, "tea", "1", "2")
	})
}

// The trigger lets the guest's change be made, and fails the commit that has the leader's.
func TestGuestOfAFailedCommitTriesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fresh(t)
		s := open(t, c)
		_, err := s.db.ExecContext(t.Context(), `PRAGMA foreign_keys = 1;
			CREATE TABLE orphans (id REFERENCES documents DEFERRABLE INITIALLY DEFERRED);
			CREATE TRIGGER spoil AFTER INSERT ON documents WHEN new.reference = '0' BEGIN INSERT INTO orphans VALUES (-1); END`)
		must(t, err)
		_, err = crowd(t.Context(), t, s, 1, func() {})
		wantError(t, err, "FOREIGN KEY")
		wantFound(t, c, "tea", "1")
	})
}

// Most documents are new, so that runs are inserted whole, undone or passed over.
func TestRunsHaveTheEffectOfSingleChanges(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	patchOne(t, s, "k", "1", "a", "1") // so that triggers insert rows too
	random := rand.New(rand.NewPCG(8, 9))
	documents, next := map[string]string{}, 0
	for range 5 {
		var changes []document.Change
		for range 4*runLength + random.IntN(runLength) {
			next++
			reference := fmt.Sprint(next)
			if random.IntN(2*runLength) == 0 {
				reference = fmt.Sprint(next - random.IntN(2*runLength))
			}
			fields := fmt.Sprintf(`{"f%d":"w%d"}`, random.IntN(2), random.IntN(10))
			changes = append(changes, []document.Change{sinktest.Add(reference, fields), sinktest.Update(reference, fields)}[random.IntN(2)])
		}
		changes = append(changes, sinktest.Remove(fmt.Sprint(next)))
		sinktest.Apply(t, s, changes...)
		sinktest.Replay(documents, changes...)
	}
	stored := map[string]string{}
	for _, hit := range hits(t, c, "", 0) {
		stored[hit.Reference] = string(hit.Fields)
	}
	if !maps.Equal(stored, documents) {
		t.Errorf("the index has %v, want %v", stored, documents)
	}
	maps.DeleteFunc(documents, func(_, fields string) bool { return !strings.Contains(fields, "w1") })
	wantFound(t, c, "w1", slices.Sorted(maps.Keys(documents))...)
}
