package database

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(holderVariable); address != "" {
		fmt.Println(holdLock(address))
		return
	}
	// Nothing may depend on the machine's zone, so it is neither UTC nor a server's.
	time.Local = time.FixedZone("elsewhere", -(3*3600 + 1800))
	// Many tests only wait for a time-out, so more can run than there are cores.
	_ = flag.Set("test.parallel", "6")
	testserver.Main(m)
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func open(t testing.TB, url string, o Options) *DB {
	t.Helper()
	db := must(Open(must(Parse(url, ""))(t), o))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// eachDatabase runs test on the four databases at once, as the application and as us.
func eachDatabase(t *testing.T, test func(t *testing.T, app *testserver.Database, db *DB)) {
	t.Parallel()
	testserver.EachDatabase(t, func(t *testing.T, app *testserver.Database) {
		t.Parallel()
		test(t, app, open(t, app.URL, Options{}))
	})
}

// eachServer leaves SQLite out.
func eachServer(t *testing.T, test func(t *testing.T, app *testserver.Database)) {
	t.Parallel()
	for _, server := range []string{"postgres", "mariadb", "mysql"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(t, testserver.New(t, server))
		})
	}
}

// together runs subtests that mostly wait, all at once, however few cores there are.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var group sync.WaitGroup
	for _, name := range names {
		group.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	group.Wait()
}

// readAll returns a query's rows in one chunk, and the columns of its keys.
func readAll(t testing.TB, db *DB, q Querier, query string, keys ...string) (*Chunk, []Column) {
	t.Helper()
	columns := must(db.Describe(t.Context(), q, query))(t)
	cursor := must(db.Select(t.Context(), q, Statement{SQL: query}, Selection{Columns: columns, Keys: keys, Hash: true}))(t)
	defer func() { _ = cursor.Close() }()
	var chunk Chunk
	if must(cursor.Read(&chunk, 0, 0))(t) {
		t.Fatal("more rows after a Read without limits")
	}
	var keyColumns []Column
	for _, key := range keys {
		keyColumns = append(keyColumns, columns[chunk.Rows.Column(key)])
	}
	return &chunk, keyColumns
}

func integers(t testing.TB, q Querier, query string, args ...any) []int {
	t.Helper()
	all := []int{}
	var n int
	if err := each(t.Context(), q, Statement{query, args}, func() { all = append(all, n) }, &n); err != nil {
		t.Fatal(err)
	}
	return all
}

func sequence(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// numbers is a query for the column n, from 0 to below 10^digits, on any database.
func numbers(digits int) string {
	query := "SELECT 0 AS n"
	for range digits {
		query = "SELECT a.n * 10 + b.n AS n FROM (" + query + ") a CROSS JOIN (SELECT 0 AS n UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3" +
			" UNION ALL SELECT 4 UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9) b"
	}
	return query
}

func wantFault(t testing.TB, what string, err error, want Fault) {
	t.Helper()
	if err == nil || Classify(err) != want {
		t.Errorf("%s: got %v (%v), want a fault of the kind %v", what, err, Classify(err), want)
	}
}

// eventually polls for something that a server does in its own time.
func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(20 * time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
