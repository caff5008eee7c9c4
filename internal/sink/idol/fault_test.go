package idol

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
)

func TestEveryActionIsPolledToItsEnd(t *testing.T) {
	f := start(t, idoltest.Options{Status: func(j idoltest.Job) int {
		return []int{idoltest.Queued, idoltest.Queued, idoltest.Paused, idoltest.Finished}[min(j.Polls, 3)]
	}})
	f.apply(add("1", `{"a":"1"}`), add("2", `{}`), update("1", `{"a":"2"}`), remove("2"))
	f.want(map[string]string{"1": `{"a":"2"}`})
}

func TestAFailedJobKeepsTheEvents(t *testing.T) {
	for _, action := range []string{addAction, replaceAction, deleteAction} {
		for _, code := range []int{idoltest.DiskFull, -11, -18, -99, 1} {
			var mended atomic.Bool
			f := start(t, idoltest.Options{Status: func(j idoltest.Job) int {
				if j.Action == action && !mended.Load() {
					return code
				}
				return idoltest.Finished
			}})
			changes := []document.Change{add("1", `{"a":"1"}`), add("2", `{}`), update("1", `{"a":"2"}`), remove("2")}
			f.fails(fmt.Sprintf(`status "%d"`, code), changes...)
			mended.Store(true)
			f.apply(changes...)
			f.want(map[string]string{"1": `{"a":"2"}`})
		}
	}
}

func TestABadReplyKeepsTheEvents(t *testing.T) {
	const status = "<autnresponse><response>SUCCESS</response><responsedata>%s</responsedata></autnresponse>"
	for want, c := range map[string]struct {
		to   string
		code int
		body string
	}{
		"gave no INDEXID":      {addAction, 200, "INDEXID=-1"},
		"HTTP 503":             {addAction, 503, "INDEXID=1"},
		"HTTP 403":             {"IndexerGetStatus", 403, ""},
		"is not an ACI port":   {"IndexerGetStatus", 200, "<html/>"},
		"Not allowed":          {"IndexerGetStatus", 200, "<autnresponse><response>ERROR</response><responsedata><error><errorstring>Not allowed</errorstring></error></responsedata></autnresponse>"},
		"knows no index job 1": {"IndexerGetStatus", 200, fmt.Sprintf(status, "<item><id>7</id><status>-1</status></item>")},
		`status ""`:            {"IndexerGetStatus", 200, fmt.Sprintf(status, "<item><id>1</id></item>")},
		"took 1 of 2":          {"IndexerGetStatus", 200, fmt.Sprintf(status, "<item><id>1</id><status>-1</status><documents_processed>1</documents_processed></item>")},
		"Plätze":               {"IndexerGetStatus", 200, "<?xml version='1.0' encoding='ISO-8859-1'?>" + fmt.Sprintf(status, "<item><id>1</id><status>-2</status><description>Pl\xe4tze</description></item>")},
	} {
		var done atomic.Bool
		f := start(t, idoltest.Options{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.Contains(r.RequestURI, c.to) || done.Swap(true) {
				return false
			}
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
			return true
		}})
		f.fails(want, add("1", `{"v":"1"}`), add("2", `{}`))
		f.apply(add("1", `{"v":"2"}`), add("2", `{}`))
		f.want(map[string]string{"1": `{"v":"2"}`, "2": `{}`})
	}
}

func TestNothingIsQueuedBehindAnAbandonedJob(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var resumed atomic.Bool
	f := start(t, idoltest.Options{Status: func(idoltest.Job) int {
		if cancel(); resumed.Load() {
			return idoltest.Finished
		}
		return idoltest.Paused
	}})
	if _, err := f.sink.Apply(ctx, []document.Change{add("1", `{"v":"1"}`)}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	f.sink.patience = time.Millisecond
	for range 3 {
		f.fails("job 1 is not finished", add("1", `{"v":"2"}`))
	}
	if n := f.count(addAction); n != 1 {
		t.Fatalf("%d jobs were queued", n)
	}
	resumed.Store(true)
	f.apply(add("1", `{"v":"2"}`))
	f.want(map[string]string{"1": `{"v":"2"}`})
}

func TestJobsSlowerThanJobTimeoutGetThrough(t *testing.T) {
	f := start(t, idoltest.Options{Status: func(j idoltest.Job) int {
		if j.Polls < 6 { // the pauses between these polls make 13 ms
			return idoltest.Queued
		}
		return idoltest.Finished
	}})
	f.open(Config{URL: f.config.URL, Database: "News", JobTimeout: time.Millisecond})
	change := update("1", `{"a":"1"}`)
	f.fails("raise JobTimeout", change)
	for range 100 {
		if _, err := f.sink.Apply(t.Context(), []document.Change{change}); err == nil {
			f.want(map[string]string{"1": `{"a":"1"}`})
			return
		}
	}
	t.Fatal("the change was never confirmed")
}

func TestWrongSettingsAreFoundAndKeepTheEvents(t *testing.T) {
	f, other, closed := start(t, idoltest.Options{}), start(t, idoltest.Options{}), start(t, idoltest.Options{})
	if err := Check(t.Context(), Config{URL: f.config.URL, Database: "news"}); err != nil {
		t.Fatal(err)
	}
	closed.Close()
	for want, c := range map[string]struct{ url, aci, database string }{
		"URL: " + closed.URL + " did not answer":       {closed.URL, f.ACIURL, "News"},
		"ACIURL: " + closed.ACIURL + " did not answer": {f.URL, closed.ACIURL, "News"},
		"URL must be":       {f.ACIURL, f.URL, "News"},
		"different servers": {f.URL, other.ACIURL, "News"},
		`no database "Nwes" (found ["News" "Other"])`: {f.URL, "", "Nwes"},
	} {
		f.open(Config{URL: config.Secret(c.url), ACIURL: config.Secret(c.aci), Database: c.database})
		if err := Check(t.Context(), f.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check gave %v, want %q", err, want)
		}
		f.fails(want, remove("1"))
	}
}

func TestCredentialsReachBothPortsAndNoError(t *testing.T) {
	f := start(t, idoltest.Options{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		if password != "right" {
			http.Error(w, "not "+password, http.StatusUnauthorized)
		}
		return password != "right"
	}})
	with := func(password string) Config {
		return Config{URL: config.Secret(strings.Replace(f.URL, "//", "//feed:"+password+"@", 1)), Database: "News"}
	}
	if err := Check(t.Context(), with("right")); err != nil {
		t.Error(err)
	}
	if err := Check(t.Context(), with("hunter2")); err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("Check gave %v", err)
	}
	if got := with("right").Identity(); got != "idol "+f.URL+"/news" {
		t.Errorf("Identity is %q", got)
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		key string
		Config
	}{
		{"URL", Config{URL: "idol:9101"}},
		{"ACIURL", Config{URL: "https://idol"}},
		{"ACIURL", Config{URL: "http://idol:9101", ACIURL: "http://IDOL:9101/"}},
		{"Database", Config{Database: "News+Archive"}},
		{"JobTimeout", Config{JobTimeout: -1}},
	} {
		if problems := c.Validate(); len(problems) != 1 || problems[0].Key != c.key {
			t.Errorf("%+v: got %v, want a problem with %s", c.Config, problems, c.key)
		}
	}
	if aci, err := (Config{URL: "https://[::1]:9101/idol/"}).aciPort(); err != nil || aci.base != "https://[::1]:9100/idol" {
		t.Errorf("the ACI port is %q, with error %v", aci.base, err)
	}
}
