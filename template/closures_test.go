package template

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
)

// signatures has each helper that templates are drawn from, with a letter for each
// argument: text, number, integer, date, list or any value.
var signatures = strings.Fields(`upper:t lower:t trim:t title:t toString:v empty:v first:l last:l toJson:v trimPrefix:tt trimSuffix:tt hasPrefix:tt hasSuffix:tt eq:tt ne:tt
	contains:tt splitList:tt trunc:it date:td join:tl ne:vv has:vl replace:ttt substr:iit ternary:vvv lt:nn ge:vv gt:dd
	eq:vv eq:vvv default:vv index:li index:vt coalesce:vvv quote:v cat:vv list:vv fromJson:t len:v printf:tv and:vv
	and:v or:vvv not:v add:nn add:nnn sub:nn mul:nn div:nn mod:nn max:nn round:ni int:n dict:tv set:vtv append:lv keys:v
	b64enc:t repeat:it until:i unixEpoch:d dateModify:td regexMatch:tt sortAlpha:l fail:t`)

var operands = map[rune][]string{
	't': {"$.text", `" "`, `"é\"a"`, `""`, `"%s"`, `"%6.2f"`, `"2006-01-02"`, `"1h"`, `"a"`, `"Zz ßǅİ@[{ "`, "(lower $.text)", "(upper $.text)"},
	'n': {"$.num", "$.id", "100", "-7", "0", "1.20", "0x10"},
	'i': {"0", "1", "2", "-3", "$.id"},
	'd': {"$.at", "$.at", "$.a", `"2024-01-01"`},
	'l': {"$.json", "$.Tags", "$.Variants", `(splitList " " $.text)`},
	'v': {".", "$.a", "$.text", "$.num", "$.at", "$.json", "$.json.a", "$.a.b.c", "$x", "$y", "(first $.Tags).tag", "true", "(or nil)", `""`, "0"},
}

// An author draws the source of a template.
type author struct{ *rapid.T }

// below draws evenly, where rapid would favour small numbers.
func (a author) below(n int) int {
	return rand.New(rand.NewPCG(rapid.Uint64Min(1<<32).Draw(a.T, "seed"), uint64(n))).IntN(n)
}

func (a author) oneOf(choices ...string) string { return choices[a.below(len(choices))] }
func (a author) once(in int) bool               { return a.below(in) == 0 }

func (a author) operand(kind rune, depth int) string {
	switch {
	case depth > 0 && a.once(4):
		return "(" + a.pipeline(kind, depth-1) + ")"
	case a.once(12):
		kind = 'v'
	}
	return a.oneOf(operands[kind]...)
}

func (a author) pipeline(kind rune, depth int) string {
	if a.once(3) || kind == 'l' && !a.once(4) {
		return a.operand(kind, depth)
	}
	name, kinds, _ := strings.Cut(a.oneOf(signatures...), ":")
	words := []string{name}
	for _, kind := range kinds {
		words = append(words, a.operand(kind, depth))
	}
	if last := len(words) - 1; a.once(3) {
		return words[last] + " | " + strings.Join(words[:last], " ")
	}
	return strings.Join(words, " ")
}

func (a author) list(depth int, inLoop bool) (source string) {
	for range rapid.IntRange(1, 3).Draw(a.T, "length") {
		switch word := a.oneOf("print", "range", "if", "with", "$x :=", "$y =", "template", "jump", "-"); {
		case word == "jump" && inLoop:
			source += "{{if " + a.pipeline('v', 0) + "}}{{" + a.oneOf("break", "continue") + "}}{{end}}"
		case word == "-", word == "jump":
			source += a.oneOf("-", "{{$.text}}", "{{$x}}")
		case word[0] == '$':
			source += "{{" + word + " " + a.pipeline('v', 1) + "}}"
		case word == "template":
			source += `{{template "part" ` + a.operand('v', 1) + "}}"
		case word == "print", depth == 0:
			source += "{{" + a.pipeline('v', 2) + "}}"
		case word == "range":
			source += "{{range " + a.oneOf("", "$x := ", "$x, $y := ", "$y = ", "$x, $y = ") + a.pipeline(rune(a.oneOf("l", "i")[0]), 1) + "}}" +
				a.oneOf("", "{{.}}", "{{$x}}{{$y}}") + a.list(depth-1, true) + "{{else}}" + a.list(depth-1, inLoop) + "{{end}}"
		default:
			source += "{{" + word + a.oneOf(" ", " $x := ", " $y = ") + a.pipeline('v', 1) + "}}" + a.list(depth-1, inLoop) +
				a.oneOf("{{else}}", "{{else "+word+" $.a}}", "") + a.list(depth-1, inLoop) + "{{end}}"
		}
	}
	return source
}

func (a author) template() string {
	frame := a.oneOf(`{"_id": "r{{%s}}", "t": "%s", "v": {{%s}} }`, "#DREREFERENCE r{{%s}}\n#DRETITLE %s\n#DREFIELD v=\"{{%s}}\"",
		`<D><DREREFERENCE>r{{%s}}</DREREFERENCE><t>%s</t><v a="{{%s}}"/></D>`)
	return `{{define "part"}}{{$x := .}}{{with $}}({{$x}}){{end}}{{end}}{{$x := .a}}{{$y := 1}}` +
		fmt.Sprintf(frame, a.oneOf(".id", "default 0 $x", `printf "%05d" .id`), a.list(2, false), a.pipeline('v', 2)+" | coalesce $y")
}

func orNull(kind document.Kind, data *rapid.Generator[string]) *rapid.Generator[document.Value] {
	return rapid.Custom(func(t *rapid.T) document.Value {
		if (author{t}).once(8) {
			return document.Value{}
		}
		return valueOf(kind, data.Draw(t, "data"))
	})
}

var (
	someNumber = orNull(document.Number, rapid.StringMatching(`-?(0|[1-9][0-9]{0,3}|[1-9][0-9]{8,22})(\.[0-9]{1,4})?`))
	someTime   = orNull(document.Time, rapid.SampledFrom([]string{"2024-01-01T23:30:00.5Z", "2024-03-10 02:30:00", "1979-03-21"}))
	someJSON   = orNull(document.JSON, rapid.SampledFrom([]string{
		`["é",null,"a\"",0,[1]]`, `{"z":1.10,"a":{"b":null},"n":9007199254740993123}`, `[]`, `{}`, `[{"a":1},{"a":false}]`, `2`,
	}))
)

// shopRow is the first product of shop, with other columns.
func shopRow(id string, a, text, num, at, json document.Value, tags ...document.Value) document.Row {
	row := rowOf(integer("id", id), column{"a", a}, column{"text", text}, column{"num", num}, column{"at", at}, column{"json", json})
	row.Rows.SubTables = shop(tags...).SubTables
	return row
}

// twins returns a renderer, and one like it that has only text/template.
func twins(source string, limit int) (fast, slow *Renderer, err error) {
	var null document.Value
	shape, o := shopRow("1", null, null, null, null, null), Options{MaxDocumentSize: limit, SubTables: shopTables([3]*Fragment{})}
	if fast, err = build(source, shape, o); err != nil {
		return nil, nil, err
	}
	slow, err = build(source, shape, o)
	for _, p := range []*program{slow.document, slow.reference} {
		if p != nil && p.machine != nil {
			p.machine.closures = nil
		}
	}
	return fast, slow, err
}

// agree also holds the closures to what text/template spends of the budget, and
// reports whether they ran the row by themselves.
func agree(t failer, source string, fast, slow *Renderer, row document.Row) bool {
	t.Helper()
	for _, op := range []document.Op{document.Remove, document.Update} {
		got, _, err := fast.Render(nil, op, row)
		want, _, wantErr := slow.Render(nil, op, row)
		if diff := cmp.Diff(want, got); diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%s\n%s\n got %v\nwant %v", source, diff, err, wantErr)
		}
	}
	f, s := fast.document.machine, slow.document.machine
	if f == nil || f.closures == nil || f.start(row) != nil || !f.closures.try(f) {
		return false
	}
	_ = s.start(row)
	if err := s.executable.Execute(s, s.object()); err != nil || f.budget != s.budget || f.printed != s.printed {
		t.Fatalf("%s\nclosures leave %+v, and text/template %+v (%v)", source, f.budget, s.budget, err)
	}
	return true
}

func TestClosuresAgreeWithTextTemplate(t *testing.T) {
	rows, alone := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			source := author{t}.template()
			fast, slow, err := twins(source, rapid.SampledFrom([]int{1 << 16, 1 << 12, 60}).Draw(t, "limit"))
			if err != nil { // such as a column that the row does not have
				continue
			}
			if fast.document.machine.closures == nil {
				t.Fatalf("%s is not compiled", source)
			}
			for range 4 {
				row := shopRow(strconv.Itoa(rapid.IntRange(0, 4).Draw(t, "id")), anyValue.Draw(t, "a"), orNull(document.Text, awkward).Draw(t, "text"),
					someNumber.Draw(t, "num"), someTime.Draw(t, "at"), someJSON.Draw(t, "json"), rapid.SliceOfN(anyValue, 0, 2).Draw(t, "tags")...)
				if rows++; agree(t, source, fast, slow, row) {
					alone++
				}
			}
		}
	})
	if t.Logf("closures ran %d of %d rows by themselves", alone, rows); alone < 500 || alone == rows {
		t.Error("the rows do not cover both success and failure")
	}
}

func FuzzClosures(f *testing.F) {
	for _, source := range []string{
		`{{range $i, $v := .json}}{{$i}}{{range 0}}{{else}}{{break}}{{end}}{{if $v}}{{continue}}{{end}}-{{else}}none{{end}}`,
		`{{$x := 1}}{{range $x = .Variants}}{{range .Stock}}{{.count | add 1.5}}{{else}}{{continue}}{{end}}+{{end}}{{$x}}`,
		`{{.text | and .a | or nil 0}} {{not .num}} {{with $y := .json.b}}{{.}}{{else}}{{$y}}{{end}}`,
		`{{range 3}}{{range splitList "" $.text}}{{lower .}}{{end}}{{$w := splitList " " (repeat 600 "a ")}}{{len $w}}{{end}}`,
		`{{$w := splitList "a" .text}}{{range $w}}{{range 600}}{{$_ := upper $.text}}{{end}}{{.}}{{end}}{{$w}}{{index . "at"}}`,
		`{{.at.Year}} {{.at.Format "Jan"}}`, `{{.at.Year}}`, `{{'a'}} {{1e3}}`, `{{017}} {{1_0}} {{-0.50}}`, `{{and 0 ($x := 1)}}`,
		`{{define "r"}}{{if .}}{{.}}{{template "r" sub . 1}}{{end}}{{end}}{{template "r" 3}}`,
		`{{$_ := set . "a" 2}}{{.a}}{{range $k, $v := .json}}{{$_ := unset $.json "b"}}{{$k}}{{$v}}{{end}}{{fail .text}}`,
		`{{$a := list}}{{range 3}}{{$a = append $a (list . 1)}}{{end}}{{$a}}{{first 1 | repeat -1}}`,
	} {
		f.Add("#DRETITLE "+source, "caf\u00e9 \"x\"")
	}
	varies := regexp.MustCompile(`now|ago|rand|uuid|shuffle|gen|crypt|passwd|Password|durationRound`)
	f.Fuzz(func(t *testing.T, source, value string) {
		if fast, slow, err := twins(source, 1<<12); err == nil && !varies.MatchString(source) {
			v := document.TextValue(value)
			agree(t, source, fast, slow, shopRow("2", document.Value{}, v, valueOf(document.Number, "2.50"),
				valueOf(document.Time, "2024-01-01T23:30:00Z"), valueOf(document.JSON, `{"a":[1,null],"b":0,"c":"d"}`), v))
		}
	})
}
