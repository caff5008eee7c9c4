package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"

	"github.com/tablefeed/tablefeed/document"
)

// A Lookup turns values as documents show them into keys for some columns of a
// query. It keeps its memory from one Convert to the next.
type Lookup struct {
	Query   string   // has no LIMIT of its own
	Columns []Column // from Describe
	// Every asks for all the keys that a value may stand for, such as 42 and '42'
	// on SQLite. Otherwise it has only the likeliest.
	Every bool

	// Keys holds cells as Chunk.Keys does, and Origins has for each of its rows
	// the row of values that it came from.
	Keys    document.Rows
	Origins []int
	// Which lists the rows of Keys that the columns can hold.
	Which []int
	// Misfits reports that some values can be in no row, because of their type.
	Misfits bool

	cells []document.Rows
}

// Match returns the keys for Expand, to be compared by the columns' own rules.
func (l *Lookup) Match() Match {
	return Match{Columns: l.Columns, Keys: &l.Keys, Which: l.Which, Unique: true}
}

// Convert fills l from values, which has a column for each of l.Columns. It asks
// the server only about types and characters that it cannot judge itself.
func (db *DB) Convert(ctx context.Context, q Querier, l *Lookup, values *document.Rows) error {
	l.Keys.Reset()
	l.Keys.Columns, l.Origins, l.Which, l.Misfits = values.Columns, l.Origins[:0], l.Which[:0], false
	l.cells = slices.Grow(l.cells[:0], len(l.Columns))[:len(l.Columns)]
	spellings, err := db.spellings(ctx, q, l, values)
	if err != nil {
		return err
	}
	for row := range values.Len() {
		combinations := 1
		for i, column := range l.Columns {
			cells, v := &l.cells[i], values.Row(row).Value(i)
			cells.Reset()
			cells.Columns = values.Columns[:1]
			for _, stored := range spellings[string(v.Data)] {
				cells.Append(document.TextValue(stored))
			}
			db.Dialect.appendCells(cells, column, v)
			combinations *= cells.Len()
		}
		if l.Misfits = l.Misfits || combinations == 0; !l.Every {
			combinations = min(combinations, 1)
		}
		for n := range combinations {
			for i := range l.cells {
				l.Keys.Append(l.cells[i].Row(n % l.cells[i].Len()).Value(0))
				n /= l.cells[i].Len()
			}
			l.Which, l.Origins = append(l.Which, len(l.Origins)), append(l.Origins, row)
		}
	}
	if !db.Dialect.doubts(l) {
		return nil
	}
	l.Which, err = db.sift(ctx, q, l, l.Which)
	l.Misfits = l.Misfits || len(l.Which) < len(l.Origins)
	return err
}

// doubts reports whether the server might refuse one of the keys: a label that
// an enum lacks, a malformed address, a character that the column's set lacks.
func (d *Dialect) doubts(l *Lookup) bool {
	if d == SQLite {
		return false
	}
	for i, c := range l.Columns {
		switch f := d.traitsOf(c).form; {
		case f != asText && f != asClock && f != asClockZone:
			continue
		case d == Postgres && !slices.Contains([]string{"TEXT", "VARCHAR", "BPCHAR", "UUID"}, c.Type):
			return true
		}
		for _, row := range l.Which {
			if text := l.Keys.Row(row).Value(i).Data; utf8.RuneCount(text) < len(text) {
				return true
			}
		}
	}
	return false
}

// sift returns those of the keys that the server takes.
func (db *DB) sift(ctx context.Context, q Querier, l *Lookup, which []int) ([]int, error) {
	m := l.Match()
	m.Which = which
	var err error
	var s Statement
	for _, s = range db.Dialect.Expand([]string{"SELECT 1 FROM (" + l.Query + "\n) AS q WHERE ", " LIMIT 0"}, m) {
		if err = db.try(ctx, q, s); err != nil {
			break
		}
	}
	if !refusesValue(err) {
		return which, err
	}
	if len(which) == 1 {
		// The key is to blame only if the query is sound without it.
		if db.Dialect == Postgres {
			s.Args = slices.Repeat([]any{"{}"}, len(s.Args))
		} else {
			s = Statement{SQL: withoutRows(l.Query)}
		}
		return nil, db.try(ctx, q, s)
	}
	left, err := db.sift(ctx, q, l, which[:len(which)/2])
	if err != nil {
		return nil, err
	}
	right, err := db.sift(ctx, q, l, which[len(which)/2:])
	return slices.Concat(left, right), err
}

// try runs a query whose failure must not end the transaction.
func (db *DB) try(ctx context.Context, q Querier, s Statement) error {
	if _, inTx := q.(*Tx); !inTx || db.Dialect != Postgres {
		_, err := resultColumns(ctx, q, s)
		return err
	}
	if _, err := q.ExecContext(ctx, "SAVEPOINT tablefeed_try"); err != nil {
		return err
	}
	_, refusal := resultColumns(ctx, q, s)
	if _, err := q.ExecContext(ctx, "ROLLBACK TO tablefeed_try; RELEASE tablefeed_try"); err != nil {
		return err
	}
	return refusal
}

func refusesValue(err error) bool {
	if e, ok := errors.AsType[*pq.Error](err); ok {
		// Bad data, a domain's CHECK, and what extensions such as ltree raise.
		return strings.HasPrefix(string(e.Code), "22") || e.Code == "23514" || e.Code == "42601"
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{1267, 1270, 1271, 1366, 3854, 3988}, e.Number) // character sets
}

// spellings finds how SQLite stores the instants among the values. Documents show
// them in UTC, and the text in the column may have any offset.
func (db *DB) spellings(ctx context.Context, q Querier, l *Lookup, values *document.Rows) (map[string][]string, error) {
	var found map[string][]string
	for i, c := range l.Columns {
		if db.Dialect != SQLite || sqliteTraits(c.Type).form != asDateTime {
			continue
		}
		wanted, days := map[string]bool{}, map[time.Time]bool{}
		for row := range values.Len() {
			text := string(values.Row(row).Value(i).Data)
			if t, ok := parseMoment(text); ok && strings.HasSuffix(text, "Z") {
				wanted[text], days[t.Truncate(24*time.Hour)] = true, true
			}
		}
		if found == nil {
			found = map[string][]string{}
		}
		query := fmt.Sprintf("SELECT DISTINCT +%s FROM (%s\n) WHERE %[1]s >= ? AND %[1]s < ?", SQLite.Quote(c.Name), l.Query)
		for day := range days {
			var stored string
			err := each(ctx, q, Statement{query, []any{day.AddDate(0, 0, -1).Format(time.DateOnly), day.AddDate(0, 0, 2).Format(time.DateOnly)}}, func() {
				_, shown := appendSQLite(nil, traits{form: asDateTime}, stored)
				if text := string(shown); wanted[text] && text != stored && !slices.Contains(found[text], stored) {
					found[text] = append(found[text], stored)
				}
			}, &stored)
			if err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}
