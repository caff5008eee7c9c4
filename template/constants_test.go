package template

import (
	"slices"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

func TestConstants(t *testing.T) {
	row := rowOf(integer("id", "7"), text("tag", "x"), null("none"))
	o := Options{Constants: []Constant{{"tag", `<"1>`}, {"n", "2"}, {"n", "3"}}}
	const tag, n, xml = `"<\"1>"`, `"n":["2","3"]}`, `<tag>&lt;"1&gt;</tag><n>2</n><n>3</n>`
	for _, c := range []struct{ source, fields, xml string }{
		{"", `{"id":7,"tag":["x",` + tag + `],"none":null,` + n, ""},
		{`{"a":{"tag":1}}`, `{"a":{"tag":1},"tag":` + tag + "," + n, ""},
		{`{"tag":[1,[2]],"n":{{.none}}}`, `{"tag":[1,[2],` + tag + "]," + n, ""},
		{"#DREREFERENCE {{.id}}\n#DREFIELD tag=\"{{.none}}\"\n#DREENDDOC", `{"tag":` + tag + "," + n, ""},
		{
			"<A><DOCUMENT><DREREFERENCE>{{.id}}</DREREFERENCE><tag>{{.tag}}</tag></DOCUMENT></A>", `{"tag":["x",` + tag + "]," + n,
			"<A><DOCUMENT><DREREFERENCE>7</DREREFERENCE><tag>x</tag>" + xml + "</DOCUMENT></A>",
		},
		{`<DOCUMENT a="{{.id}}"/>`, `{"@a":"7","tag":` + tag + "," + n, `<DOCUMENT a="7">` + xml + "</DOCUMENT>"},
	} {
		r := mustBuild(t, c.source, row, o)
		got, _, err := r.Render([]byte(`{"n":0}`), document.Update, row)
		if err != nil || string(got.Fields) != c.fields || string(got.XML) != c.xml || slices.Contains(got.Clear, "tag") {
			t.Errorf("%s\ngot %s %s %q %v", c.source, got.Fields, got.XML, got.Clear, err)
		}
		if got, _, _ = r.Render(nil, document.Remove, row); got.Fields != nil {
			t.Errorf("a remove has the fields %s", got.Fields)
		}
	}
}

func TestBadConstants(t *testing.T) {
	row := rowOf(integer("id", "7"))
	for _, name := range []string{"", "_id", "DreReference", "DRECONTENT", "a b", "DOCUMENT", "\xff"} {
		_, err := build("<DOCUMENT><a>{{.id}}</a></DOCUMENT>", row, Options{Constants: []Constant{{name, "x"}}})
		wantError(t, err, "constant field")
	}
	o := Options{Constants: []Constant{{"a", "0123456789"}}, MaxDocumentSize: 20}
	for source, want := range map[string]string{"": errTooLarge.Error(), "<DREREFERENCE>{{.id}}</DREREFERENCE>": "put <DOCUMENT> around"} {
		_, _, err := mustBuild(t, source, row, o).Render(nil, document.Add, row)
		wantError(t, err, want)
	}
}
