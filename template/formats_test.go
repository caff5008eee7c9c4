package template

import (
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

var documents = []struct{ name, source, reference, fields, xml string }{
	{
		name: "IDX",
		source: `#DREREFERENCE p-<!--id-->
#DREFIELD price="{{.price}}"
#DREFIELD tag="<!--unit price-->"
#DREFIELD none="<!--none-->"
#DREFIELD tag="<!--größe-->"
#DREFIELD bare = <!-- day -->
#DREFIELD lines="one
{{.blob}} "two"."
#DRETITLE {{.title}}
#DREDBNAME shop
#DRECONTENT
{{.word}}

  see #DREFIELD
#DREENDDOC`,
		reference: "p-7",
		fields:    `{"price":"12345678901234567890.0150","tag":["cheap","XL"],"bare":"1979-03-21","lines":"one\n/wA= \"two\".","DRETITLE":"Tea \"Ü\" <1>","DREDBNAME":"shop","DRECONTENT":"wé\n\n  see #DREFIELD"}`,
	},
	{
		name: "IDX with loops",
		source: `{{/* a product */}}
#DREREFERENCE {{.id}}
{{- range .tags}}#DREFIELD tag="{{.}}" {{end}}
{{if .none}}
#DREFIELD none="x"
{{else}}
#DREFIELD one="{{.none}}"
#DREFIELD one="1"
{{end}}
#DRECONTENT
{{.none}}
{{.blank}}
#DREENDDOC
#DREENDDATANOOP`,
		reference: "7",
		fields:    `{"tag":["a,b","c"],"one":"1"}`,
	},
	{
		name: "JSON",
		source: `{
  "t": "\u00e9: {{.title}}{{.none}}", "_id": "p/{{.id}}",
  "typed": [{{.title}}, {{.price}}, {{.none}}, {{.yes}}, {{.at}}, {{.blob}}, <!--info-->, 1e3],
  "in": {"_id": "{{.tags}}", "e": "{{.none}}"}
}`,
		reference: "p/7",
		fields:    `{"t":"é: Tea \"Ü\" <1>","typed":["Tea \"Ü\" <1>",12345678901234567890.0150,null,true,"2024-01-01T23:30:00.5Z","/wA=",{"z":1.10,"a":{"b":null},"n":9007199254740993},1e3],"in":{"_id":"[\"a,b\",null,\"c\"]","e":""}}`,
	},
	{
		name: "JSON with helpers",
		source: `{"_id": {{toJson .größe}}, "a": {{toJson .title}}, "b": {{toPrettyJson .tags}}, "c": {{.stored}},
"d": {{fromJson .stored}}, "e": {{quote .größe}}, "f": [{{range .tags}}{{.}},{{end}}], "g": "{{toJson .größe}}",
"h": {{toJson .tags | upper}}, {{if .no}}"i": 1{{end}} }`,
		reference: "XL",
		fields:    `{"a":"Tea \"Ü\" <1>","b":["a,b",null,"c"],"c":"{\"n\":9007199254740993}","d":{"n":9007199254740993},"e":"XL","f":["a,b",null,"c"],"g":"\"XL\"","h":"[\"A,B\",NULL,\"C\"]"}`,
	},
	{
		name: "XML",
		source: `<?xml version="1.0" encoding="UTF-16"?>
<!-- id -->
<DOCUMENTS><DOCUMENT xmlns="urn:x">
 <DREREFERENCE>
  <!--id-->
 </DREREFERENCE>
 <t lang='{{.title}}'> {{.title}} &amp; &#233; </t>
 <n><a>1</a><a><!--none--></a><a>2</a><b/></n><e><f>{{.none}}</f></e>
 <DRECONTENT><![CDATA[ <{{.title}}]]></DRECONTENT>
</DOCUMENT></DOCUMENTS>`,
		reference: "7",
		fields:    `{"t":{"@lang":"Tea \"Ü\" <1>","#text":"Tea \"Ü\" <1> & é"},"n":{"a":["1","2"]},"DRECONTENT":" <Tea \"Ü\" <1>"}`,
		xml: `<?xml version="1.0" encoding="UTF-8"?>
<DOCUMENTS><DOCUMENT xmlns="urn:x">
 <DREREFERENCE>7</DREREFERENCE>
 <t lang='Tea &quot;Ü&quot; &lt;1&gt;'> Tea "Ü" &lt;1&gt; &amp; &#233; </t>
 <n><a>1</a><a></a><a>2</a><b/></n><e><f></f></e>
 <DRECONTENT><![CDATA[ <Tea "Ü" <1>]]></DRECONTENT>
</DOCUMENT></DOCUMENTS>`,
	},
	{
		name:      "XML with another root, and a recursive call",
		source:    `{{define "n"}}<n>{{if .}}{{template "n" (sub . 1)}}{{else}}end{{end}}</n>{{end}}<order no="{{.id}}">{{template "n" 1}}</order>`,
		reference: "7",
		fields:    `{"@no":"7","n":{"n":"end"}}`,
		xml:       `<order no="7"><n><n>end</n></n></order>`,
	},
}

func TestDocumentsHoweverTheFileWasSaved(t *testing.T) {
	lines := func(before, after string) func(string) string {
		return func(s string) string { return before + strings.ReplaceAll(s, "\n", after+"\n"+before) + after }
	}
	savings := map[string]func(string) string{
		"clean":           func(s string) string { return s + "\n" },
		"no final end":    func(s string) string { return s },
		"CRLF":            lines("", "\r"),
		"BOM":             func(s string) string { return "\ufeff" + s },
		"indent":          lines("    ", ""),
		"tabs and CRLF":   lines("\t", " \r"),
		"trailing spaces": lines("", " \t "),
		"blank lines":     func(s string) string { return "\n \n" + strings.ReplaceAll(s, "\n#DRE", "\n\n#DRE") + "\n\n" },
	}
	for _, d := range documents {
		for name, save := range savings {
			t.Run(d.name+"/"+name, func(t *testing.T) {
				got := render(t, save(d.source), document.Add, product())
				if got.Reference != d.reference || string(got.Fields) != d.fields || string(got.XML) != d.xml || got.Clear != nil {
					t.Errorf("got %q\n%s\n%s\nwant %q\n%s\n%s", got.Reference, got.Fields, got.XML, d.reference, d.fields, d.xml)
				}
				if got := render(t, save(d.source), document.Remove, product()); got.Reference != d.reference || got.Fields != nil {
					t.Errorf("remove gave %+v", got)
				}
			})
		}
	}
}

func TestUpdateClearsWhatRenderedNothing(t *testing.T) {
	for _, source := range []string{
		"#DREFIELD a=\"{{.none}}\"\n#DREFIELD kept=1\n{{if .yes}}{{else if .no}}{{range .tags}}#DREFIELD b=1{{end}}{{end}}\n#DRECONTENT {{.none}}",
		`{"kept": {{.none}}, {{if .no}}"a": 1{{else if .zero}}"b": {"c": 1}{{end}} }`,
		`<DOCUMENT><a><c>{{.blank}}</c></a><kept>{{.zero}}</kept>{{with .none}}<b/>{{end}}</DOCUMENT>`,
	} {
		r := mustBuild(t, source, product(), Options{})
		for range 2 {
			got, _, err := r.Render(nil, document.Update, product())
			if err != nil || !slices.Equal(got.Clear, []string{"a", "b"}) {
				t.Errorf("%s\nclears %q, %v", source, got.Clear, err)
			}
		}
	}
}

func TestFormatAndShape(t *testing.T) {
	for _, c := range []struct {
		source string
		format document.Format
		shape  string
	}{
		{"#DREREFERENCE <!--id-->", document.FormatIDX, "{}"},
		{"#DRETITLE x", document.FormatIDX, ""},
		{`{{$a := 1}} {"_id": "p/{{.a}}-{{upper .b}}"}`, document.FormatJSON, "p/{}-{}"},
		{`{"_id": {{.a}}}`, document.FormatJSON, "{}"},
		{`<DREREFERENCE>a&amp;{{.a}}</DREREFERENCE>`, document.FormatXML, "a&{}"},
	} {
		got, err := Parse("t", c.source)
		if err != nil {
			t.Fatal(err)
		}
		if got.Format() != c.format || got.ReferenceShape() != c.shape || got.HasReference() != (c.shape != "") {
			t.Errorf("%s: got %v, %q", c.source, got.Format(), got.ReferenceShape())
		}
	}
}

var malformed = []struct{ source, line, message string }{
	{" \n", "t:1:", "no text of its own"},
	{"{{toJson .}}", "t:1:", "no text of its own"},
	{"\n\nhello", "t:3:", "format is unknown"},
	{"#DRETITLE\n{{if}}", "t:2:", "missing value"},
	{"#DRETITLE\n{{env \"HOME\"}}", "t:2:", `"env" not defined`},
	{"#DRETITLE {{expandenv \"x\"}}", "t:1:", "not defined"},
	{"#DRETITLE {{getHostByName \"x\"}}", "t:1:", "not defined"},
	{"#DRETITLE\n{{if .no}}{{trunc .title}}{{end}}", "t:2:", "trunc takes 2 arguments"},
	{"#DRETITLE\n{{template \"x\"}}", "t:2:", "not defined"},
	{"#DRETITLE {{define \"x\"}}\n{{.id}}{{end}}{{template \"x\"}}", "t:2:", "pass one"},
	{"#DRETITLE {{define \"x\"}}\n{{template \"x\"}}{{end}}{{template \"x\"}}", "t:2:", "without end"},
	{"#DRETITLE\n{{fail \"x\"}}", "t:2:", "fails for every row"},
	{"#DRETITLE \xff", "t:", "UTF-8"},

	{"{{.id}}\n#DRETITLE x", "t:1:", "before the first"},
	{"#DREREFERENCE\n#DREENDDOC", "t:1:", "reference is empty"},
	{"#DREREFERENCE 1\n\nstray", "t:3:", "belongs to no directive"},
	{"#DREREFERENCE 1\n#DREREFERENCE 2", "t:2:", "second document"},
	{"#DREREFERENCE 1\n#DREENDDOC\n#DRETITLE x", "t:3:", "second document"},
	{"#DREREFERENCE 1\n#DREENDDOC\nx", "t:3:", "after #DREENDDOC"},
	{"#DREREFERENCE 1\n#DREFIELD a", "t:2:", `name="value"`},
	{"#DREREFERENCE 1\n#DREFIELD a=\"{{.id}}\n#DREENDDOC", "t:2:", "does not end in a quote"},
	{"#DREFIELD a=\"1\"\nDREFIELD b=\"2\"", "t:2:", "belongs to no directive"},
	{"#DREREFERENCE 1\n{{if .no}}\n#DREFIELD a=\"\n{{end}}", "t:3:", "does not end in a quote"},
	{"#DREREFERENCE 1\n#DREFEILD a=\"1\"", "t:2:", "did you mean #DREFIELD"},
	{"#DREFIELD {{.title}}=\"1\"", "t:1:", "never from a value"},
	{"#DRE{{.title}} 1", "t:1:", "never from a value"},
	{"#DREFIELD _id=1", "t:1:", "cannot be named _id"},

	{"{\n\"a\": 1\n\"b\": 2}", "t:3:", "needs a comma"},
	{"{\"a\": {{if .no}}1{{else}}2{{end}}\n,\"b\": [1", "t:2:", "ends where"},
	{"{\"a\": 1,\n\"\\u0061\": 2}", "t:2:", "twice"},
	{"{\"a\": 1}\n{\"a\": 2}", "t:2:", "second document"},
	{`{"{{.title}}": 1}`, "t:1:", "never from a value"},
	{`{"a": {{.id}}.5}`, "t:1:", "put quotes"},
	{`{"a": "\{{.id}}"}`, "t:1:", "bad escape"},
	{`{"a": tru}`, "t:1:", "needs a value"},
	{`{{{if .no}}"a": 1{{end}} }`, "t:1:", "put a space"},
	{`{a: 1}`, "t:1:", "key in double quotes"},
	{`{"_id": [1]}`, "t:1:", "_id must be"},
	{`{"a":` + strings.Repeat("[", 200), "t:1:", "100 levels"},

	{"<DOCUMENT>\n<a>\n</DOCUMENT>", "t:3:", "needs </a>"},
	{"<DOCUMENT>\n<a>", "t:2:", "not closed"},
	{"<D><DOCUMENT/>\n<DOCUMENT/></D>", "t:2:", "second document"},
	{"<DOCUMENT/>\n<DOCUMENT/>", "t:2:", "second document"},
	{"<a>\nR&D</a>", "t:2:", "&amp;"},
	{"<a>&{{.title}};</a>", "t:1:", "&amp;"},
	{"<{{.title}}/>", "t:1:", "never from a value"},
	{"<a b={{.title}}/>", "t:1:", `needs ="value"`},
	{`<a b="1" b="2"/>`, "t:1:", "twice"},
	{`<!DOCTYPE a><a/>`, "t:1:", "DOCTYPE"},
	{`<a><?x {{.id}}?></a>`, "t:1:", "holds an action"},
	{"<a>\x01</a>", "t:1:", "U+0001"},
	{strings.Repeat("<a>", 200), "t:1:", "100 levels"},
}

func TestParseRefusesMalformedTemplates(t *testing.T) {
	for _, c := range malformed {
		_, err := Parse("t", c.source)
		if err == nil || !strings.HasPrefix(err.Error(), c.line) || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%.80s\ngot %v, want %s … %s", c.source, err, c.line, c.message)
		}
	}
}

func TestConditionsThatDependOnEachOtherAreAccepted(t *testing.T) {
	source := `{ `
	for _, name := range strings.Split("abcdefghijkl", "") {
		source += `{{if eq .title "` + name + `"}}{{fail "no"}}{{end}}{{if ne .größe "` + name + `"}}{{else}}{{fail "no"}}{{end}}`
		source += `"` + name + `": {{if .yes}}"y"{{end}}{{if not .yes}}"n"{{end}},`
	}
	if got := render(t, source+`"_id": "x"}`, document.Add, product()); strings.Count(string(got.Fields), `"y"`) != 12 || got.Reference != "x" {
		t.Errorf("got %s", got.Fields)
	}
}

func TestNewRefusesMisspeltColumns(t *testing.T) {
	for _, use := range []string{
		`{{.titel}}`, `<!--titel-->`, `{{.Title}}`, `{{if .no}}{{.titel}}{{end}}`, `{{index . "titel"}}`, `{{get $ "titel"}}`,
		`{{"titel" | index .}}`, `{{range .tags}}{{$.titel}}{{end}}`, `{{with .id}}{{else}}{{.titel}}{{end}}`,
		`{{$r := .}}{{$r.titel.x}}`, `{{with .}}{{.titel}}{{end}}`, `{{upper (default "" (.).titel)}}`,
		`{{define "x"}}{{.titel}}{{end}}{{template "x" .}}`,
	} {
		_, err := build("#DRETITLE\n"+use, product(), Options{})
		wantError(t, err, "t:2:", `did you mean "title"`)
	}
	_, err := build("<a><!--todo later--></a>", product(), Options{})
	wantError(t, err, `no column "todo later"`, "a comment needs a space")
}
