package webhook

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func wantOutage(t *testing.T, s *Sink, changes []document.Change, text string) {
	t.Helper()
	if refusals, err := s.Apply(t.Context(), changes); err == nil || !strings.Contains(err.Error(), text) || len(refusals) > 0 {
		t.Fatalf("error %v, refusals %v; want only an error with %q", err, refusals, text)
	}
}

func wantRefused(t *testing.T, s *Sink, changes []document.Change, n int) {
	t.Helper()
	if refusals, err := s.Apply(t.Context(), changes); err != nil || len(refusals) != n {
		t.Fatalf("error %v, refusals %v; want %d refusals", err, refusals, n)
	}
}

func TestOutagesKeepEveryEvent(t *testing.T) {
	elsewhere := listen(t, nil)
	for _, status := range []int{207, 301, 302, 303, 307, 308, 401, 403, 404, 405, 408, 409, 410, 415, 429, 500, 503} {
		e := listen(t, func(w http.ResponseWriter, _ call) int {
			w.Header().Set("Location", string(elsewhere.url))
			return status
		})
		wantOutage(t, open(t, Config{URL: e.url, TrustRefusals: true}), events("a", "b"), http.StatusText(status))
	}
	if calls, _ := elsewhere.seen(); len(calls) > 0 {
		t.Error("a redirect was followed")
	}
}

// Whatever is bad, too large or over the rate, the rest arrives once and in order.
func TestEveryGoodEventArrivesInOrder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		references := append(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "bad", "huge"}), 0, 30).Draw(r, "references"), "a")
		changes, allowance := events(references...), rapid.IntRange(1, 8).Draw(r, "requests between two 429s")
		var want []document.Change
		var wantRefusals, gotRefusals []int
		for i, reference := range references {
			if reference == "huge" {
				changes[i].Fields = []byte(`{"a":"` + strings.Repeat("x", 2000) + `"}`)
			}
			if len(reference) == 1 {
				want = append(want, changes[i])
			} else {
				wantRefusals = append(wantRefusals, i)
			}
		}
		requests := 0
		e := listen(t, func(w http.ResponseWriter, c call) int {
			if requests++; requests%(allowance+1) == 0 {
				return http.StatusTooManyRequests
			} else if len(c.body) > 1000 {
				return http.StatusRequestEntityTooLarge
			}
			return picky(w, c)
		})
		s := open(t, Config{URL: e.url, MaxEvents: rapid.IntRange(1, 40).Draw(r, "MaxEvents")})
		defer s.receiver.client.Close()
		var refusals []fetchtask.Refusal
		err := errPaused
		for attempt := 0; err != nil; attempt++ {
			if attempt == 300 {
				r.Fatalf("no end: %v", err)
			}
			refusals, err = s.Apply(t.Context(), changes)
		}
		for _, refusal := range refusals {
			gotRefusals = append(gotRefusals, refusal.Index)
		}
		_, got := e.seen()
		if !slices.Equal(wantRefusals, gotRefusals) || !slices.EqualFunc(want, got, func(a, b document.Change) bool { return string(a.Fields) == string(b.Fields) }) {
			r.Fatalf("refused %v, want %v; got %d events, want %d", gotRefusals, wantRefusals, len(got), len(want))
		}
	})
}

func TestChangedEventsAreNotSkippedOnRetry(t *testing.T) {
	requests := 0
	e := listen(t, func(http.ResponseWriter, call) int {
		if requests++; requests == 2 {
			return http.StatusBadGateway
		}
		return http.StatusOK
	})
	s, changes := open(t, Config{URL: e.url, Mode: "single"}), events("a", "b")
	wantOutage(t, s, changes, "502")
	changes[0].Fields = []byte(`{"n":"new"}`)
	sinktest.Apply(t, s, changes...)
	_, accepted := e.seen()
	if diff := cmp.Diff(sinktest.Replay(map[string]string{}, changes...), sinktest.Replay(map[string]string{}, accepted...)); diff != "" {
		t.Error(diff)
	}
}

func TestRefusalsJustBeforeAnOutageAreTakenBack(t *testing.T) {
	statuses := []int{400, 400, 503, 200, 200, 200}
	e := listen(t, func(http.ResponseWriter, call) (status int) {
		status, statuses = statuses[0], statuses[1:]
		return status
	})
	s, changes := open(t, Config{URL: e.url, Mode: "single"}), events("a", "b", "c")
	wantOutage(t, s, changes, "503")
	sinktest.Apply(t, s, changes...)
}

func TestSuccessBeforeAnOutageVouchesForFewRefusals(t *testing.T) {
	statuses := append([]int{200, 503}, slices.Repeat([]int{400}, 20)...)
	e := listen(t, func(http.ResponseWriter, call) (status int) {
		status, statuses = statuses[0], statuses[1:]
		return status
	})
	s, changes := open(t, Config{URL: e.url, Mode: "single"}), events(slices.Repeat([]string{"a"}, 21)...)
	wantOutage(t, s, changes, "503")
	wantOutage(t, s, changes, "TrustRefusals")
}

func TestReceiverThatRejectsEverything(t *testing.T) {
	for _, mode := range []string{"batch", "single"} {
		var status atomic.Int32
		e := listen(t, func(http.ResponseWriter, call) int { return int(status.Load()) })
		s, changes := open(t, Config{URL: e.url, Mode: mode}), events("a", "b", "c")
		status.Store(http.StatusBadRequest)
		wantOutage(t, s, changes, "TrustRefusals")
		status.Store(http.StatusOK)
		sinktest.Apply(t, s, changes...)

		// One success vouches for a few refusals, and not for a whole table.
		status.Store(http.StatusBadRequest)
		for range creditOfSuccess {
			wantRefused(t, s, changes[:1], 1)
		}
		wantOutage(t, s, changes[:1], "TrustRefusals")
		wantRefused(t, open(t, Config{URL: e.url, Mode: mode, TrustRefusals: true}), changes, 3)
	}
}

func TestEmptyBatchVouchesForRefusals(t *testing.T) {
	wantRefused(t, open(t, Config{URL: listen(t, picky).url}), events(slices.Repeat([]string{"bad"}, 50)...), 50)
}

func TestRepeatedSecretsAreMasked(t *testing.T) {
	e := listen(t, always(http.StatusBadRequest))
	c := Config{URL: e.url + "/hush1?k=hush2", Username: "u", Password: "hush3", Headers: []config.Secret{"X-Key: Key hush4"}}
	_, err := open(t, c).Apply(t.Context(), events("a"))
	if err == nil {
		t.Fatal("no error")
	}
	if text := err.Error() + c.Identity(); !strings.Contains(text, "no good") || strings.Contains(text, "hush") || strings.Contains(text, "dTpodXNoMw") {
		t.Error(text)
	}
}

func TestRetryAfterHoldsAcrossCalls(t *testing.T) {
	e := listen(t, func(w http.ResponseWriter, _ call) int {
		w.Header().Set("Retry-After", "120")
		return http.StatusServiceUnavailable
	})
	s := open(t, Config{URL: e.url})
	wantOutage(t, s, events("a"), "503")
	wantOutage(t, s, events("b"), "paused")
	if calls, _ := e.seen(); len(calls) != 1 {
		t.Errorf("%d requests, want 1", len(calls))
	}
}

func TestPause(t *testing.T) {
	const now = "Sat, 01 Jan 2000 00:00:00 GMT" // as in a synctest bubble
	for _, c := range []struct {
		value, date string
		want        time.Duration
	}{
		{"1", "", time.Second},
		{"90", now, 90 * time.Second},
		{"99999999999999999999999", "", longestPause},
		{"Sat, 01 Jan 2000 00:00:30 GMT", "", 30 * time.Second},
		{"Sat, 01 Jan 2000 05:00:30 GMT", "Sat, 01 Jan 2000 05:00:00 GMT", 30 * time.Second},
		{"Fri, 31 Dec 1999 00:00:00 GMT", now, 0},
		{"-5", "", 0},
		{"soon", "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p pause
			start := time.Now()
			p.extend(retryAfter(http.Header{"Retry-After": {c.value}, "Date": {c.date}}), context.DeadlineExceeded)
			for errors.Is(p.wait(t.Context()), errPaused) {
				time.Sleep(time.Second)
			}
			if got := time.Since(start); got != c.want {
				t.Errorf("Retry-After %q paused for %s, want %s", c.value, got, c.want)
			}
		})
	}
}
