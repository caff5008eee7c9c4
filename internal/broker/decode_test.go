package broker

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
)

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) Message {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return rawBOD(encoded)
}

func declared(encoding, text string) string {
	return `<?xml version="1.0" encoding="` + encoding + `"?><SyncOrder><a>` + text + "</a></SyncOrder>"
}

var goodMessages = []struct {
	message Message
	fields  string
}{
	{invoice(`{"n":9007199254740993,"d":0.10e-400}`), `{"n":9007199254740993,"d":0.10e-400}`},
	{invoice("\ufeff {\r\n \"a\": [1, \" x\\n\"]\n}\n"), `{"a":[1," x\n"]}`},
	{invoice(`{"a":{"_id":1},"\u005fid":7,"b":2}`), `{"a":{"_id":1},"b":2}`},
	{invoice(`{"_id":"x"}`), `{}`},
	{invoice(`{"a":"\"` + strings.Repeat("[", 200) + `"}`), `{"a":"\"` + strings.Repeat("[", 200) + `"}`},
	{bod(""), `{}`},
	{bod(`<a>1</a><b/><a>2</a><a> </a><c x="&lt;" y="">t</c><d><e/></d>`), `{"a":["1","2"],"c":{"@x":"<","#text":"t"}}`},
	{bod("<a> x\n</a><b>\n  y\n</b><c>\n<![CDATA[ <z> ]]>\n</c><d>1<!-- - -->2<?p q?></d><e> m <f/></e>"), `{"a":" x\n","b":"y","c":" <z> ","d":"12","e":{"#text":"m"}}`},
	{bod("<DREREFERENCE>r</DREREFERENCE><_id>r</_id><a>1</a>"), `{"a":"1"}`},
	{bod("<x>0</x><DOCUMENT><a>1</a></DOCUMENT>"), `{"a":"1"}`},
	{bod("<DOCUMENT>1</DOCUMENT><DOCUMENT>2</DOCUMENT>"), `{"DOCUMENT":["1","2"]}`},
	{rawBOD(`<!-- c --><o:SyncOrder xmlns:o="urn:o" xmlns="urn:d" v="2"><o:a>1</o:a></o:SyncOrder> <!-- c -->`), `{"@v":"2","o:a":"1"}`},
	{rawBOD("<?xml version='1.1'?>\n<SyncOrder/>"), `{}`},
	{rawBOD("\ufeff" + declared("utf-8", "é")), `{"a":"é"}`},
	{rawBOD(declared("ISO-8859-1", "\xe9")), `{"a":"é"}`},
	{rawBOD(declared("Shift_JIS", "\x8f\xa4")), `{"a":"商"}`},
	{rawBOD(declared("utf-16", "é")), `{"a":"é"}`},
	{utf16(unicode.LittleEndian, unicode.UseBOM, declared("UTF-16", "😀")), `{"a":"😀"}`},
	{utf16(unicode.BigEndian, unicode.IgnoreBOM, declared("UTF-16BE", "é")), `{"a":"é"}`},
}

var badMessages = []struct {
	message Message
	reason  string
}{
	{Message{Body: []byte("{}")}, "no header BODType or DocumentName"},
	{Message{BODType: strings.Repeat("x", 9000)}, "not among the Documents of [Broker]"},
	{Message{DocumentName: "Idle"}, "set Read=true in [Idle]"},
	{Message{DocumentName: "Sync.Order"}, "is a BOD"},
	{Message{BODType: "Invoice"}, "is a JSON document"},
	{invoice("{}").with("upsert", ""), "the header Operation"},
	{invoice("{}").with("", "\xff"), "the header Reference"},
	{invoice("{}").with("", "a\x00"), "the header Reference"},
	{invoice("{}").with("", strings.Repeat("r", 4097)), "the limit is 4096"},
	{invoice("{}").with("update", "r", "\xff"), "the header Clear"},
	{invoice("{}").with("remove", ""), "nothing says what to remove"},
	{invoice("{").with("remove", "r"), "not valid JSON"},
	{invoice(""), "empty"},
	{invoice(" "), "not valid JSON"},
	{invoice(`{"a":1}{}`), "after top-level value, at byte 8"},
	{invoice(`{"a":1 2}`), "not valid JSON"},
	{invoice(`[{}]`), "not an object"},
	{invoice("{\"a\":\"\xe9\"}"), "not UTF-8"},
	{invoice(`{"a":1,"b":2,"\u0061":3}`), `the field "a" twice`},
	{invoice(`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}"), "100 levels"},
	{bod(strings.Repeat("<a>", 100)), "100 levels"},
	{rawBOD(`<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><SyncOrder>&x;</SyncOrder>`), "has a DOCTYPE"},
	{bod(`<!ENTITY x "y">`), "belongs in a DOCTYPE"},
	{bod("&x;"), "entity &x;"},
	{bod("&" + strings.Repeat("x", 9000)), "entity"},
	{bod("\x01"), "illegal character"},
	{bod("<a></b>"), "<a> is closed by </b>"},
	{bod(`<a x="1" x="2"/>`), "the attribute x twice"},
	{bod("<!-- \xe9 -->"), "not UTF-8"},
	{rawBOD("<SyncOrder><a>"), "<a> is not closed"},
	{rawBOD("<SyncOrder/><SyncOrder/>"), "follows the root"},
	{rawBOD("<SyncOrder/>x"), "text outside"},
	{rawBOD("<SyncOrder/></a>"), "closes nothing"},
	{rawBOD("<!-- -->"), "no element"},
	{rawBOD(" " + declared("UTF-8", "")), "not at the very start"},
	{rawBOD("<GetOrder/>"), "is <GetOrder>, but that of Sync.Order must be <SyncOrder>"},
	{rawBOD(declared("Klingon", "")), "Klingon is not supported"},
	{rawBOD(declared("Shift_JIS", "\xff")), "not in the encoding"},
}

func TestDecode(t *testing.T) {
	c := newCatalog(t, config.Document{})
	for _, test := range goodMessages {
		change, err := receive(c, test.message)
		if err != nil || string(change.Fields) != test.fields {
			t.Errorf("%q: got %s, %v; want %s", test.message.Body, change.Fields, err, test.fields)
		}
		if isBOD := test.message.BODType != ""; isBOD != (change.XML != nil) {
			t.Errorf("%q: XML is %q", test.message.Body, change.XML)
		}
	}
	for _, test := range badMessages {
		_, err := receive(c, test.message)
		wantError(t, err, test.reason)
	}
}

func TestXMLIsPassedOnAsUTF8(t *testing.T) {
	change, err := receive(newCatalog(t, config.Document{}), rawBOD(declared("latin1", "\xe9")))
	if want := declared("UTF-8", "é"); err != nil || string(change.XML) != want {
		t.Errorf("got %s, %v; want %s", change.XML, err, want)
	}
}

func TestHugeBodies(t *testing.T) {
	c := newCatalog(t, config.Document{})
	_, err := receive(c, invoice(strings.Repeat("[", 16<<20)))
	wantError(t, err, "100 levels")
	_, err = receive(c, rawBOD(strings.Repeat("x", 16<<20+1)))
	wantError(t, err, "the limit is 16MiB; raise MaxDocumentSize in [Sync.Order]")
}

func TestEventPicksTheTask(t *testing.T) {
	c := newCatalog(t, config.Document{})
	tasks := c.Tasks()
	if len(tasks) != 3 || tasks[2].Name != "Broker" || !slices.Equal(c.ReadQueues(), []string{"in"}) {
		t.Fatalf("tasks %v, queues %v", tasks, c.ReadQueues())
	}
	for i, m := range []Message{{BODType: "sync.order"}, {BODType: "Other", DocumentName: "Invoice"}, {EventType: "Invoice"}} {
		if event := c.Event(asRow(m)); event.Task != tasks[i] || (event.Fault != "") != (i == 2) {
			t.Errorf("%+v goes to %s with the fault %q", m, event.Task.Name, event.Fault)
		}
	}
	for _, task := range tasks {
		_, _, err := task.Render(nil, (&document.Rows{Columns: []string{"id"}}).Row(0))
		wantError(t, err, "no message")
	}
}

func TestReference(t *testing.T) {
	for _, test := range []struct {
		columns     string
		message     Message
		want, fault string
	}{
		{"a.b", invoice(`{"a":{"b":9007199254740993.0}}`).with("", "h"), "p-9007199254740993.0", ""},
		{"a.b", invoice(`{"a.b":"x/y"}`), "p-x/y", ""},
		{"a b c", invoice(`{"a":"x/%","b":null,"c":false}`), "p-x%2F%25/%null/false", ""},
		{"_id", invoice(`{"_id":"i"}`).with("", "h"), "p-i", ""},
		{"H.ID @v", rawBOD(`<SyncOrder o:v="2"><o:H><o:ID s="x">7</o:ID></o:H></SyncOrder>`), "p-7/2", ""},
		{"a", invoice(`{"a":1}`).with("REMOVE", "h"), "p-1", ""},
		{"a", invoice("").with("remove", "h"), "p-h", ""},
		{"", invoice(`{"_id":"i"}`).with("", "h"), "p-h", ""},
		{"", invoice(`{"_id":5}`), "p-5", ""},
		{"", bod("<DREREFERENCE>r</DREREFERENCE>"), "p-r", ""},
		{"", invoice("{}"), "p-m1", ""},
		{"", Message{DocumentName: "Invoice", Body: []byte("{}")}, "p-44136fa355b3678a1146ad16f7e8649e", ""},
		{"", invoice("{").with("", "h"), "p-h", "not valid JSON"},
		{"a", invoice("{").with("", "h"), "", "not valid JSON"},
		{"a", invoice(`{"a":""}`).with("", "h"), "", `"a" of ReferenceColumns is missing`},
		{"a b", invoice(`{"a":1}`), "", `"b" of ReferenceColumns is missing`},
		{"a.b", bod("<a><b>1</b></a><a><b>2</b></a>"), "", "a list or an object"},
	} {
		c := newCatalog(t, config.Document{ReferenceColumns: strings.Fields(test.columns), ReferencePrefix: "p-"})
		change, err := receive(c, test.message)
		if wantError(t, err, test.fault); change.Reference != test.want {
			t.Errorf("%s: the reference is %q, want %q", test.message.Body, change.Reference, test.want)
		}
	}
}

func TestClearNamesOnlyWhatIsNotSet(t *testing.T) {
	change, err := receive(newCatalog(t, config.Document{}), invoice(`{"a":1}`).with("update", "r", "a", "b", "_id", "DRECONTENT", "b"))
	if err != nil || change.Op != document.Update || !slices.Equal(change.Clear, []string{"b"}) {
		t.Errorf("got %+v, %v", change, err)
	}
}

func TestPlainJSONAllocatesLittle(t *testing.T) {
	event := newCatalog(t, config.Document{}).Event(asRow(invoice(`{"a":1,"b":"x","c":[1,2],"d":{"e":null},"f":2,"g":3,"h":4}`).with("add", "ref")))
	buf := make([]byte, 0, 100)
	if n := testing.AllocsPerRun(10, func() { _, _, _ = event.Task.Render(buf, event.Row) }); n > 6 {
		t.Errorf("%v allocations for one message", n)
	}
}

func fuzzDecode(f *testing.F, message func(string) Message, oracle func(t *testing.T, body string, change document.Change)) {
	for _, test := range goodMessages {
		f.Add(string(test.message.Body))
	}
	for _, test := range badMessages {
		f.Add(string(test.message.Body[:min(500, len(test.message.Body))]))
	}
	plain := newCatalog(f, config.Document{})
	strict := newCatalog(f, config.Document{
		Required: []string{"a.b"}, ReferenceColumns: []string{"a", "c"},
		Schema: writeFile(f, f.TempDir(), "s.json", `{"additionalProperties":{"minimum":0,"uniqueItems":true}}`),
	})
	f.Fuzz(func(t *testing.T, body string) {
		for _, c := range []*Catalog{plain, strict} {
			change, err := receive(c, message(body))
			if err != nil {
				if !utf8.ValidString(err.Error()) {
					t.Fatalf("the reason %q is not UTF-8", err)
				}
				continue
			}
			checkContract(t, change)
			oracle(t, body, change)
		}
	})
}

func checkContract(t *testing.T, change document.Change) {
	fields := change.Fields
	if change.Reference == "" || !utf8.ValidString(change.Reference) || !json.Valid(fields) || !utf8.Valid(fields) || fields[0] != '{' || bytes.ContainsAny(fields, "\r\n") {
		t.Fatalf("reference %q, fields %q", change.Reference, fields)
	}
	decoder, seen := json.NewDecoder(bytes.NewReader(fields)), map[json.Token]bool{"_id": true}
	for _, _ = decoder.Token(); decoder.More(); _ = decoder.Decode(new(json.RawMessage)) {
		key, _ := decoder.Token()
		if seen[key] {
			t.Fatalf("%s must not have this %q", fields, key)
		}
		seen[key] = true
	}
}

func FuzzDecodeJSON(f *testing.F) {
	fuzzDecode(f, invoice, func(t *testing.T, body string, change document.Change) {
		canonical := func(text string) string {
			var object map[string]json.RawMessage
			if err := json.Unmarshal([]byte(text), &object); err != nil {
				t.Fatal(err)
			}
			delete(object, "_id")
			out, _ := json.Marshal(object)
			return string(out)
		}
		if got, want := canonical(string(change.Fields)), canonical(strings.TrimPrefix(body, "\ufeff")); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func FuzzDecodeXML(f *testing.F) {
	fuzzDecode(f, rawBOD, func(t *testing.T, _ string, change document.Change) {
		var root struct{ XMLName xml.Name }
		if err := xml.Unmarshal(declaration.ReplaceAll(change.XML, nil), &root); err != nil || root.XMLName.Local != "SyncOrder" {
			t.Fatalf("%q has the root %v: %v", change.XML, root, err)
		}
	})
}
