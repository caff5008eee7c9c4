package template

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
)

// shop returns two products. The first has the tags given and two variants, of
// which one has stock. The second has no children.
func shop(tags ...document.Value) *document.Rows {
	rowsOf := func(columns string, cells ...document.Value) *document.Rows {
		rows := &document.Rows{Columns: strings.Fields(columns)}
		for _, v := range cells {
			rows.Append(v)
		}
		return rows
	}
	n, s := func(digits string) document.Value { return valueOf(document.Integer, digits) }, document.TextValue
	variants := rowsOf("sku size", s("L1"), document.Value{}, s("S1"), n("100"))
	variants.SubTables = []document.SubTable{{Name: "Stock", Rows: rowsOf("site count", s("x"), n("3"), s("y"), n("0")), Of: [][]int{nil, {0, 1}}}}
	var all []int
	for i := range tags {
		all = append(all, i)
	}
	products := rowsOf("id name", n("1"), s("Tea"), n("2"), s("Cup"))
	products.SubTables = []document.SubTable{
		{Name: "Tags", Rows: rowsOf("tag", tags...), Of: [][]int{all, nil}},
		{Name: "Variants", Rows: variants, Of: [][]int{{1, 0}, nil}},
	}
	return products
}

func twoTags() *document.Rows { return shop(document.TextValue("a&b"), document.TextValue(`"c"`)) }

// sources are the templates of shop's tables. An empty one is none.
type sources struct{ product, tags, variants, stock string }

func shopTables(fragments [3]*Fragment) []SubTable {
	return []SubTable{
		{Name: "Tags", Columns: []string{"tag"}, Template: fragments[0]},
		{Name: "Variants", Columns: []string{"sku", "size"}, Template: fragments[1], SubTables: []SubTable{
			{Name: "Stock", Columns: []string{"site", "count"}, Template: fragments[2]},
		}},
	}
}

func (s sources) build(o Options) (*Renderer, error) {
	var fragments [3]*Fragment
	for i, source := range []string{s.tags, s.variants, s.stock} {
		var err error
		if source == "" {
			continue
		} else if fragments[i], err = ParseFragment("f", source); err != nil {
			return nil, err
		}
	}
	o.SubTables = shopTables(fragments)
	return build(s.product, shop().Row(0), o)
}

func (s sources) mustBuild(t failer, o Options) *Renderer {
	t.Helper()
	r, err := s.build(o)
	if err != nil {
		t.Fatalf("%q\n%v", s, err)
	}
	return r
}

var flatShops = map[string]sources{
	"none": {},
	"idx": {
		"#DREREFERENCE p<!--id-->\n<!--Tags-->\n#DREFIELD tag=\"own\"\n  <!--Variants-->\n#DREENDDOC",
		"#DREFIELD tag=\"<!--tag-->\"\r\n", "#DREFIELD sku=\"<!--sku-->\"\n<!--Stock-->\n#DREFIELD size=\"<!--size-->\"", "#DREFIELD site=<!--site-->",
	},
	"json": {
		`{"_id": "p{{.id}}", "tags": [<!--Tags-->, "own"], "variants": {{.Variants}}}`,
		`"{{.tag}}",`, `{"_id": {{.sku}}, "stock": [{{.Stock}}]}`, `{{.site}}, {{.count}}`,
	},
	"xml": {
		`<DOCUMENT><DREREFERENCE>p<!--id--></DREREFERENCE><!--Tags--><tag>own</tag><all><!--Variants--></all></DOCUMENT>`,
		`<tag><!--tag--></tag>`, `<v sku="{{.sku}}"><!--Stock--></v>`, `<site>{{.site}}</site>`,
	},
}

const (
	tagsJSON     = `[{"tag":"a&b"},{"tag":"\"c\""}]`
	variantsJSON = `[{"sku":"S1","size":100,"Stock":[{"site":"x","count":3},{"site":"y","count":0}]},{"sku":"L1","size":null,"Stock":[]}]`
)

func TestSubTables(t *testing.T) {
	for _, c := range []struct {
		sources
		full, childless, cleared string
	}{
		{flatShops["none"], `{"id":1,"name":"Tea","Tags":` + tagsJSON + `,"Variants":` + variantsJSON + `}`, `{"id":2,"name":"Cup","Tags":[],"Variants":[]}`, ""},
		{flatShops["idx"], `{"tag":["a&b","\"c\"","own"],"sku":["S1","L1"],"site":["x","y"],"size":"100"}`, `{"tag":"own"}`, "site size sku"},
		{flatShops["json"], `{"tags":["a&b","\"c\"","own"],"variants":[{"_id":"S1","stock":["x",3,"y",0]},{"_id":"L1","stock":[]}]}`, `{"tags":["own"],"variants":[]}`, ""},
		{flatShops["xml"], `{"tag":["a&b","\"c\"","own"],"all":{"v":[{"@sku":"S1","site":["x","y"]},{"@sku":"L1"}]}}`, `{"tag":"own"}`, "all"},

		// Lists.
		{sources{product: `{"v": <!--Variants-->, "t": {{toJson .Tags}}}`}, `{"v":` + variantsJSON + `,"t":` + tagsJSON + `}`, `{"v":[],"t":[]}`, ""},
		{sources{product: `{ {{if .Tags}}"n": {{len .Tags}}{{end}}, "sku": {{(last .Variants).sku | lower}}}`}, `{"n":2,"sku":"l1"}`, `{"sku":""}`, "n"},
		{
			sources{product: "#DRETITLE x\n{{range $i, $v := .Variants}}{{range .Stock}}#DREFIELD s=\"{{$.id}}{{$v.sku}}{{.site}}\"\n{{end}}{{end}}"},
			`{"DRETITLE":"x","s":["1S1x","1S1y"]}`, `{"DRETITLE":"x"}`, "s",
		},
		{sources{product: `{"k": {{keys .}}}`}, `{"k":["Tags","Variants","id","name"]}`, `{"k":["Tags","Variants","id","name"]}`, ""},
		{sources{product: `{"k": "{{range .Tags}}{{$_ := set . "new" 1}}{{.new}}{{end}}"}`}, `{"k":"11"}`, `{"k":""}`, ""},

		// Text.
		{sources{product: "#DREFIELD t=\"<!--Tags-->\"\n#DRECONTENT\n<!--Tags-->", tags: "<!--tag-->; \n"}, `{"t":"a&b; \"c\"; ","DRECONTENT":"a&b; \n\"c\"; "}`, `{}`, "t"},
		{sources{product: "#DRETITLE\n<!--Variants-->", variants: "<!--size-->"}, `{"DRETITLE":"100"}`, `{}`, "DRETITLE"},
		{sources{product: `{"t": "{{.Tags}}", "u": {{.Tags}}}`, tags: `{{.tag}}`}, `{"t":"a&b\"c\"","u":["a&b","\"c\""]}`, `{"t":"","u":[]}`, ""},
		{sources{product: `{"t": "{{.Variants}}"}`, variants: `{{.sku}}:{{.Stock}}\n`, stock: ` {{.site}}`}, `{"t":"S1: x y\nL1:\n"}`, `{"t":""}`, ""},
		{sources{product: `<d><t a="{{.Variants}}">{{.Variants}}</t></d>`, variants: `{{.sku}} &amp; `}, `{"t":{"@a":"S1 & L1 & ","#text":"S1 & L1 & "}}`, `{}`, "t"},

		// Branches and helpers, on both sides.
		{
			sources{product: "#DREREFERENCE p<!--id-->\n{{if .Variants}}\n<!--Variants--><!--Tags-->\n{{end}}", tags: "#DREFIELD t=\"{{upper $.tag}}\"", variants: "{{if .size}}#DREFIELD n=\"{{len .Stock}}\"{{end}}"},
			`{"n":"2","t":["A&B","\"C\""]}`, `{}`, "n t",
		},
		{sources{product: `{"v": [1, {{.Variants}}]}`, variants: `{{if not .size}}{{.sku}}{{else}}{{.Stock}}{{end}}`}, `{"v":[1,[{"site":"x","count":3},{"site":"y","count":0}],"L1"]}`, `{"v":[1]}`, ""},
		{sources{product: "<d><!--Variants--></d>", variants: "<!--Stock-->", stock: "<!-- note --><s>{{.site}}</s>"}, `{"s":["x","y"]}`, `{}`, "s"},
	} {
		r, rows := c.mustBuild(t, Options{}), twoTags()
		for i, want := range []string{c.full, c.childless, c.full} {
			got, _, err := r.Render([]byte("before"), document.Update, rows.Row(i%2))
			if err != nil || string(got.Fields) != want {
				t.Errorf("%q\n got %s, %v\nwant %s", c.sources, got.Fields, err, want)
			}
			if cleared := strings.Join(got.Clear, " "); cleared != []string{"", c.cleared}[i%2] {
				t.Errorf("%q: row %d clears %q", c.sources, i%2, cleared)
			}
		}
	}
}

func TestSubTablesInTheXML(t *testing.T) {
	got, _, err := flatShops["xml"].mustBuild(t, Options{}).Render(nil, document.Add, twoTags().Row(0))
	want := `<DOCUMENT><DREREFERENCE>p1</DREREFERENCE><tag>a&amp;b</tag><tag>"c"</tag><tag>own</tag>` +
		`<all><v sku="S1"><site>x</site><site>y</site></v><v sku="L1"></v></all></DOCUMENT>`
	if err != nil || string(got.XML) != want {
		t.Errorf("got %s, %v", got.XML, err)
	}
}

func TestSubTableMistakesStopTheTask(t *testing.T) {
	const field = `#DREFIELD t="<!--tag-->"`
	for want, s := range map[string]sources{
		"sub-table Tags: it has a Template, but its parent has none":  {tags: field},
		"sub-table Stock: it has a Template, but its parent has none": {product: `{"v": {{.Variants}}}`, stock: "1"},
		"t: the template of the sub-table Tags is never used":         {product: "#DRETITLE {{len .Tags}}", tags: field},
		"f: the template of the sub-table Stock is never used":        {product: `{"v": {{.Variants}}}`, variants: "1", stock: "1"},
		"t:1: the reference depends on the sub-table Tags":            {product: "#DREREFERENCE {{if .Tags}}x{{end}}{{.id}}"},
		"t:2: the reference depends on the sub-table Tags":            {product: "{{$r := 1}}\n#DREREFERENCE {{toJson . | sha1sum}}"},
		"t:2: the template of Tags gives directives":                  {product: "#DRETITLE x\n#DREFIELD a=\"<!--Tags-->\"", tags: field},
		"t:1: the template of Tags gives elements":                    {product: `<d><a b="<!--Tags-->"/></d>`, tags: "<t/>"},
		"t:1: the template of Tags gives only text":                   {product: `<d><!--Tags--></d>`, tags: "{{.tag}}"},
		"t:2: the sub-table Tags belongs to no directive":             {product: "#DREREFERENCE <!--id-->\n<!--Tags-->", tags: "<t/>"},
		`t:2: "{{…}}" belongs to no directive`:                        {product: "#DREREFERENCE <!--id-->\n<!--name-->"},
		`t:3: "more" belongs to no directive`:                         {product: "#DRECONTENT\n<!--Tags-->\nmore", tags: field},
		"a sub-table is a key's value":                                {product: `{"a": 1, <!--Tags-->}`, tags: `"t": 1`},
		"f:1: the template is IDX, but its parent's is JSON":          {product: `{"a": <!--Tags-->}`, tags: field},
		"f:1: the template stands inside a string":                    {product: `{"a": "<!--Tags-->"}`, tags: `{"t": 1}`},
		"f:1: the JSON has a ] that closes nothing":                   {product: `{"a": [<!--Tags-->]}`, tags: `1], "b": [2`},
		"f:1: <t> is not closed":                                      {product: `<d><!--Tags--></d>`, tags: "<t>"},
		"f:1: <DREREFERENCE> cannot be in a sub-table's template":     {product: `<d><!--Tags--></d>`, tags: "<DREREFERENCE/>"},
		"f:2: #DREENDDOC cannot be in a sub-table's template":         {product: "#DRETITLE\n<!--Tags-->", tags: field + "\n#DREENDDOC"},
		`sub-table Tags: f:1: the query has no column "id"`:           {product: `{"a": <!--Tags-->}`, tags: `{{$.id}}`},
		"f:1: upper takes 1 arguments":                                {product: `{"a": <!--Tags-->}`, tags: `{{upper}}`},
		"f:1: the template is empty":                                  {product: `{"a": <!--Tags-->}`, tags: "\n"},
		`did you mean "Tags"`:                                         {product: `{"a": <!--tags-->}`},
		"Tags is a list of rows, so it has no .tag":                   {product: `{"a": {{.Tags.tag}}}`},
	} {
		_, err := s.build(Options{})
		wantError(t, err, want)
	}
	for _, action := range []string{
		`{{range .Variants}}{{.sky}}{{end}}`, `{{range $i, $v := .Variants}}{{$v.sky}}{{end}}`, `{{(first .Variants).sky}}`,
		`{{with .Variants | reverse}}{{range .}}{{index . "sky"}}{{end}}{{end}}`, `{{index .Variants 0 "sky"}}`,
		`{{define "v"}}{{.sky}}{{end}}{{range index . "Variants"}}{{template "v" .}}{{end}}`,
	} {
		_, err := sources{product: "#DRETITLE " + action}.build(Options{})
		wantError(t, err, "t:1: sub-table Variants", `did you mean "sku"`)
	}
	for want, subTables := range map[string][]SubTable{
		"a column of the same name":   {{Name: "title"}},
		"comes twice":                 {{Name: "A"}, {Name: "A"}},
		"no field can have this name": {{Name: "_id"}},
		`B: the query gives two`:      {{Name: "A", SubTables: []SubTable{{Name: "B", Columns: []string{"x", "x"}}}}},
	} {
		_, err := build("", product(), Options{SubTables: subTables})
		wantError(t, err, want)
	}
}

func TestFaultyChildrenAreRowErrors(t *testing.T) {
	all := []sources{
		{product: `{"t": {{.Tags}}}`},
		{product: `{"t": {{toJson .Tags}}}`},
		{product: `#DRETITLE {{range .Tags}}{{upper .tag}}{{end}}`},
		{product: `#DRETITLE <!--Tags-->`, tags: "<!--tag-->"},
	}
	for _, s := range flatShops {
		all = append(all, s)
	}
	for _, s := range all {
		r := s.mustBuild(t, Options{MaxDocumentSize: 1000})
		bare := rowOf(integer("id", "1"), text("name", "Tea")).Rows
		for want, rows := range map[string]*document.Rows{
			`sub-table Tags: column "tag" is not valid UTF-8`: shop(document.TextValue("ok"), document.TextValue("caf\xe9")),
			"larger than MaxDocumentSize":                     shop(slices.Repeat([]document.Value{document.TextValue("0123456789")}, 101)...),
			"sub-table Tags: the row comes without it":        bare,
		} {
			change, _, err := r.Render(nil, document.Add, rows.Row(0))
			if wantError(t, err, want); !strings.HasSuffix(change.Reference, "1") {
				t.Errorf("%q: the faulty row has the reference %q", s, change.Reference)
			}
			if _, _, err := r.Render(nil, document.Add, twoTags().Row(0)); err != nil {
				t.Errorf("%q: the next row: %v", s, err)
			}
		}
	}
}

func TestRemovesNeedNoSubTables(t *testing.T) {
	for name, s := range flatShops {
		r := s.mustBuild(t, Options{})
		added, _, _ := r.Render(nil, document.Add, twoTags().Row(0))
		removed, _, err := r.Render(nil, document.Remove, rowOf(integer("id", "1"), null("name")))
		alone := render(t, s.product, document.Remove, rowOf(integer("id", "1")))
		if err != nil || removed.Reference != added.Reference || alone.Reference != added.Reference {
			t.Errorf("%s: added %q, but removed %q and %q: %v", name, added.Reference, removed.Reference, alone.Reference, err)
		}
	}
}

func TestChildValuesCannotForgeStructure(t *testing.T) {
	piece := rapid.SampledFrom([]string{`"`, `\`, "]", ",", "\n#DREENDDOC\n", "\n#DREFIELD x=\"", "</tag>", "]]>", "&", "<!--id-->", "{{.id}}", "é", " "})
	rapid.Check(t, func(t *rapid.T) {
		var tags []document.Value
		var want []string
		for _, pieces := range rapid.SliceOfN(rapid.SliceOfN(piece, 1, 4), 1, 5).Draw(t, "tags") {
			tags, want = append(tags, document.TextValue(strings.Join(pieces, ""))), append(want, strings.Join(pieces, ""))
		}
		want = append(want, "own")
		for _, name := range []string{"idx", "json", "xml"} {
			change, _, err := flatShops[name].mustBuild(t, Options{}).Render(nil, document.Add, shop(tags...).Row(0))
			if err != nil {
				t.Fatal(err)
			}
			var got, inXML struct {
				Tag  []string `xml:"tag"`
				Tags []string
			}
			if err := json.Unmarshal(change.Fields, &got); err != nil || !cmp.Equal(append(got.Tag, got.Tags...), want) {
				t.Fatalf("%s: %s, %v", name, change.Fields, err)
			}
			if name == "xml" && (xml.Unmarshal(change.XML, &inXML) != nil || !cmp.Equal(inXML.Tag, want)) {
				t.Fatalf("the XML is %s", change.XML)
			}
		}
	})
}

func numberedTags(n int) *document.Rows {
	var tags []document.Value
	for i := range n {
		tags = append(tags, document.TextValue(fmt.Sprint("tag ", i)))
	}
	return shop(tags...)
}

func TestChildrenCostNoAllocationsAndNoLayouts(t *testing.T) {
	rows, buf := numberedTags(50), make([]byte, 0, 1<<16)
	for name, s := range flatShops {
		r := s.mustBuild(t, Options{})
		if n := testing.AllocsPerRun(20, func() {
			if _, _, err := r.Render(buf, document.Update, rows.Row(0)); err != nil {
				t.Fatal(err)
			}
		}); n > 1 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
	r := sources{product: "#DRETITLE {{upper .name}}\n<!--Tags-->", tags: "#DREFIELD t=<!--tag-->"}.mustBuild(t, Options{})
	for n := range 20 {
		if _, _, err := r.Render(buf, document.Add, numberedTags(n).Row(0)); err != nil {
			t.Fatal(err)
		}
	}
	if n := len(r.document.machine.layouts); n != 1 {
		t.Errorf("%d layouts, want one for any number of children", n)
	}
}

func BenchmarkRenderSubTables(b *testing.B) {
	for name, s := range flatShops {
		b.Run(name, func(b *testing.B) {
			r, row, buf := s.mustBuild(b, Options{}), numberedTags(4).Row(0), make([]byte, 0, 4096)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := r.Render(buf, document.Add, row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzFragments(f *testing.F) {
	for _, s := range flatShops {
		f.Add(s.product, s.tags, s.variants, s.stock)
	}
	f.Fuzz(func(t *testing.T, product, tags, variants, stock string) {
		r, err := sources{product, tags, variants, stock}.build(Options{MaxDocumentSize: 1 << 16})
		if err != nil {
			return
		}
		for i := range 2 {
			change, _, err := r.Render(nil, document.Update, twoTags().Row(i))
			if err == nil && (!json.Valid(change.Fields) || change.XML != nil && xml.Unmarshal(change.XML, new(struct{})) != nil) {
				t.Fatalf("malformed: %s\n%s", change.Fields, change.XML)
			}
		}
	})
}
