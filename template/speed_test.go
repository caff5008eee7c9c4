package template

import (
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

const wideIDX = "#DREREFERENCE p{{.id}}\n#DREFIELD price=\"{{.price}}\"\n#DREFIELD note=\"{{.note}}\"\n#DRETITLE {{.title}}\n#DRECONTENT\n{{.body}}\n#DREENDDOC"

var flatTemplates = map[string]string{
	"none": "",
	"idx":  wideIDX,
	"json": `{"_id": {{.id}}, "price": {{.price}}, "note": {{.note}}, "title": "{{.title}}", "body": "{{index . "body"}}"}`,
	"xml":  `<DOCUMENT><DREREFERENCE><!--id--></DREREFERENCE><n><!--note--></n><t p="{{.price}}">{{.title}}</t><b>{{.body}}</b></DOCUMENT>`,
}

// wideRow has 600 bytes.
func wideRow() document.Row {
	return rowOf(integer("id", "123456"), column{"price", valueOf(document.Number, "19.90")}, null("note"),
		text("title", strings.Repeat("Tea ", 10)), text("body", strings.Repeat("Leaves in hot water. ", 26)+"\"x\""))
}

func TestFlatPathsAllocateOnlyTheReference(t *testing.T) {
	row, buf := wideRow(), make([]byte, 0, 4096)
	for name, source := range flatTemplates {
		r := mustBuild(t, source, row, Options{})
		for _, op := range []document.Op{document.Add, document.Update, document.Remove} {
			if n := testing.AllocsPerRun(20, func() {
				if _, _, err := r.Render(buf, op, row); err != nil {
					t.Fatal(err)
				}
			}); n > 1 {
				t.Errorf("%s: %v makes %v allocations", name, op, n)
			}
		}
	}
}

var logicTemplates = map[string]string{
	"json": `{"_id": "{{.id}}", "title": "{{.title}}", "heading": "{{upper .title}}", "content": "{{.body}}",
		"words": [{{range splitList " " (lower .title)}}"{{.}}",{{end}}],
		{{if .price}}"price": {{.price}}, "band": "{{if lt .price 100}}low{{else}}high{{end}}",{{end}}
		{{if .updated}}"day": "{{date "2006-01-02" .updated}}"{{end}} }`,
	"idx": `#DREREFERENCE {{printf "%s-%08d" .status .id}}
#DRETITLE {{.title | trim | trunc 20}}
#DREFIELD note="{{.note | default "none"}}"
{{range $i, $tag := .tags}}{{if and (lt $i 5) (ne $tag "old")}}
#DREFIELD tag="{{$tag | replace " " "-"}}"
{{end}}{{end}}
{{with .price}}#DREFIELD gross="{{round (mul . 1.2) 2}}"{{end}}
#DRECONTENT
{{.body}}`,
	"xml": `<DOCUMENT><DREREFERENCE>{{.id}}</DREREFERENCE>{{$live := eq .status "new" "active"}}
		<state live="{{$live}}">{{if not $live}}hidden{{else if gt .updated "2025-01-01"}}fresh{{else}}{{title .status}}{{end}}</state>
		<name>{{coalesce .note .title | trimSuffix "."}}</name><tags n="{{len .tags}}">{{join ", " .tags}}</tags>
		{{if or (contains "tea" .body) (hasPrefix "Stain" .title)}}<shelf>{{add 1 (mod .id 16)}}</shelf>{{end}}
		<DRECONTENT>{{.body}}</DRECONTENT></DOCUMENT>`,
}

func logicRow() document.Row {
	return rowOf(integer("id", "123456"), column{"price", valueOf(document.Number, "19.90")}, null("note"), text("status", "active"),
		text("title", "Stainless kettle with the handle"), text("body", strings.Repeat("Leaves in hot water. ", 26)+"\"x\""),
		column{"updated", valueOf(document.Time, "2025-03-04T05:06:07Z")}, column{"tags", valueOf(document.JSON, `["green tea","old","loose"]`)})
}

func TestCommonLogicAllocatesLittle(t *testing.T) {
	row, buf := logicRow(), make([]byte, 0, 4096)
	for name, most := range map[string]float64{"json": 5, "idx": 60, "xml": 40} { // text/template makes 150 to 300
		r := mustBuild(t, logicTemplates[name], row, Options{})
		if n := testing.AllocsPerRun(20, func() {
			if _, _, err := r.Render(buf, document.Add, row); err != nil {
				t.Fatal(err)
			}
		}); n > most {
			t.Errorf("%s makes %v allocations", name, n)
		}
	}
}

func BenchmarkRender(b *testing.B) {
	run := func(name, source string, row document.Row) {
		b.Run(name, func(b *testing.B) {
			r, buf := mustBuild(b, source, row, Options{}), make([]byte, 0, 4096)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := r.Render(buf, document.Add, row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, source := range flatTemplates {
		run("flat/"+name, source, wideRow())
	}
	for name, source := range logicTemplates {
		run("logic/"+name, source, logicRow())
	}
}
