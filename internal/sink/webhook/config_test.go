package webhook

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/config"
)

func TestValidate(t *testing.T) {
	type lines = []config.Secret
	for key, configs := range map[string][]Config{
		"URL": {
			{URL: "hush"},
			{URL: "ftp://h/hush"},
			{URL: "http:///hush"},
			{URL: "http://u:1/hush@h"},
			{URL: "http://h/hush%z"},
			{URL: "http://h/hush#x"},
		},
		"Headers": {
			{Headers: lines{"hush"}},
			{Headers: lines{"hush hush: 1"}},
			{Headers: lines{"A: hush\r\nB: 2"}},
			{Headers: lines{"content-length: 1"}},
			{Headers: lines{"tablefeed-op: add"}},
			{Headers: lines{"Authorization: hush"}, BearerToken: "hush"},
			{Headers: lines{"Content-Type: a/b"}, Format: "text", Mode: "batch"},
		},
		"BearerToken": {{BearerToken: "Bearer hush"}, {URL: "http://u:hush@h", BearerToken: "hush"}},
		"Username":    {{Password: "hush"}, {Username: "u:hush"}},
		"CAFile":      {{CAFile: "missing.pem"}},
	} {
		for i, c := range configs {
			if problems := c.Validate(); len(problems) != 1 || problems[0].Key != key || strings.Contains(problems.Error(), "hush") {
				t.Errorf("%s %d: %v", key, i, problems)
			}
		}
	}
}

func TestIdentity(t *testing.T) {
	plain, signedIn := Config{URL: "http://h/a"}.Identity(), Config{URL: "http://u:p@H/a", SigningSecret: "s"}.Identity()
	if other := (Config{URL: "http://h/b"}).Identity(); plain != signedIn || plain == other {
		t.Error(plain, signedIn, other)
	}
}

func FuzzValidSettingsMakeARequest(f *testing.F) {
	f.Add("https://u:p@h:1/a%2F?b=c", "X-A: 1")
	f.Add("http://[::1]?%41", "a:\x00")
	f.Fuzz(func(t *testing.T, address, line string) {
		r, err := newReceiver(Config{URL: config.Secret(address), Headers: []config.Secret{config.Secret(line)}})
		if err != nil {
			return
		}
		var text strings.Builder
		if err := r.header.Write(&text); err != nil || strings.Count(text.String(), "\n") != 1 {
			t.Errorf("header %q, error %v", text.String(), err)
		}
		if request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, string(r.url), nil); err == nil && request.URL.User != nil {
			t.Errorf("%q keeps its user", address)
		}
	})
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		mode, probe string
		status      int
		want        string
	}{
		{"batch", "", 200, ""},
		{"batch", "", 400, "Probe=options"},
		{"batch", "", 401, "credentials"},
		{"batch", "", 405, "Method"},
		{"batch", "", 302, "redirects"},
		{"batch", "options", 405, ""},
		{"single", "", 405, ""},
		{"single", "", 403, "credentials"},
		{"single", "", 404, "Probe=connect"},
		{"single", "connect", 404, ""},
	} {
		e := listen(t, always(c.status))
		err := Check(t.Context(), Config{URL: e.url, Mode: c.mode, Probe: c.probe, Username: "u", Password: "p"})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: error %v", c, err)
		}
		calls, _ := e.seen()
		if _, password, _ := calls[0].BasicAuth(); len(calls) != 1 || len(calls[0].changes) > 0 || password != "p" {
			t.Errorf("%v: calls %v", c, calls)
		}
	}
}

func TestCheckFindsAnUntrustedCertificate(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	err := Check(t.Context(), Config{URL: config.Secret(server.URL + "/hush"), Probe: "connect"})
	if err == nil || !strings.Contains(err.Error(), "CAFile") || strings.Contains(err.Error(), "hush") {
		t.Errorf("error %v", err)
	}
}
