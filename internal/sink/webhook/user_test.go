package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var (
	ann = &document.User{Name: "ann", Password: "anns-password"}
	bob = &document.User{Name: "bob", BearerToken: "bobs-token"}
	zoe = &document.User{Name: "zoë b"}

	annsBasic = base64.StdEncoding.EncodeToString([]byte("ann:anns-password"))
)

func as(user *document.User, references ...string) []document.Change {
	changes := events(references...)
	for i := range changes {
		changes[i].Origin = &document.Origin{Task: "Low", EventType: "{a.b}#", User: user}
	}
	return changes
}

func TestEachRequestHasOneUserAndOneType(t *testing.T) {
	for _, c := range []Config{{BearerToken: "own"}, {Headers: []config.Secret{"Authorization: Bearer own"}, Format: "text", Mode: "batch"}} {
		e := listen(t, nil)
		c.URL = e.url
		changes := as(ann, "a", "b", "c", "d", "e", "f")
		changes[2].Origin.User, changes[3].Origin.User = bob, zoe
		changes[4].Origin.User, changes[4].Origin.EventType, changes[5].Origin = zoe, "Other", nil
		sinktest.Apply(t, open(t, c), changes...)
		calls, _ := e.seen()
		var got []string
		for _, call := range calls {
			h := call.Header
			got = append(got, fmt.Sprintf("%d|%s|%s|%s", len(call.changes), h.Get("Tablefeed-Type"), h.Get("Tablefeed-User"), h["Authorization"]))
		}
		if diff := cmp.Diff([]string{
			"2|%7Ba.b%7D%23|ann|[Basic " + annsBasic + "]",
			"1|%7Ba.b%7D%23|bob|[Bearer bobs-token]",
			"1|%7Ba.b%7D%23|zo%C3%AB%20b|[Bearer own]",
			"1|Other|zo%C3%AB%20b|[Bearer own]",
			"1|||[Bearer own]",
		}, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTypeAndUserAreSigned(t *testing.T) {
	e := listen(t, nil)
	for _, c := range []Config{{Mode: "single"}, {Format: "text", Mode: "batch"}, {Format: "text"}} {
		c.URL, c.SigningSecret = e.url, "key"
		sinktest.Apply(t, open(t, c), as(bob, "a")...)
	}
	calls, _ := e.seen()
	const id = "00000000000000000000000000000001"
	if want := `{"id":"` + id + `","task":"Low","type":"{a.b}#","user":"bob","op":"add","reference":"a","fields":{"n":0}}`; calls[0].body != want {
		t.Errorf("got %s, want %s", calls[0].body, want)
	}
	if !strings.Contains(calls[1].body, "Tablefeed-Type: %7Ba.b%7D%23\r\nTablefeed-User: bob\r\n") {
		t.Errorf("the part lacks its type and user: %s", calls[1].body)
	}
	mac := hmac.New(sha256.New, []byte("key"))
	fmt.Fprintf(mac, "%s\n%s\nLow\nadd\na\n\n%%7Ba.b%%7D%%23\nbob", calls[2].Header.Get("Tablefeed-Signature"), id)
	if got, want := calls[2].Header.Get("Tablefeed-Header-Signature"), fmt.Sprintf("sha256=%x", mac.Sum(nil)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestServiceRefusesItsFirstAndOnlyEvent(t *testing.T) {
	for _, status := range []int{400, 422} {
		e := listen(t, always(status))
		for _, mode := range []string{"batch", "single"} {
			s := open(t, Config{URL: e.url, Mode: mode})
			wantRefused(t, s, as(zoe, "a"), 1)
			wantRefused(t, s, as(zoe, strings.Fields(strings.Repeat("a ", 2*creditOfSuccess))...), 2*creditOfSuccess)
			wantOutage(t, s, as(nil, "a"), "TrustRefusals") // a fetch task with an EventType
		}
	}
	for _, status := range []int{401, 403, 404, 429, 431, 500, 502, 503} {
		e := listen(t, always(status))
		wantOutage(t, open(t, Config{URL: e.url}), as(ann, "a"), http.StatusText(status)+` to user "ann"`)
	}
}

func TestUsersSuccessSaysNothingOfTheSinksKey(t *testing.T) {
	e := listen(t, func(_ http.ResponseWriter, c call) int {
		if c.Header.Get("Authorization") != "Bearer bobs-token" {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	c := Config{URL: e.url, BearerToken: "wrong"}
	s := open(t, c)
	sinktest.Apply(t, s, as(bob, "a")...)
	wantOutage(t, s, events("a"), "accepted nothing")
	if own, bobs := Check(t.Context(), c), CheckAs(t.Context(), c, *bob); own == nil || bobs != nil {
		t.Errorf("Check gives %v, and %v as bob", own, bobs)
	}
}

func TestUsersCredentialsAreInNoError(t *testing.T) {
	for _, status := range []int{400, 401, 413, 431, 500} {
		e := listen(t, func(w http.ResponseWriter, c call) int {
			_, password, _ := c.BasicAuth()
			c.Header.Set("A-Decoded", password) // the endpoint repeats the headers
			w.Header().Set("Retry-After", "60")
			return status
		})
		for _, user := range []*document.User{ann, bob, {Name: "eve", BearerToken: "bobs-token\n"}, {Name: "a:b", Password: ann.Password}} {
			s := open(t, Config{URL: e.url})
			for range 2 { // the second meets the pause
				refusals, err := s.Apply(t.Context(), as(user, "a"))
				said := fmt.Sprint(refusals, err)
				if !strings.Contains(said, fmt.Sprintf("user %q", user.Name)) ||
					strings.Contains(said, ann.Password) || strings.Contains(said, annsBasic) || strings.Contains(said, bob.BearerToken) {
					t.Errorf("%d: %s", status, said)
				}
			}
		}
	}
}
