package broker

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/template"
)

func TestOutgoing(t *testing.T) {
	c := newCatalog(t, config.Document{Priority: 7, Required: []string{"a"}})
	const fields, text = `{"a":"1"}`, `<?xml version="1.0" encoding="UTF-8"?><o:SyncOrder><a>1</a></o:SyncOrder>`
	for _, test := range []struct {
		origin document.Origin
		op     document.Op
		want   Message
	}{
		{document.Origin{Document: "sync.order"}, document.Add, Message{BODType: "Sync.Order", Queue: "out", Priority: 7, ContentType: xmlType, Body: []byte(text)}},
		{document.Origin{Document: "Invoice", Topic: "t"}, document.Update, Message{DocumentName: "Invoice", Topic: "t", Priority: 7, ContentType: jsonType, Body: []byte(fields)}},
		{document.Origin{EventType: "Sold"}, document.Add, Message{EventType: "Sold", Priority: 4, ContentType: jsonType, Body: []byte(fields)}},
		{document.Origin{Document: "Invoice", Queue: "q"}, document.Remove, Message{DocumentName: "Invoice", Queue: "q", Priority: 7, ContentType: jsonType, Body: []byte(`{"_id":"<\""}`)}},
		{document.Origin{Document: "Sync.Order"}, document.Remove, Message{BODType: "Sync.Order", Queue: "out", Priority: 7, ContentType: xmlType, Body: []byte("<SyncOrder><DREREFERENCE>&lt;&#34;</DREREFERENCE></SyncOrder>")}},
	} {
		got, err := c.Outgoing(document.Change{Op: test.op, Reference: `<"`, Fields: []byte(fields), XML: []byte(text), Origin: &test.origin, ID: document.EventID{15: 1}})
		test.want.ID, test.want.Reference, test.want.Operation = strings.Repeat("0", 31)+"1", `<"`, test.op.String()
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestOutgoingTellsFaultsFromSettings(t *testing.T) {
	c := newCatalog(t, config.Document{Required: []string{"a"}, Schema: writeFile(t, t.TempDir(), "s.json", `{"properties":{"a":{"type":"string"}}}`)})
	change := func(name, reference, fields, text string) document.Change {
		return document.Change{Origin: &document.Origin{Document: name}, Reference: reference, Fields: []byte(fields), XML: []byte(text)}
	}
	for _, test := range []struct {
		change   document.Change
		want     string
		settings bool
	}{
		{document.Change{}, "is missing", true},
		{change("Other", "r", "{}", ""), "not among the Documents", true},
		{change("Idle", "r", "{}", ""), "set Write=true", true},
		{change("Invoice", "r", "{}", ""), `required field "a"`, false},
		{change("Invoice", "r", `{"a":1}`, ""), `field "a": got number, want string`, false},
		{change("Invoice", strings.Repeat("r", 5000), "{}", ""), "the limit is 4096", false},
		{change("Sync.Order", "r", "{}", ""), "not XML", false},
		{change("Sync.Order", "r", "{}", "<Order/>"), "must be <SyncOrder>", false},
		{change("Sync.Order", "r", "{}", "<SyncOrder/>"), `required field "a"`, false},
	} {
		_, err := c.Outgoing(test.change)
		if wantError(t, err, test.want); errors.As(err, new(*fetchtask.TaskError)) != test.settings {
			t.Errorf("%v: a TaskError should be %v", err, test.settings)
		}
	}
}

func TestCanWrite(t *testing.T) {
	schema := writeFile(t, t.TempDir(), "s.json", `{"required":["id"]}`)
	for _, test := range []struct{ name, required, template, want string }{
		{"Sync.Order", "", "", "give it an XML template"},
		{"Sync.Order", "", `{"id":1}`, "give it an XML template"},
		{"Sync.Order", "", `{{if .id}}<SyncOrder/>{{else}}<Order/>{{end}}`, "the root element is <Order>"},
		{"Sync.Order", "H.ID H.@v", `<o:SyncOrder><o:H v="1">{{if .id}}<o:ID>{{.id}}</o:ID>{{end}}</o:H></o:SyncOrder>`, ""},
		{"Sync.Order", "H.Total", `<SyncOrder><H><ID>{{.id}}</ID></H></SyncOrder>`, `Template: Sync.Order requires the field "H.Total"`},
		{"Sync.Order", "H.Line.Sku", `<SyncOrder><H><ID>1</ID><!--Lines--></H></SyncOrder>`, ""},
		{"Invoice", "", `<Invoice/>`, "is XML, but Invoice is a JSON document"},
		{"Invoice", "Lines.sku", "", ""},
		{"Invoice", "total", "", `SQL: Invoice requires the field "total", which is not in the result (found id, Lines)`},
		{"Invoice", "l.sku m.n", `{"id":1,"l":{{.Lines}},"m":[{{range .Lines}}{"n":1},{{end}}]}`, ""},
		{"Invoice", "", `{"_id":"{{.id}}"}`, `requires the field "id"`},
		{"Idle", "", "", "set Write=true"},
	} {
		c := newCatalog(t, config.Document{Required: strings.Fields(test.required), Schema: schema})
		wantError(t, c.CanWrite(document.Origin{Task: "T", Document: test.name}, parse(t, test.template), []string{"id", "Lines"}), test.want)
	}

	c, err := NewCatalog("Broker", config.Broker{Documents: []config.Document{{Name: "Sync.Order", Write: true}}})
	wantError(t, err, "")
	wantError(t, c.CanRemove(document.Origin{Document: "Sync.Order"}), "set DefaultWriteQueue")
	wantError(t, c.CanRemove(document.Origin{Document: "Sync.Order", Queue: "q"}), "")
	wantError(t, c.CanWrite(document.Origin{EventType: "Sold"}, parse(t, "<a/>"), nil), "")
}

// inAnyOrder compares Fields as objects, whose keys have no order.
var inAnyOrder = cmp.FilterPath(func(p cmp.Path) bool { return p.String() == "Fields" },
	cmp.Transformer("object", func(fields []byte) any { return gjson.ParseBytes(fields).Value() }))

func TestAChangeSurvivesTheQueue(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		wantError(t, seed.Value.Set("1"), "")
	}
	c := newCatalog(t, config.Document{})
	// The reader of XML cannot tell white space around bare text from layout.
	anyText := rapid.StringOf(rapid.RuneFrom([]rune("a1é😀 \t\r\n<>&\"'\\]/%{")))
	bareText := rapid.Map(anyText, func(s string) string { return strings.Trim(s, space) })
	for source, name := range map[string]string{
		"": "Invoice",
		`{"_id":"r{{.id}}", "a":{"b":[{{.bare}}]}, {{if .any}}"c":"{{.any}}"{{end}}}`: "Invoice",
		`<?xml version="1.0"?>
		<o:SyncOrder xmlns:o="urn:o" v="{{.any}}">
			<DREREFERENCE>r{{.id}}</DREREFERENCE>
			<o:a x="{{.any}}">{{.bare}}</o:a>
			<b><c>{{.bare}}</c><d>1</d><c><![CDATA[{{.any}}]]></c></b>
			<e>{{.bare}}</e>
			<DRECONTENT>
				<![CDATA[{{.any}}]]>
			</DRECONTENT>
		</o:SyncOrder>`: "Sync.Order",
	} {
		columns := []string{"id", "any", "bare"}
		renderer, err := template.New(parse(t, source), template.Options{Columns: columns, ReferenceColumns: columns[:2]})
		if err != nil {
			t.Fatal(err)
		}
		rapid.Check(t, func(t *rapid.T) {
			rows := &document.Rows{Columns: columns}
			for i, text := range []*rapid.Generator[string]{anyText, anyText, bareText} {
				rows.Append(document.TextValue(text.Draw(t, columns[i])))
			}
			sent, _, err := renderer.Render(nil, document.Op(rapid.IntRange(0, 2).Draw(t, "op")), rows.Row(0))
			if err != nil {
				t.Fatal(err)
			}
			sent.Origin = &document.Origin{Document: name}
			m, err := c.Outgoing(sent)
			if err != nil {
				t.Fatal(err)
			}
			got, err := receive(c, m)
			if diff := cmp.Diff(sent, got, cmpopts.IgnoreFields(sent, "Origin"), inAnyOrder); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
		})
	}
}
