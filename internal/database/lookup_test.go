package database

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// misfits are values that most types cannot hold.
var misfits = []string{"ghost", "1180591620717411303424", "1e999", "a0eebc99-9c0b", "2025-02-30", "-9999-01-01", "99:99", "gh\x00st", "\xff\xfe", "😈"}

// findValues looks up each value of the column k as a document shows it, and as
// its text. Rows n and n+1 of the table have the same value.
func findValues(t *testing.T, db *DB, table string) {
	t.Helper()
	tx := must(db.BeginRead(t.Context()))(t)
	defer func() { _ = tx.Rollback() }()
	chunk, columns := readAll(t, db, tx, "SELECT k FROM "+table+" ORDER BY n", "k")
	if !db.Dialect.CanBeKey(columns[0]) {
		return
	}
	l := &Lookup{Query: "SELECT n, k FROM " + table, Columns: columns, Every: true}
	find := func(values ...document.Value) (found, joined []int) {
		rows := &document.Rows{Columns: []string{"k"}}
		for _, v := range values {
			rows.Append(v)
		}
		must(0, db.Convert(t.Context(), tx, l, rows))(t)
		for _, s := range db.Dialect.Expand([]string{"SELECT n FROM " + table + " WHERE ", ""}, l.Match()) {
			found = append(found, integers(t, tx, s.SQL, s.Args...)...)
		}
		for _, s := range db.Dialect.Join("n", l) {
			joined = append(joined, integers(t, tx, s.SQL, s.Args...)...)
		}
		return found, joined
	}
	var crowd []document.Value
	for _, text := range misfits {
		crowd = append(crowd, document.TextValue(text))
	}
	var all []int
	for n := 2; n < chunk.Rows.Len(); n += 2 {
		v := chunk.Rows.Row(n).Value(0)
		if v.Kind == document.Null {
			continue
		}
		crowd, all = append(crowd, document.TextValue(v.String())), append(all, n)
		if found, joined := find(v); !slices.Contains(found, n) || !slices.Contains(joined, n) {
			t.Errorf("%s of row %d finds %v and joins %v", v, n, found, joined)
		}
	}
	found, joined := find(crowd...)
	if slices.ContainsFunc(all, func(n int) bool { return !slices.Contains(found, n) || !slices.Contains(joined, n) }) {
		t.Errorf("among misfits, the texts of rows %v find %v and join %v", all, found, joined)
	}
	if found, _ := find(crowd[0]); len(found) > 0 {
		t.Errorf("%s finds %v", crowd[0], found)
	}
	pageThrough(t, db, tx, table, columns, chunk.Rows.Len())
}

// pageThrough reads a table in spans of one key, which must give each row once.
func pageThrough(t *testing.T, db *DB, tx *Tx, table string, columns []Column, rows int) {
	t.Helper()
	first := func(s Statement) (key document.Row) {
		s.SQL = fmt.Sprintf("SELECT k FROM %s WHERE %s LIMIT 1", table, s.SQL)
		cursor := must(db.Select(t.Context(), tx, s, Selection{Columns: columns, Keys: []string{"k"}}))(t)
		defer func() { _ = cursor.Close() }()
		var chunk Chunk
		if must(cursor.Read(&chunk, 0, 0))(t); chunk.Keys.Len() > 0 {
			key = chunk.Keys.Row(0)
		}
		return key
	}
	var seen []int
	span := Span{Columns: columns}
	for range 3 * rows {
		if span.Through = first(db.Dialect.Within(span)); span.Through.Rows != nil {
			s := db.Dialect.Within(span)
			seen = append(seen, integers(t, tx, "SELECT n FROM "+table+" WHERE "+s.SQL, s.Args...)...)
			span = Span{Columns: columns, Group: span.Through, After: span.Through}
		} else if span = (Span{Columns: columns, Group: first(db.Dialect.NextGroup(span))}); span.Group.Rows == nil {
			break
		}
	}
	if slices.Sort(seen); !slices.Equal(seen, sequence(rows)) {
		t.Errorf("the pages hold the rows %v of %d", seen, rows)
	}
}

func TestTextFindsEveryStorageClass(t *testing.T) {
	app := testserver.SQLite(t)
	app.Exec(t, "CREATE TABLE t (n, k)", "INSERT INTO t VALUES (0, 42), (1, '42'), (2, 42.0), (3, '042'), (4, x'3432')")
	db := open(t, app.URL, Options{})
	for _, kind := range []document.Kind{document.Text, document.Integer} {
		l, values := &Lookup{Query: "SELECT * FROM t", Columns: []Column{{Name: "k"}}, Every: true}, &document.Rows{Columns: []string{"k"}}
		values.Append(document.Value{Kind: kind, Data: []byte("42")})
		must(0, db.Convert(t.Context(), db, l, values))(t)
		s := SQLite.Expand([]string{"SELECT n FROM t WHERE ", " ORDER BY n"}, l.Match())[0]
		if got := integers(t, db, s.SQL, s.Args...); !slices.Equal(got, sequence(3)) {
			t.Errorf("the %s 42 finds %v", kind, got)
		}
	}
}
