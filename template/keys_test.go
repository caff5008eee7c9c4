package template

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
)

func TestKeysHoldTheKeyOfEveryReference(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "-", "/", "%", "%2F", "%null", "é", " ", "p"})
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "columns")]
		cells := []column{text("other", piece.Draw(t, "other"))}
		var key []string
		shape := rapid.SampledFrom([]string{"", "p-", "{{.other}}-"}).Draw(t, "start")
		for _, name := range names {
			kind := rapid.SampledFrom([]document.Kind{document.Text, document.Text, document.Binary, document.Null}).Draw(t, "kind")
			v := valueOf(kind, strings.Join(rapid.SliceOfN(piece, 0, 2).Draw(t, "text"), ""))
			if key = append(key, v.String()); kind == document.Null {
				v.Data, key[len(key)-1] = nil, NullKey
			}
			cells = append(cells, column{name, v})
			shape += "{{." + name + "}}" + rapid.SampledFrom([]string{"", "-", "/", "é", "-{{.a}}"}).Draw(t, "after")
		}
		source := rapid.SampledFrom([]string{
			"", "#DRETITLE {{.a}}", "#DREREFERENCE " + shape + "\n#DRETITLE {{if .a}}{{upper .a}}{{end}}",
			`{"_id": "` + shape + `"}`, "<d><DREREFERENCE>" + shape + "</DREREFERENCE></d>",
		}).Draw(t, "template")
		row := rowOf(cells...)
		r := mustBuild(t, source, row, Options{ReferenceColumns: names, ReferencePrefix: rapid.SampledFrom([]string{"", "p/"}).Draw(t, "prefix")})
		change, _, err := r.Render(nil, document.Remove, row)
		if err != nil {
			return
		}
		if prefix, suffix := r.Affixes(); !strings.HasPrefix(change.Reference, prefix) || !strings.HasSuffix(change.Reference, suffix) {
			t.Fatalf("%q lacks the affixes %q and %q", change.Reference, prefix, suffix)
		}
		keys, ok := r.Keys(change.Reference)
		if !ok && len(names) > 1 && strings.Contains(source, shape) {
			return // too many splits
		}
		if !slices.ContainsFunc(keys, func(k []string) bool { return slices.Equal(k, key) }) {
			t.Fatalf("%q gives %q, %v, without %q", change.Reference, keys, ok, key)
		}
	})
}

func TestKeys(t *testing.T) {
	const none, unknown = "", "unknown"
	for _, c := range []struct{ shape, columns, reference, want string }{
		{"", "a", "x:1/2%", "1/2%"},
		{"", "a", "y:1", none},
		{"", "a", "x:", none},
		{"", "a b", "x:a%2Fb%252F/%null", "a/b%2F,NULL"},
		{"", "a b", "x:/", ","},
		{"", "a b", "x:1", none},
		{"", "a b", "x:1/2/3", none},
		{"", "a b", "x:5%/2", none},
		{"p{{.a}}-{{.b}}.", "b a", "x:p1-2-3.", "2-3,1 3,1-2"},
		{"p{{.a}}-{{.b}}.", "a b", "x:p1-.", "1, 1,NULL"},
		{"p{{.a}}-{{.b}}.", "a b", "x:p1-2", none},
		{"{{.a}}-{{.a}}", "a", "x:1-2-1-2", "1-2"},
		{"{{.b}}-{{.a}}", "a", "x:1-2-3", "2-3 3"},
		{"{{.a}}-{{.b}}", "a b", "x:1" + strings.Repeat("-1", 65), unknown},
		{"{{.a}}", "a b", "x:1", unknown},
		{"{{upper .a}}", "a", "x:1", unknown},
		{"{{if .b}}b{{end}}{{.a}}", "a", "x:1", unknown},
	} {
		source := ""
		if c.shape != "" {
			source = "#DREREFERENCE " + c.shape
		}
		r := mustBuild(t, source, rowOf(null("a"), null("b")), Options{ReferenceColumns: strings.Fields(c.columns), ReferencePrefix: "x:"})
		keys, ok := r.Keys(c.reference)
		var got []string
		for _, key := range keys {
			got = append(got, strings.ReplaceAll(strings.Join(key, ","), NullKey, "NULL"))
		}
		if !ok {
			got = append(got, unknown)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q gives %q, want %q", c.shape, c.reference, got, c.want)
		}
	}
}

func TestAffixesAndReferenceColumns(t *testing.T) {
	for _, c := range []struct{ source, prefix, suffix, columns string }{
		{"#DRETITLE {{.id}}", "", "", ""},
		{"#DREREFERENCE p-{{.id}}/{{.title}}/{{.id}}.html\n#DRETITLE {{.price}}", "p-", ".html", "id title"},
		{`{"_id": "p\/{{upper .title}}!", "t": [{{range .tags}}{{.}},{{end}}]}`, "p/", "!", "title"},
		{"{{$x := .id}}<d><DREREFERENCE> a&amp;{{$x}} </DREREFERENCE></d>", "a&", "", "id"},
		{"{{if .yes}}#DREREFERENCE p-é{{.id}}.a.z{{else}}#DREREFERENCE p-è{{.id}}.z{{end}}", "p-", ".z", "yes id"},
		{"#DREREFERENCE p{{range .tags}}{{.}}{{end}}", "", "", "tags"},
	} {
		if prefix, suffix := mustBuild(t, c.source, product(), Options{ReferencePrefix: "x:"}).Affixes(); prefix != "x:"+c.prefix || suffix != c.suffix {
			t.Errorf("%s: the affixes are %q and %q", c.source, prefix, suffix)
		}
		parsed, err := Parse("t", c.source)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.columns, strings.Join(parsed.ReferenceColumns(), " ")); diff != "" {
			t.Errorf("%s: %s", c.source, diff)
		}
	}
}
