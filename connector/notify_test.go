package connector

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tablefeed/tablefeed/internal/schedule"
)

const listeners = "pg_stat_activity WHERE datname = current_database() AND query LIKE '%LISTEN \"%' AND pid <> pg_backend_pid()"

func TestANotificationMakesATaskRun(t *testing.T) {
	onEach(t, func(r *rig) {
		r.tables("a", "b")
		r.start("Schedule=@every 1h\n" + tableTask("a", "NotifyChannel=It's A") + tableTask("b", "Group=own", "NotifyChannel=b"))
		delivered := func(what string, n int, statements ...string) {
			r.Helper()
			r.exec(statements...)
			r.await(what, func() bool { return r.sink.changes() == n })
		}
		r.await("a listener", func() bool { return r.count(listeners) == 1 })
		for i, id := range []string{"1", "2", "3"} { // the first may be taken by the run after connecting
			delivered("a notified event", 2*i+2, "INSERT INTO a VALUES ("+id+", 'x'); NOTIFY \"It's A\"", "INSERT INTO b VALUES ("+id+", 'x'); NOTIFY b")
		}
		if n := r.count(listeners); n != 1 {
			r.Errorf("%d connections listen, want 1", n)
		}
		delivered("a run after reconnecting", 7, "INSERT INTO a VALUES (4, 'x')", "SELECT pg_terminate_backend(pid) FROM "+listeners)
		r.awaitLog("listening again")

		r.edit("NotifyChannel=b", "NotifyChannel=renamed")
		_, err := r.service.Reload(r.Context())
		r.must(err)
		for i, id := range []string{"4", "5", "6"} {
			delivered("an event on the new channel", 8+i, "INSERT INTO b VALUES ("+id+", 'x'); NOTIFY renamed")
		}

		r.must(r.service.Pause(r.Context(), "a", true))
		r.exec("INSERT INTO a VALUES (5, 'x'); NOTIFY \"It's A\"")
		for _, id := range []string{"7", "8"} {
			r.exec("INSERT INTO b VALUES (" + id + ", 'x'); NOTIFY renamed")
			r.await("the other task", func() bool { return r.count("b") == 0 })
		}
		if r.count("a WHERE id = 5") != 1 {
			r.Error("a paused task has run")
		}
		r.must(r.service.Pause(r.Context(), "a", false))
		delivered("the event that waited", 13)
	}, "postgres")
}

func TestAStormOfNudgesNeitherSpinsNorEndsABackOff(t *testing.T) {
	for name, c := range map[string]struct {
		err         error
		least, most int
	}{"healthy": {nil, 150, 201}, "failing": {errors.New("away"), 2, 15}} {
		synctest.Test(t, func(t *testing.T) {
			steps := 0
			f := &feed{writer: &writer{wake: make(chan struct{}, 1)}}
			f.job = job{log: slog.New(slog.DiscardHandler), schedules: []schedule.Schedule{schedule.Every(time.Hour)}, step: func(context.Context) (bool, error) {
				steps++
				return c.err == nil, c.err
			}}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			go func() {
				for ; ctx.Err() == nil; sleep(ctx, time.Millisecond) {
					f.nudge()
				}
			}()
			(&agenda{jobs: []*job{&f.job}, wake: f.writer.wake, stepped: func(context.Context) {}}).run(ctx, ctx)
			if steps < c.least || steps > c.most {
				t.Errorf("%s: %d steps in 10 s, want %d to %d", name, steps, c.least, c.most)
			}
		})
	}
}

func TestABadNotifyChannelIsRefused(t *testing.T) {
	for url, want := range map[string]string{"sqlite:shop.db": "only PostgreSQL", "postgres://127.0.0.1/shop": "at most 63 bytes"} {
		r := &rig{T: t, dir: t.TempDir()}
		r.write("connector.ini", "[FetchTasks]\n0=a\nConnectionString="+url+"\n"+tableTask("a", "NotifyChannel="+strings.Repeat("c", 64)))
		if _, err := Load(filepath.Join(r.dir, "connector.ini"), slog.Default()); !IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
