package state

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func numbered(from, count int) (references []string, letters []Letter) {
	for i := from; i < from+count; i++ {
		references = append(references, strconv.Itoa(i))
		letters = append(letters, letter("T", strconv.Itoa(i), strconv.Itoa(i)))
	}
	return references, letters
}

// countingQuerier counts the statements that pass through it.
type countingQuerier struct {
	database.Querier
	statements int
}

func (q *countingQuerier) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	q.statements++
	return q.Querier.ExecContext(ctx, query, args...)
}

func (q *countingQuerier) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	q.statements++
	return q.Querier.QueryContext(ctx, query, args...)
}

func TestSeveralPages(t *testing.T) {
	const total = 2*maxList + 1
	references, letters := numbered(0, total)
	eachStore(t, func(t *testing.T, s *Store) {
		must(t, s.write(t.Context(), total, func(tx session, first int64) error {
			counter := &countingQuerier{Querier: tx.querier}
			err := session{counter, tx.dialect}.add(t.Context(), sink, letters, first)
			if counter.statements > total/50 {
				t.Errorf("%d letters took %d statements", total, counter.statements)
			}
			return err
		}))
		query, args := pageQuery(Filter{Tasks: []string{"T", "U"}, Statuses: []Status{Requested}}, 0, 1<<20)
		if plan := explain(t, s, query, args); !strings.Contains(plan, "tablefeed_letters_status") {
			t.Errorf("the poll for requested letters does not use its index:\n%s", plan)
		}

		// Storing a letter again moves it to the end, where it must not be met again.
		seen := 0
		for l, err := range s.Letters(t.Context(), Filter{}) {
			must(t, err)
			if eventOf(l) != strconv.Itoa(seen) {
				t.Fatalf("letter %d is event %s", seen, eventOf(l))
			}
			if seen++; seen%maxList == 0 {
				record(t, s, nil, l)
			}
		}
		record(t, s, references[maxList+1:])
		requested, err := s.Request(t.Context(), Filter{})
		must(t, err)
		dropped, err := s.Drop(t.Context(), Filter{})
		must(t, err)
		if seen != total || requested != maxList+1 || dropped != total {
			t.Errorf("saw %d, requested %d and dropped %d of %d", seen, requested, dropped, total)
		}
	})
}

func TestSQLiteFindsLettersByTheirIDs(t *testing.T) {
	s := open(t, testserver.SQLite(t).URL)
	f := Filter{Destination: sink, Statuses: []Status{Requested}}
	for id := range int64(maxList) {
		f.IDs = append(f.IDs, id)
	}
	query, args := pageQuery(f, 0, 1<<20)
	if plan := explain(t, s, query, args); !strings.Contains(plan, "INTEGER PRIMARY KEY") {
		t.Errorf("a page of IDs reads other letters too:\n%s", plan)
	}
}

func TestNeighboursLieTogetherInTheIndexes(t *testing.T) {
	starts, whole := map[string]bool{}, map[string]bool{}
	for i := 41_000; i < 43_000; i++ {
		name := fmt.Sprintf("product-%d.html", i)
		e, err := encode(letter("T", name, name))
		must(t, err)
		for _, sum := range [][]byte{e.event, referenceHash(sink, name).([]byte)} {
			starts[string(sum[:4])], whole[string(sum)] = true, true
		}
	}
	if len(starts) != 2 || len(whole) != 4000 {
		t.Errorf("%d hashes begin in %d ways", len(whole), len(starts))
	}
}

func explain(t *testing.T, s *Store, query string, args []any) string {
	explain := map[*database.Dialect]string{database.SQLite: "EXPLAIN QUERY PLAN ", database.MySQL: "EXPLAIN FORMAT=JSON ", database.Postgres: "EXPLAIN "}
	var plan strings.Builder
	must(t, s.reader().each(t.Context(), explain[s.db.Dialect]+query, args, func(rows *sql.Rows) error {
		values, err := sqlx.SliceScan(rows)
		fmt.Fprintf(&plan, "%s\n", values[len(values)-1])
		return err
	}))
	// MySQL also lists the indexes that it passed over.
	if _, chosen, ok := strings.Cut(plan.String(), `"key": `); ok {
		name, _, _ := strings.Cut(chosen, ",")
		return name
	}
	return plan.String()
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		for i := range 5 {
			record(t, s, nil, letter("T", "", strings.Repeat(strconv.Itoa(i), 1000)))
		}
		var pages [][]int64
		for ids, err := range s.reader().pages(t.Context(), Filter{}, 2000) {
			must(t, err)
			pages = append(pages, ids)
		}
		if got := fmt.Sprint(pages); got != "[[1 2] [3 4] [5]]" {
			t.Errorf("got %s", got)
		}
	})
}
