package broker

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
)

func TestRequired(t *testing.T) {
	for _, test := range []struct {
		field string
		has   []Message
		lacks []Message
	}{
		{"a", []Message{invoice(`{"a":0}`), invoice(`{"a":false}`), bod("<o:a>1</o:a>"), bod(`<a x="1">2</a><a>3</a>`)}, []Message{
			invoice(`{"A":1}`), invoice(`{"o:a":1}`), invoice(`{"a":null}`), invoice(`{"a":""}`), invoice(`{"a":[ ]}`), invoice(`{"a":{}}`), bod("<a> </a>"),
			bod(`<a x="1"/>`), bod(`<a>1</a><a x="1"/>`),
		}},
		{"a.b", []Message{invoice(`{"a":[{"b":1},{"b":2}]}`), invoice(`{"a.b":1}`)}, []Message{invoice(`{"a":[{"b":1},{}]}`), invoice(`{"a":"b"}`)}},
		{"a.#text", []Message{bod("<a>1</a>"), bod(`<a x="1">2</a>`)}, []Message{bod(`<a x="1"/>`)}},
	} {
		c := newCatalog(t, config.Document{Required: []string{test.field}})
		for _, m := range test.has {
			_, err := receive(c, m)
			wantError(t, err, "")
		}
		for _, m := range test.lacks {
			_, err := receive(c, m)
			wantError(t, err, `the required field "`+test.field+`"`)
		}
	}
}

func TestSchema(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "line.json", `{"properties":{"n":{"type":"integer","maximum":9007199254740992},"s":{"pattern":"^a$"}}}`)
	c := newCatalog(t, config.Document{Schema: writeFile(t, dir, "my schema.json", "\ufeff"+`{"required":["id"],"properties":{"lines":{"items":{"$ref":"line.json"}}}}`)})
	for body, want := range map[string]string{
		`{"id":1,"lines":[{"n":9007199254740992}]}`: "",
		`{"id":1,"lines":[{"n":9007199254740993}]}`: `field "lines.0.n": maximum`,
		`{}`:                                    "missing property 'id'",
		`{"id":1,"lines":[{"n":1e9999999999}]}`: "more than 1000 digits",
		`{"id":1,"lines":[` + strings.Repeat(`{"n":""},`, 50) + `{}]}`: "and 47 more",
		`{"id":1,"lines":[{"s":"` + strings.Repeat("b", 9000) + `"}]}`: `field "lines.0.s"`,
	} {
		_, err := receive(c, invoice(body))
		wantError(t, err, want)
	}
}

func TestFaultySchemas(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	for text, want := range map[string]string{
		`{"$ref":"` + server.URL + `/s.json"}`: "only files are read",
		`{"$ref":"gone.json"}`:                 "gone.json",
		`{"required":"id"}`:                    "want array",
		`{`:                                    "line 1: unexpected end",
		``:                                     "line 1: unexpected end",
		"{\r\n\"title\": \"a\",\r\n}":          "line 3: invalid character '}'",
	} {
		_, err := NewCatalog("Broker", config.Broker{Documents: []config.Document{{Name: "Invoice", Schema: writeFile(t, t.TempDir(), "s.json", text)}}})
		if cause, ok := errors.AsType[*fetchtask.TaskError](err); !ok || cause.Task != "Invoice" || cause.Setting != "Schema" {
			t.Errorf("%s: got %v", text, err)
		}
		wantError(t, err, want)
	}
}
