package documents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// resumed reads each page with a Scan of its own.
func (r rig) resumed(reader *Reader, pageSize int) (lines []string) {
	var after *document.Rows
	for done, pages := false, 0; !done; pages++ {
		if pages > 100 {
			r.Fatalf("the scan does not end: %q", lines)
		}
		scan := reader.Scan(r.Context(), after, ScanOptions{PageSize: pageSize, Stop: func() bool { return true }})
		lines = append(lines, r.drain(scan)...)
		after, done = scan.Position()
		scan.Close()
	}
	return lines
}

func TestScanSkipsNoRow(t *testing.T) {
	eachDatabase(t, func(r rig) {
		label := "varchar(1)"
		switch r.db.Dialect {
		case database.MySQL:
			label = "enum('z', 'm', 'b')"
		case database.Postgres:
			r.exec("CREATE TYPE label AS ENUM ('z', 'm', 'b')")
			label = "label"
		}
		var rows, want []string
		for _, a := range []string{"'a'", "'A'", "'b'", "NULL"} {
			for _, b := range []string{"'z'", "'m'", "'b'", "NULL"} {
				for _, c := range []string{"1", "2", "NULL"} {
					rows = append(rows, fmt.Sprintf("(%s, %s, %s)", a, b, c))
					plain := strings.NewReplacer("'", "", "NULL", "%null").Replace(a + "/" + b + "/" + c)
					want = append(want, "+"+plain+strings.NewReplacer("'", "", "NULL", "null").Replace(fmt.Sprintf(" {a:%s,b:%s,c:%s}", a, b, c)))
				}
			}
		}
		r.exec("CREATE TABLE p (a "+r.caseless()+", b "+label+", c int)", "CREATE INDEX k ON p (a, b, c)", "INSERT INTO p VALUES "+strings.Join(append(rows, rows[0]), ", "))
		want[0] = "!a/z/1 DocumentSQL gives several rows"
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "a,b,c"))
		for _, size := range []int{1, 4, 100} {
			r.want(r.scan(reader, size), want...)
			r.want(r.resumed(reader, size), want...)
		}

		// A condition on the index's last column makes MariaDB lose a range.
		reader = r.reader(newTask(), syncing("SELECT * FROM p WHERE b = 'm' AND c IS NOT NULL", "a,c"))
		whole := r.scan(reader, 100)
		if r.want(r.scan(reader, 1), whole...); len(whole) != 8 {
			r.Errorf("got %q, want 8 documents", whole)
		}
		r.want(r.drain(reader.Keys(texts("a,c", "a", "1", "a", "2", "A", "1", "A", "2", "b", "1", "b", "2", "NULL", "1", "NULL", "2"))), whole...)
	})
}

func TestPositionIsOfSettledBatches(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int)")
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "id"))
		r.want(r.resumed(reader, 2))

		r.exec("INSERT INTO p VALUES (NULL), (NULL), " + series(5, "#"))
		scan := reader.Scan(r.Context(), nil, ScanOptions{PageSize: 2})
		first := must(scan.Read(r.Context()))(r)
		must(scan.Read(r.Context()))(r)
		if after, _ := scan.Position(); after != nil {
			r.Error("the position moved before a batch was settled")
		}
		must(0, first.Settle(r.Context()))(r)
		scan.Close()
		after, done := scan.Position()
		if done {
			r.Error("the scan is done after its first page")
		}
		r.exec("DELETE FROM p WHERE id = 4")
		scan = reader.Scan(r.Context(), after, ScanOptions{})
		defer scan.Close()
		r.want(r.drain(scan), "+3 {id:3}", "+5 {id:5}", `! column "id" is NULL,`, `! column "id" is NULL,`)
	})
}

type countingSink struct{ changes atomic.Int64 }

func (s *countingSink) Apply(_ context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	s.changes.Add(int64(len(changes)))
	return nil, nil
}

func (*countingSink) Record(context.Context, []fetchtask.Event) error { return nil }

// Under the race detector, this shows that no page is reused or read into while the loop has it.
func TestLoopOverlapsWithReading(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int PRIMARY KEY)", "INSERT INTO p VALUES "+series(200, "#"))
		settings := syncing("SELECT * FROM p", "id", sub("C", "SELECT * FROM p", "id", "id"))
		settings.BatchSize = 10
		reader, keys := r.reader(newTask(), settings), texts("id")
		for i := range 250 {
			keys.Append(document.TextValue(fmt.Sprint(i)))
		}
		sink := new(countingSink)
		loop := fetchtask.Loop{Routes: fetchtask.To(sink), DeadLetters: sink}
		for _, source := range []*Ahead{reader.Scan(r.Context(), nil, ScanOptions{}).Ahead, ReadAhead(r.Context(), reader.Keys(keys))} {
			must(0, loop.Run(r.Context(), source))(r)
			source.Close()
		}
		if n := sink.changes.Load(); n != 450 {
			r.Errorf("%d changes were sent, want 450", n)
		}
	})
}

// BenchmarkScan reads products with two child tables, without rendering them.
func BenchmarkScan(b *testing.B) {
	const products = 100_000
	app := testserver.Postgres(b)
	app.Exec(b, fmt.Sprintf("CREATE TABLE p AS SELECT n AS id, md5(n::text) AS name, repeat('word ', 60) AS body, n / 100.0 AS price FROM generate_series(1, %d) n", products),
		"CREATE TABLE tags AS SELECT id AS p, left(md5((id + n)::text), 8) AS tag FROM p, generate_series(1, 3) n ORDER BY 1",
		"CREATE TABLE stock AS SELECT id AS p, n AS store, id % 50 AS amount FROM p, generate_series(1, 2) n ORDER BY 1",
		"ALTER TABLE p ADD PRIMARY KEY (id)", "ALTER TABLE tags ADD PRIMARY KEY (p, tag)", "ALTER TABLE stock ADD PRIMARY KEY (p, store)", "VACUUM ANALYZE")
	reader := must(New(open(b, app.URL), newTask(), syncing("SELECT * FROM p", "id",
		sub("Tags", "SELECT * FROM tags ORDER BY tag", "p", "id"), sub("Stock", "SELECT * FROM stock ORDER BY store", "p", "id"))))(b)
	b.ReportAllocs()
	for ctx := context.Background(); b.Loop(); {
		scan := reader.Scan(ctx, nil, ScanOptions{})
		for batch, err := scan.Read(ctx); !errors.Is(err, io.EOF); batch, err = scan.Read(ctx) {
			must(0, must(batch, err)(b).Settle(ctx))(b)
		}
		scan.Close()
	}
	b.ReportMetric(float64(products*b.N)/b.Elapsed().Seconds(), "documents/s")
}
