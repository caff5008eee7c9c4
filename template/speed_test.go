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

func BenchmarkRender(b *testing.B) {
	run := func(name, source string) {
		b.Run(name, func(b *testing.B) {
			row, buf := wideRow(), make([]byte, 0, 4096)
			r := mustBuild(b, source, row, Options{})
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := r.Render(buf, document.Add, row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, source := range flatTemplates {
		run(name, source)
	}
	run("general", strings.Replace(wideIDX, "{{.title}}", "{{if .price}}{{upper .title}}{{end}}", 1))
}
