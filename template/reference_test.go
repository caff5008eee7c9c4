package template

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
)

func TestRowWithoutTemplate(t *testing.T) {
	row := rowOf(integer("_id", "1"), text(`a"b`, "x\n"), null("n"), column{"j", valueOf(document.JSON, `"\u00e9"`)})
	got, buf, err := mustBuild(t, "", row, Options{ReferencePrefix: "p:"}).Render([]byte("before"), document.Update, row)
	const want = `{"a\"b":"x\n","n":null,"j":"\u00e9"}`
	if err != nil || got.Reference != "p:1" || string(got.Fields) != want || string(buf) != "before"+want || got.Clear != nil {
		t.Errorf("got %+v, %s, %v", got, buf, err)
	}

	_, err = build("", row, Options{ReferenceColumns: []string{"n"}})
	wantError(t, err, "_id", "AS")
	_, err = build("", rowOf(null("a"), null("a")), Options{})
	wantError(t, err, `two columns named "a"`)
	_, err = build("", rowOf(null("id")), Options{ReferenceColumns: []string{"ID"}})
	wantError(t, err, `did you mean "id"`)
	_, err = build("", rowOf(null("id")), Options{ReferenceColumns: []string{}})
	wantError(t, err, "set ReferenceColumns")
	_, _, err = mustBuild(t, "", row, Options{}).Render(nil, document.Add, product())
	wantError(t, err, "the row has the columns")
	_, _, err = mustBuild(t, "", row, Options{RemoveOnly: true}).Render(nil, document.Add, row)
	wantError(t, err, "only removes")
	_, _, err = mustBuild(t, "", product(), Options{}).Render(nil, document.Add, product())
	wantError(t, err, `column "bad"`)
}

func TestRemoveNeedsOnlyTheColumnsOfTheReference(t *testing.T) {
	full := rowOf(integer("id", "7"), text("kind", "a"), text("title", "T"), null("tags"))
	short := rowOf(integer("id", "7"), text("kind", "a"))
	for _, c := range [][2]string{
		{"#DREREFERENCE <!--id-->\n#DRETITLE <!--title-->\n#DREENDDOC", "7"},
		{"{{$t := .title}}{{$k := upper .kind}}#DREREFERENCE {{$k}}{{.id}}\n{{range .tags}}#DREFIELD t={{$t}}\n{{end}}", "A7"},
		{"{{$p := \"x\"}}{{if eq .kind \"a\"}}{{$p = \"y\"}}{{end}}#DREREFERENCE {{$p}}{{.id}}\n#DRETITLE {{$p := .title}}{{$p}}", "y7"},
		{"#DREREFERENCE {{if ne .kind \"a\"}}other{{else}}a{{end}}/{{.id}}{{if .title}}\n#DRETITLE x{{end}}", "a/7"},
		{"{{define \"l\"}}{{lower .}}{{end}}#DREREFERENCE {{template \"l\" .kind}}\n#DRETITLE {{template \"l\" .title}}", "a"},
		{"{{define \"n\"}}{{.}}{{if gt . 5}}{{template \"n\" sub . 1}}{{end}}{{end}}#DREREFERENCE {{template \"n\" .id}}\n#DRETITLE {{.title}}", "765"},
		{"#DREREFERENCE {{range until 9}}{{if eq . 2}}{{break}}{{end}}{{.}}{{end}}\n#DRETITLE {{.title}}", "01"},
		{"{{$d := dict}}{{$_ := set $d \"k\" .id}}#DREREFERENCE {{$d.k}}\n#DRETITLE {{.title}}", "7"},
		{"{{$d := dict}}{{$_ := set $d \"k\" .title}}#DREREFERENCE {{.id}}\n#DRETITLE {{$d.k}}", "7"},
		{`{"t": {{if .title}}{{.title}}{{else}}0{{end}}, "all": {{toJson .}}, "_id": {{.id}}}`, "7"},
		{`<DOCUMENT>{{if .title}}<t>{{end}}x{{if .title}}</t>{{end}}<DREREFERENCE>{{.id}}</DREREFERENCE></DOCUMENT>`, "7"},
		{"{{define \"n\"}}{{if gt . 5}}{{.}}{{template \"n\" sub . 1}}{{end}}{{end}}#DREREFERENCE p{{template \"n\" .id}}", "p76"},
		{"#DREREFERENCE a{{if eq .id 1}}{{else}} {{end}}{{if .kind}}b{{end}}", "a b"},
		{`{"t": {{.title}}}`, "7"},
	} {
		added, removed := render(t, c[0], document.Add, full), render(t, c[0], document.Remove, short)
		if added.Reference != c[1] || removed.Reference != c[1] {
			t.Errorf("%s\nadds %q and removes %q, want %q", c[0], added.Reference, removed.Reference, c[1])
		}
	}
	_, err := build("#DREREFERENCE {{.title}}", short, Options{RemoveOnly: true})
	wantError(t, err, `no column "title"`)
}

func TestFaultyReferences(t *testing.T) {
	for _, c := range []struct{ source, key, message, fallback string }{
		{"#DRETITLE x", "none", `column "none" is NULL`, ""},
		{"#DRETITLE x", "blank", `column "blank" is empty`, ""},
		{"#DRETITLE x", "bad", `column "bad" is not valid UTF-8`, ""},
		{"#DREREFERENCE p-{{.none}}", "id", `column "none"`, "x:7"},
		{"#DREREFERENCE {{.blank}}", "missing", "NULL or empty", ""},
		{"#DREREFERENCE {{.bad}}", "id", `column "bad"`, "x:7"},
		{`{"_id": {{toJson .none}}}`, "id", "NULL or empty", "x:7"},
		{`{ {{if .no}}"_id": 1{{end}} }`, "id", "no reference", "x:7"},
	} {
		r := mustBuild(t, c.source, product(), Options{ReferenceColumns: []string{c.key}, ReferencePrefix: "x:"})
		for _, op := range []document.Op{document.Add, document.Remove} {
			got, _, err := r.Render(nil, op, product())
			if wantError(t, err, c.message); got.Reference != c.fallback {
				t.Errorf("%s: %v has the reference %q", c.source, op, got.Reference)
			}
		}
	}
}

func TestPrefixReachesTheXML(t *testing.T) {
	r := mustBuild(t, "<DOCUMENT><DREREFERENCE>{{.id}}</DREREFERENCE></DOCUMENT>", product(), Options{ReferencePrefix: "a&"})
	got, _, err := r.Render(nil, document.Add, product())
	if err != nil || got.Reference != "a&7" || string(got.XML) != "<DOCUMENT><DREREFERENCE>a&amp;7</DREREFERENCE></DOCUMENT>" {
		t.Errorf("got %q, %s, %v", got.Reference, got.XML, err)
	}
}

func TestCompositeReferenceNeverChanges(t *testing.T) {
	row := rowOf(text("a", "O'Brien/5%"), null("b"), column{"c", valueOf(document.Binary, "\xff\xff\xff\x00")}, integer("d", "1"))
	got, _, err := mustBuild(t, "", row, Options{ReferenceColumns: row.Rows.Columns}).Render(nil, document.Remove, row)
	if want := "O'Brien%2F5%25/%null/%2F%2F%2F%2FAA==/1"; err != nil || got.Reference != want {
		t.Errorf("got %q, %v, want %q", got.Reference, err, want)
	}
}

func TestDifferentCompositeKeysGiveDifferentReferences(t *testing.T) {
	part := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"/", "%", "%2F", "%25", "%null", "null", "a"}), 0, 2), func(s []string) string {
		return strings.Join(s, "")
	})
	r := mustBuild(t, "", rowOf(null("a"), null("b"), null("c")), Options{ReferenceColumns: []string{"a", "b", "c"}})
	type key [3]struct {
		null bool
		text string
	}
	seen := map[string]key{}
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			var k key
			columns := []column{null("a"), null("b"), null("c")}
			for i := range k {
				if k[i].null = rapid.IntRange(0, 4).Draw(t, "null") == 4; !k[i].null {
					k[i].text = part.Draw(t, "part")
					columns[i].value = document.TextValue(k[i].text)
				}
			}
			got, _, err := r.Render(nil, document.Remove, rowOf(columns...))
			if other, ok := seen[got.Reference]; err != nil || ok && other != k {
				t.Fatalf("%v and %v both give %q (%v)", k, other, got.Reference, err)
			}
			seen[got.Reference] = k
		}
	})
}
