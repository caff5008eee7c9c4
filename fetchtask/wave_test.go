package fetchtask_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// A strictWorld takes 20 ms for a call, and notes what its callers must not do.
type strictWorld struct {
	wideWorld
	held    map[string]bool
	largest int
	clashes []string
}

func (w *strictWorld) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	own := make(map[string]bool)
	w.mu.Lock()
	w.largest = max(w.largest, len(changes))
	for _, c := range changes {
		if w.held[c.Reference] && !own[c.Reference] {
			w.clashes = append(w.clashes, c.Reference)
		}
		w.held[c.Reference], own[c.Reference] = true, true
	}
	w.mu.Unlock()
	time.Sleep(20 * time.Millisecond)
	w.mu.Lock()
	for reference := range own {
		delete(w.held, reference)
	}
	w.mu.Unlock()
	return w.world.Apply(ctx, changes)
}

func TestBatchesThatShareADocumentTravelTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const batches = 400
		w := &strictWorld{wideWorld: wideWorld{newWorld()}, held: make(map[string]bool)}
		want := map[string]string{"hot": fmt.Sprint(batches - 2)}
		for i := range batches {
			w.batches = append(w.batches, []string{fmt.Sprint("add hot ", i), fmt.Sprintf("add a%d v", i), fmt.Sprintf("add b%d v", i)})
			want[fmt.Sprint("a", i)], want[fmt.Sprint("b", i)] = "v", "v"
		}
		w.batches[batches-1][0] = "add hot poison"
		var letters []string
		for i := 300; i < 310; i++ { // in every part of a wave
			w.batches[i][2] = fmt.Sprintf("add b%d poison", i)
			delete(want, fmt.Sprint("b", i))
			letters = append(letters, fmt.Sprintf("b%d: refused by the sink: poison", i))
		}

		began := time.Now()
		loop := fetchtask.Loop{Routes: fetchtask.To(w), DeadLetters: w}
		if err := loop.Run(t.Context(), w); err != nil {
			t.Fatal(err)
		}
		equal(t, "documents", w.documents, want)
		equal(t, "dead letters", w.letters, append(letters, "hot: refused by the sink: poison"))
		equal(t, "documents in two calls at once", w.clashes, nil)
		equal(t, "the largest call", w.largest, 3)
		if turns := time.Since(began) / (20 * time.Millisecond); turns > batches/5 || len(w.settled) != batches {
			t.Errorf("%d batches were settled after %d turns", len(w.settled), turns)
		}
	})
}
