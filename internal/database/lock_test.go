package database

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// eachRoute runs test with the address of a new database of each kind.
func eachRoute(t *testing.T, routes []string, test func(t *testing.T, route, address string)) {
	t.Parallel()
	together(t, routes, func(t *testing.T, route string) {
		if route == "pgbouncer" {
			test(t, route, testserver.PgBouncer(t, testserver.Postgres(t)))
		} else {
			test(t, route, testserver.New(t, route).URL)
		}
	})
}

var routes = []string{"postgres", "pgbouncer", "mariadb", "mysql", "sqlite"}

func wantLocked(t *testing.T, db *DB, name string) {
	t.Helper()
	if _, err := db.TryLock(t.Context(), name); !errors.Is(err, ErrLocked) {
		t.Fatalf("got %v, want ErrLocked", err)
	}
}

func takeOver(t *testing.T, db *DB) {
	t.Helper()
	eventually(t, "the lock is free", func() bool {
		lock, err := db.TryLock(t.Context(), "group")
		if err == nil {
			lock.Release()
		}
		return err == nil
	})
}

func TestLock(t *testing.T) {
	eachRoute(t, routes, func(t *testing.T, route, address string) {
		db, rival := open(t, address, Options{}), open(t, address, Options{})
		name := string(slices.Repeat([]byte("it's/long "), 30))
		ctx, cancel := context.WithCancel(t.Context())
		lock := must(db.TryLock(ctx, name))(t)
		cancel()
		_ = lock.Check(ctx) // neither cancellation may cost the lock

		for range 5 { // a pooler hands out another connection each time
			wantLocked(t, rival, name)
			wantLocked(t, db, name)
		}
		must(rival.TryLock(t.Context(), name+"2"))(t).Release()
		if route != "pgbouncer" {
			must(open(t, testserver.New(t, route).URL, Options{}).TryLock(t.Context(), name))(t).Release()
		}
		var checks errgroup.Group
		for range 8 {
			checks.Go(func() error { return lock.Check(t.Context()) })
		}
		if err := checks.Wait(); err != nil {
			t.Error(err)
		}

		lock.Release()
		lock.Release()
		wantFault(t, "Check after Release", lock.Check(t.Context()), Outage)
		must(rival.TryLock(t.Context(), name))(t).Release()
	})
}

// One holder vanishes behind a silent network. Another, who was there first and
// does nothing, outlasts it.
func TestLockOfAVanishedHolder(t *testing.T) {
	eachRoute(t, routes[:4], func(t *testing.T, _, address string) {
		rival := open(t, address, Options{})
		idle := must(rival.TryLock(t.Context(), "idle"))(t)
		defer idle.Release()

		proxy := testserver.NewProxy(t, address)
		lock := must(open(t, proxy.URL, Options{Timeout: time.Hour}).TryLock(t.Context(), "group"))(t)
		defer lock.Release()
		proxy.Silence()
		wantFault(t, "Check in silence", lock.Check(t.Context()), Outage)
		wantLocked(t, rival, "group") // the holder finds out first
		takeOver(t, rival)
		if err := idle.Check(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

const holderVariable = "TABLEFEED_TEST_HOLD_LOCK"

// holdLock is the whole life of the process that TestLockOfAKilledHolder starts.
func holdLock(address string) error {
	target, err := Parse(address, "")
	if err != nil {
		return err
	}
	db, err := Open(target, Options{})
	if err != nil {
		return err
	}
	lock, err := db.TryLock(context.Background(), "group")
	if err != nil {
		return err
	}
	defer lock.Release()
	fmt.Println("held")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func TestLockOfAKilledHolder(t *testing.T) {
	eachRoute(t, routes, func(t *testing.T, _, address string) {
		holder := exec.CommandContext(t.Context(), must(os.Executable())(t))
		holder.Env = append(os.Environ(), holderVariable+"="+address)
		must(holder.StdinPipe())(t)
		out := bufio.NewReader(must(holder.StdoutPipe())(t))
		if err := holder.Start(); err != nil {
			t.Fatal(err)
		}
		if line, err := out.ReadString('\n'); line != "held\n" {
			t.Fatal(line, err)
		}
		db := open(t, address, Options{})
		wantLocked(t, db, "group")
		_, _ = holder.Process.Kill(), holder.Wait()
		takeOver(t, db)
	})
}

func TestLockDoesNotHoldBackVacuum(t *testing.T) {
	t.Parallel()
	app := testserver.Postgres(t)
	lock := must(open(t, app.URL, Options{}).TryLock(t.Context(), "group"))(t)
	defer lock.Release()
	eventually(t, "the holder is seen with no snapshot", func() bool {
		return len(integers(t, app.DB, `SELECT pid FROM pg_stat_activity WHERE datname = current_database()
			AND state = 'idle in transaction' AND backend_xmin IS NULL AND backend_xid IS NULL`)) == 1
	})
}

func TestLockFile(t *testing.T) {
	t.Parallel()
	app := testserver.SQLite(t)
	app.Exec(t, "CREATE TABLE e (id int)")
	link := filepath.Join(t.TempDir(), "link.db")
	if err := os.Symlink(app.Name, link); err != nil {
		t.Fatal(err)
	}
	lock := must(open(t, app.URL, Options{}).TryLock(t.Context(), "group"))(t)
	defer lock.Release()
	wantLocked(t, open(t, "sqlite:"+link, Options{}), "group")

	if err := os.Remove(must(filepath.Glob(app.Name + "*.lock"))(t)[0]); err != nil {
		t.Fatal(err)
	}
	wantFault(t, "Check without the file", lock.Check(t.Context()), Outage)
}

func TestSeveralNamesAreTakenTogetherOrNotAtAll(t *testing.T) {
	eachRoute(t, routes, func(t *testing.T, _, address string) {
		db := must(Open(must(Parse(address, ""))(t), Options{}))(t)
		defer db.Close()
		held := must(db.TryLock(t.Context(), "m", "z"))(t)
		defer held.Release()
		wantLocked(t, db, "z")
		if _, err := db.TryLock(t.Context(), "group", "m"); !errors.Is(err, ErrLocked) {
			t.Fatalf("got %v, want ErrLocked", err)
		}
		must(db.TryLock(t.Context(), "group"))(t).Release()
	})
}

func TestLocksShareAConnectionAndGoSingly(t *testing.T) {
	eachRoute(t, routes[:4], func(t *testing.T, _, address string) {
		db, rival := open(t, address, Options{}), open(t, address, Options{})
		locks := make([]*Lock, 50)
		var takers errgroup.Group
		for i := range locks {
			takers.Go(func() (err error) {
				locks[i], err = db.TryLock(t.Context(), fmt.Sprint(i), fmt.Sprint("events ", i))
				return err
			})
		}
		if err := takers.Wait(); err != nil {
			t.Fatal(err)
		}
		if n := db.Stats().OpenConnections; n != 1 {
			t.Errorf("%d connections, want 1", n)
		}
		locks[7].Release()
		wantFault(t, "Check after Release", locks[7].Check(t.Context()), Outage)
		if _, err := rival.TryLock(t.Context(), "7", "8"); !errors.Is(err, ErrLocked) {
			t.Fatalf("got %v, want ErrLocked", err)
		}
		other := must(rival.TryLock(t.Context(), "events 7"))(t)
		defer other.Release()
		if _, err := rival.TryLock(t.Context(), "7", "8"); !errors.Is(err, ErrLocked) {
			t.Fatalf("got %v, want ErrLocked", err)
		}
		got := must(locks[8].HeldElsewhere(t.Context(), []string{"7", "events 7", "8"}))(t)
		if want := []bool{false, true, false}; !slices.Equal(got, want) {
			t.Errorf("held elsewhere: %v, want %v", got, want)
		}
		for _, lock := range locks {
			lock.Release()
		}
		must(rival.TryLock(t.Context(), "0", "7", "events 49"))(t).Release()
	})
}

func TestNoLockStaysOnAPooledConnection(t *testing.T) {
	t.Parallel()
	app := testserver.Postgres(t)
	db := open(t, testserver.PgBouncer(t, app), Options{})
	for how, end := range map[string]func(*Lock){
		"a release": (*Lock).Release,
		"an error": func(l *Lock) {
			_ = l.session.keeper.do(t.Context(), func(tx *Tx) error { return ask(tx, "SELECT 1/0", new(int)) })
		},
	} {
		first, second := must(db.TryLock(t.Context(), "a"))(t), must(db.TryLock(t.Context(), "b"))(t)
		end(first)
		end(second)
		wantFault(t, "Check after "+how, second.Check(t.Context()), Outage)
		eventually(t, "no lock is left after "+how, func() bool {
			return len(integers(t, app.DB, `SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database
				WHERE locktype = 'advisory' AND datname = current_database()`)) == 0
		})
	}
}
