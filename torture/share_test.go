package torture

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

const (
	sharedGroups = 7
	// sharedEvents in each group outlast the test while the hook is slow. They
	// are changes to sharedDocuments, in turn.
	sharedEvents, sharedDocuments = 900, 3
	// takeoverLimit is the promise of the documentation.
	takeoverLimit = 5 * time.Second
)

// A fleet is instances of one configuration, and the webhook that they deliver to.
type fleet struct {
	*testing.T
	dir string
	db  *testserver.Database
	log journal

	mu      sync.Mutex
	hurried bool
	writers map[string]string           // by group: the instance that sent last
	moves   int                         // of a group to another instance
	events  [sharedGroups]map[int][]int // by document, as they came
}

func newFleet(t *testing.T, route string) *fleet {
	f := &fleet{T: t, dir: t.TempDir(), writers: make(map[string]string)}
	f.db = testserver.New(t, strings.Replace(route, "pgbouncer", "postgres", 1))
	url := f.db.URL
	if route == "pgbouncer" {
		url = testserver.PgBouncer(t, f.db)
	}
	hook := httptest.NewServer(f)
	t.Cleanup(hook.Close)
	rows := make([]string, sharedEvents)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, 'event-%[1]d')", i, i%sharedDocuments)
	}
	var list, sections string
	for g := range sharedGroups {
		f.events[g] = make(map[int][]int)
		f.db.Exec(t, fmt.Sprintf("CREATE TABLE e%d (seq integer PRIMARY KEY, id integer, content text)", g),
			fmt.Sprintf("INSERT INTO e%d VALUES %s", g, strings.Join(rows, ",")))
		list += fmt.Sprintf("%d=T%[1]d\n", g)
		sections += fmt.Sprintf(`[T%d]
SQL=SELECT seq, id, content FROM e%[1]d ORDER BY seq
DeleteEventSql=DELETE FROM e%[1]d WHERE @Clause
Group=G%[1]d
Sink=Hook%[1]d
[Hook%[1]d]
Type=webhook
URL=%s/%[1]d?${PROCESS}
`, g, hook.URL)
	}
	check(t, os.WriteFile(filepath.Join(f.dir, "connector.ini"), fmt.Appendf(nil,
		"[Connector]\nStateConnectionString=%s\n[FetchTasks]\n%sConnectionString=%[1]s\nEventTableType=add\nPrimaryKeys=seq\nReferenceColumns=id\nBatchSize=20\n%[3]s",
		url, list, sections), 0o600))
	return f
}

var eventNumber = regexp.MustCompile(`event-(\d+)`)

func (f *fleet) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	group, _ := strconv.Atoi(r.URL.Path[1:])
	if err != nil {
		return // its sender was killed
	}
	f.mu.Lock()
	for _, match := range eventNumber.FindAllSubmatch(body, -1) {
		n, _ := strconv.Atoi(string(match[1]))
		f.events[group][n%sharedDocuments] = append(f.events[group][n%sharedDocuments], n)
	}
	if f.writers[r.URL.Path] != r.URL.RawQuery {
		f.writers[r.URL.Path] = r.URL.RawQuery
		f.moves++
	}
	hurried := f.hurried
	f.mu.Unlock()
	if !hurried {
		pause(r.Context(), 600*time.Millisecond)
	}
}

func (f *fleet) start(name string) (kill func()) {
	cmd := exec.CommandContext(f.Context(), program, "run")
	cmd.Dir, cmd.Stderr, cmd.Env = f.dir, &f.log, append(os.Environ(), "PROCESS="+name)
	check(f, cmd.Start())
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	f.Cleanup(kill)
	return kill
}

func (f *fleet) await(what string, holds func() bool) {
	f.Helper()
	for limit, tick := time.After(patience/4), time.Tick(20*time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-limit:
			f.Fatalf("waited in vain for %s; the spread is %v\n%s", what, f.spread(), f.log.bytes())
		}
	}
}

// spread counts the groups of each instance.
func (f *fleet) spread() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := make(map[string]int)
	for _, instance := range f.writers {
		counts[instance]++
	}
	return counts
}

// awaitSpread returns how often groups have moved since the last call.
func (f *fleet) awaitSpread(instances []string, counts ...int) (moves int) {
	f.Helper()
	f.await(fmt.Sprint(counts, " on ", instances), func() bool {
		spread := f.spread()
		return slices.Equal(slices.Sorted(maps.Keys(spread)), instances) && slices.Equal(slices.Sorted(maps.Values(spread)), counts)
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	moves, f.moves = f.moves, 0
	return moves
}

// finish drains the tables. A document's events may be repeated, but none skipped.
func (f *fleet) finish() {
	f.mu.Lock()
	f.hurried = true
	f.mu.Unlock()
	for g := range sharedGroups {
		f.await("an empty table", func() bool {
			var left int
			check(f, f.db.DB.QueryRowContext(f.Context(), fmt.Sprint("SELECT count(*) FROM e", g)).Scan(&left))
			return left == 0
		})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for g, documents := range f.events {
		for id := range sharedDocuments {
			next := id
			for _, n := range documents[id] {
				if n > next {
					f.Fatalf("group %d: event %d came where %d was next", g, n, next)
				}
				next = n + sharedDocuments
			}
			if next < sharedEvents {
				f.Errorf("group %d: document %d does not end with its last event, but before %d", g, id, next)
			}
		}
	}
}

func TestInstancesShareTheGroupsOut(t *testing.T) {
	install(t)
	var routes sync.WaitGroup
	defer routes.Wait()
	for _, route := range []string{"postgres", "pgbouncer", "mariadb"} {
		// They mostly wait, so they all run at once, whatever the number of cores.
		routes.Go(func() {
			t.Run(route, func(t *testing.T) {
				f := newFleet(t, route)
				kill := f.start("a")
				f.awaitSpread([]string{"a"}, 7)
				f.start("b")
				f.start("c")
				f.awaitSpread([]string{"a", "b", "c"}, 2, 2, 3) // in the middle of a's drains

				kill()
				killed := time.Now()
				f.awaitSpread([]string{"b", "c"}, 3, 4)
				if took := time.Since(killed); took > takeoverLimit {
					t.Errorf("the takeover took %s", took)
				}

				f.start("d")
				moves := f.awaitSpread([]string{"b", "c", "d"}, 2, 2, 3)
				f.finish()
				if moves += f.awaitSpread([]string{"b", "c", "d"}, 2, 2, 3); moves > 3 {
					t.Errorf("%d groups moved to give an instance at most 3\n%s", moves, f.log.bytes())
				}
			})
		})
	}
}
