package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var _ fetchtask.Messenger = (*Sink)(nil)

func TestConformance(t *testing.T) {
	for _, c := range []Config{{}, {Mode: "single"}, {Format: "text"}, {Format: "text", Mode: "batch"}} {
		t.Run(c.Format+" "+c.Mode, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Destination {
				e := listen(t, nil)
				c.URL = e.url
				return sinktest.Destination{
					Open: func() (sinktest.Sink, error) { return Open(c) },
					Documents: func() map[string]string {
						_, accepted := e.seen()
						return sinktest.Replay(map[string]string{}, accepted...)
					},
				}
			})
		})
	}
}

func mac(text string) string {
	h := hmac.New(sha256.New, []byte("key"))
	h.Write([]byte(text))
	return fmt.Sprintf("sha256=%x", h.Sum(nil))
}

func TestWhatIsSent(t *testing.T) {
	const id, reference = "01000000000000000000000000000000", "a%2B%20%C3%A9%0D%0AX%3A%201"
	from := func(format document.Format, change document.Change, xml string) document.Change {
		change.ID, change.Origin, change.XML = document.EventID{1}, &document.Origin{Task: "My task", Format: format}, []byte(xml)
		return change
	}
	update := sinktest.Update("a+ é\r\nX: 1", `{"p":1.10}`, "x,y", "z")
	event := `{"id":"` + id + `","task":"My task","op":"update","reference":"a+ é\r\nX: 1","fields":{"p":1.10},"clear":["x,y","z"]}`
	updateHeaders := id + "\nMy%20task\nupdate\n" + reference + "\nx%2Cy,z"
	removeHeaders := id + "\nMy%20task\nremove\n1\n"
	for name, c := range map[string]struct {
		format, mode               string
		change                     document.Change
		contentType, body, headers string
	}{
		"batch":      {"", "", from(document.FormatXML, update, "<p/>"), jsonType, `{"events":[` + event + `]}`, ""},
		"single":     {"json", "single", from(document.FormatJSON, update, ""), jsonType, event, ""},
		"bare JSON":  {"text", "", from(document.FormatJSON, update, ""), jsonType, `{"p":1.10}`, updateHeaders},
		"XML":        {"text", "", from(document.FormatXML, update, "<p/>"), "application/xml", "<p/>", updateHeaders},
		"XML remove": {"text", "", from(document.FormatXML, sinktest.Remove("1"), ""), "", "", removeHeaders},
		"IDX remove": {
			"text", "", from(document.FormatIDX, sinktest.Remove("1"), ""), "text/plain; charset=utf-8",
			"#DREREFERENCE 1\n#DREFIELD TABLEFEED_OP=\"remove\"\n#DREENDDOC\n", removeHeaders,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := listen(t, nil)
			sinktest.Apply(t, open(t, Config{
				URL: e.url + "/in/?k=a%2Fb", Method: "put", Format: c.format, Mode: c.mode,
				BearerToken: "token", SigningSecret: "key", Headers: []config.Secret{"x-a: 1:2", "X-A:3"},
			}), c.change)
			calls, _ := e.seen()
			got, h := calls[0], calls[0].Header
			signature, key := mac(h.Get("Tablefeed-Timestamp")+"."+c.body), id
			if name == "batch" {
				key = fmt.Sprintf("%x", sha256.Sum256(c.change.ID[:]))[:32]
			}
			headerSignature := ""
			if c.headers != "" {
				headerSignature = mac(signature + "\n" + c.headers + "\n\n") // no type, no user
			}
			if diff := cmp.Diff(
				[]string{"PUT", "/in/?k=a%2Fb", c.body, c.contentType, "Bearer token", "1:2,3", key, signature, headerSignature},
				[]string{
					got.Method, got.RequestURI, got.body, h.Get("Content-Type"), h.Get("Authorization"), strings.Join(h["X-A"], ","),
					h.Get("Idempotency-Key"), h.Get("Tablefeed-Signature"), h.Get("Tablefeed-Header-Signature"),
				}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRepeatedBatchIsTheSame(t *testing.T) {
	e := listen(t, nil)
	s, changes := open(t, Config{URL: e.url, Format: "text", Mode: "batch"}), events("a", "b", "c")
	for _, batch := range [][]document.Change{changes, changes, changes[:2], {sinktest.Remove("no id")}} {
		sinktest.Apply(t, s, batch...)
	}
	calls, _ := e.seen()
	key := func(i int) string { return calls[i].Header.Get("Idempotency-Key") }
	if calls[0].body != calls[1].body || key(0) != key(1) || key(0) == key(2) || key(3) != "" {
		t.Errorf("keys %q, %q, %q, %q of\n%s\n%s", key(0), key(1), key(2), key(3), calls[0].body, calls[1].body)
	}
}

func TestReferenceThatIDXCannotHoldIsRefused(t *testing.T) {
	e, changes := listen(t, nil), events("a", "b\n#DREENDDOC", "c")
	for i := range changes {
		changes[i].Origin = &document.Origin{Format: document.FormatIDX}
	}
	refusals, err := open(t, Config{URL: e.url, Format: "text", Mode: "batch"}).Apply(t.Context(), changes)
	if _, accepted := e.seen(); err != nil || len(refusals) != 1 || refusals[0].Index != 1 || len(accepted) != 2 {
		t.Errorf("error %v, refusals %v, %d accepted", err, refusals, len(accepted))
	}
}

func BenchmarkApply(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	s, changes := open(b, Config{URL: config.Secret(server.URL)}), events(slices.Repeat([]string{"1234567"}, 1000)...)
	for i := range changes {
		changes[i].Fields = []byte(`{"text":"` + strings.Repeat("x", 640) + `"}`)
	}
	b.ReportAllocs()
	for b.Loop() {
		sinktest.Apply(b, s, changes...)
	}
	b.ReportMetric(float64(b.N*len(changes))/b.Elapsed().Seconds(), "events/s")
}
