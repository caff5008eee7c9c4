package template

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

func TestRunawayTemplatesAreStopped(t *testing.T) {
	const big = `(repeat 500000 "x")`
	for _, c := range [][2]string{
		{`{{repeat 9000000000 "x"}}`, "MaxDocumentSize"},
		{`{{until 9000000000}}`, "MaxDocumentSize"},
		{`{{untilStep 1 9223372036854775807 9223372036854775800}}`, "MaxDocumentSize"},
		{`{{seq -9000000000}}`, "MaxDocumentSize"},
		{`{{indent 9000000000 "x"}}`, "MaxDocumentSize"},
		{`{{randAlpha 9000000000}}`, "MaxDocumentSize"},
		{`{{replace "x" ` + big + ` ` + big + `}}`, "MaxDocumentSize"},
		{`{{mustRegexReplaceAll "" (repeat 9000 "x") ` + big + `}}`, "MaxDocumentSize"},
		{`{{join ` + big + ` (until 50000)}}`, "MaxDocumentSize"},
		{`{{wrapWith 1 ` + big + ` ` + big + `}}`, "MaxDocumentSize"},
		{`{{printf (repeat 50000 "%999999[1]d") 1}}`, "MaxDocumentSize"},
		{`{{range 9000000000}}` + strings.Repeat("x", 100) + `{{end}}`, "MaxDocumentSize"},
		{`{{$s := "x"}}{{range 99}}{{$s = cat $s $s}}{{end}}`, "MaxDocumentSize"},
		{`{{$l := list}}{{range 99}}{{$l = list $l $l}}{{end}}`, "MaxDocumentSize"},
		{`{{range 9000000000}}{{$s := ` + big + `}}{{end}}`, "too much data"},
		{`{{range 9000000000}}{{if 0}}{{end}}{{if 0}}{{end}}{{if 0}}{{end}}{{end}}`, "steps"},
		{`{{$n := 2}}{{range 99}}{{$n = mul $n $n}}{{end}}`, "digits"},
		{`{{add "1e999999999" 1}}`, "digits"},
		{`{{$d := dict}}{{set $d "d" $d}}`, "100 levels"},
		{`{{fromJson (print (repeat 200 "[") (repeat 200 "]"))}}`, "100 levels"},
		{`{{define "r"}}{{if .id}}{{template "r" .}}{{end}}{{end}}{{template "r" .}}`, "100 levels"},
	} {
		r := mustBuild(t, "#DRETITLE "+c[0], product(), Options{MaxDocumentSize: 1000})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := r.Render(nil, document.Add, product())
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %.200v, want %q", c[0], err, c[1])
		}
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 256 {
			t.Errorf("%s allocated %d MiB", c[0], used)
		}
	}
}

func TestOversizedTemplatesAreRefused(t *testing.T) {
	calls := `{{define "0"}}x{{end}}`
	for i := range 40 {
		calls += fmt.Sprintf(`{{define "%d"}}{{template "%d"}}{{template "%[2]d"}}{{end}}`, i+1, i)
	}
	for source, message := range map[string]string{
		strings.Repeat("x", MaxSize):                                     "the limit is 1 MiB",
		strings.Repeat("{{if 1}}", 200) + strings.Repeat("{{end}}", 200): "100 levels",
		calls + `{{template "40"}}`:                                      "100000 parts",
	} {
		_, err := Parse("t", "#DRETITLE "+source)
		wantError(t, err, message)
	}
	if _, err := Parse("t", "#DRETITLE {{if eq .id 0}}"+strings.Repeat("x{{else if eq .id 1}}", 300)+"{{end}}"); err != nil {
		t.Errorf("a long chain of else if: %v", err)
	}
}

func TestMaxDocumentSizeIsExact(t *testing.T) {
	row := rowOf(integer("id", "1"), text("a", "<\"<\"<"))
	for _, source := range []string{"", "#DRETITLE {{.a}}", `{"a": {{upper .a}} }`, "<D><a>{{.a}}</a></D>"} {
		change := render(t, source, document.Add, row)
		size := max(len(change.Fields), len(change.XML))
		if _, _, err := mustBuild(t, source, row, Options{MaxDocumentSize: size}).Render([]byte("before"), document.Add, row); err != nil {
			t.Errorf("%s: %v", source, err)
		}
		got, _, err := mustBuild(t, source, row, Options{MaxDocumentSize: size - 1}).Render(nil, document.Add, row)
		if wantError(t, err, "MaxDocumentSize", strconv.Itoa(size-1)); got.Reference != "1" {
			t.Errorf("%s: the reference is %q", source, got.Reference)
		}
	}
}

func TestColumnLargerThanTheDocumentCanBeCut(t *testing.T) {
	row := rowOf(integer("id", "1"), text("a", strings.Repeat("x", 3<<20)))
	got, _, err := mustBuild(t, "#DRETITLE {{upper .a | trunc 2}}", row, Options{MaxDocumentSize: 100}).Render(nil, document.Add, row)
	if err != nil || string(got.Fields) != `{"DRETITLE":"XX"}` {
		t.Errorf("got %s, %v", got.Fields, err)
	}
}

func TestLayoutCacheIsBounded(t *testing.T) {
	r := mustBuild(t, `{"a": [{{range .n}}1,{{end}}]}`, rowOf(null("n")), Options{})
	for n := 1; n < 400; n++ {
		got, _, err := r.Render(nil, document.Add, rowOf(integer("n", strconv.Itoa(n))))
		if err != nil || strings.Count(string(got.Fields), "1") != n {
			t.Fatalf("%d: got %s, %v", n, got.Fields, err)
		}
	}
	if kept := len(r.document.machine.layouts); kept == 0 || kept > 100 {
		t.Errorf("%d layouts are kept", kept)
	}
}
