package embedded

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

// The documents differ widely in length, and some are replaced or removed.
func TestRankingAgreesWithFTS5(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	random := rand.New(rand.NewPCG(6, 7))
	word := func() string { return fmt.Sprint("w", random.IntN(1+random.IntN(25))) }
	for range 6 {
		var changes []document.Change
		for range 60 {
			words := make([]string, 1+random.IntN(1+random.IntN(60)))
			for i := range words {
				words[i] = word()
			}
			changes = append(changes, sinktest.Add(fmt.Sprint(random.IntN(250)), `{"t":"`+strings.Join(words, " ")+`"}`))
		}
		sinktest.Apply(t, s, append(changes, sinktest.Remove(fmt.Sprint(random.IntN(250))))...)
	}
	conn, err := s.db.Conn(t.Context())
	must(t, err)
	defer conn.Close()
	for range 3 {
		for _, form := range []string{"A", "A*", "A B", "A A", `"A B"`, `"A B" w1*`, "- A", "A - B", "A missing"} {
			query := strings.Join(phrases(strings.NewReplacer("A", word(), "B", word()).Replace(form)), " ")
			all, err := bestFirst(t.Context(), conn, query, 0)
			must(t, err)
			rows, err := conn.QueryContext(t.Context(), `SELECT rowid, -bm25(words) FROM words WHERE words MATCH ?`, query)
			must(t, err)
			scores := map[int64]float64{}
			for rows.Next() {
				var m scored
				must(t, rows.Scan(&m.id, &m.score))
				scores[m.id] = m.score
			}
			must(t, errors.Join(rows.Err(), rows.Close())) //nolint:sqlclosecheck // A loop cannot defer.
			if len(all) != len(scores) {
				t.Fatalf("%s: %d matches, want %d", query, len(all), len(scores))
			}
			for _, m := range all {
				// Relative to the best, since a lone phrase is not weighted.
				if got, want := m.score/all[0].score, scores[m.id]/scores[all[0].id]; !(math.Abs(got/want-1) < 1e-9) {
					t.Fatalf("%s: document %d scores %g, want %g", query, m.id, got, want)
				}
			}
			for _, limit := range []int{1, 10, math.MaxInt} {
				best, err := bestFirst(t.Context(), conn, query, limit)
				must(t, err)
				if want := all[:min(limit, len(all))]; !slices.Equal(best, want) {
					t.Fatalf("%s, limit %d: %v, want %v", query, limit, best, want)
				}
			}
		}
	}
}

func TestEqualScoresGoOldestFirst(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	for _, reference := range strings.Fields("e d c b a") {
		sinktest.Apply(t, s, sinktest.Add(reference, `{"t":"green tea"}`))
	}
	for _, words := range []string{"tea", "green tea"} {
		if got := references(hits(t, c, words, 2)); !slices.Equal(got, []string{"e", "d"}) {
			t.Errorf("search %q found %q, want e and d", words, got)
		}
	}
}

func TestDamageEndsARanking(t *testing.T) {
	c := shop(t)
	execute(t, c, `DELETE FROM words_docsize WHERE id = 3`)
	for _, words := range []string{"red", "red running"} {
		wantError(t, searchError(t, c, words), "malformed")
	}
}
