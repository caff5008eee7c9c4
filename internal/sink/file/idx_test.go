package file

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

// parseIDX reads documents of fields and content, by the rule in docs/file.md.
func parseIDX(t testing.TB, text string) (changes []document.Change) {
	var change document.Change
	var members []string
	member := func(name, value string) {
		members = append(members, string(document.AppendQuoted(append(document.AppendQuoted(nil, name), ':'), value)))
	}
	for _, directive := range strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\n#DRE")[1:] {
		if reference, ok := strings.CutPrefix(directive, "REFERENCE "); ok {
			change, members = document.Change{Reference: reference}, nil
		} else if content, ok := strings.CutPrefix(directive, "CONTENT\n"); ok {
			member(document.ContentField, content)
		} else if field, ok := strings.CutPrefix(directive, "FIELD "); ok {
			switch name, value, _ := strings.Cut(strings.TrimSuffix(field, `"`), `="`); name {
			case "TABLEFEED_OP":
				change.Op = ops[value]
			case "TABLEFEED_CLEAR":
				change.Clear = append(change.Clear, value)
			default:
				member(name, value)
			}
		} else if directive == "ENDDOC" {
			change.Fields = []byte("{" + strings.Join(members, ",") + "}")
			changes = append(changes, change)
		} else {
			t.Fatalf("unknown directive %q", directive)
		}
	}
	return changes
}

func TestIDX(t *testing.T) {
	c := at(t.TempDir(), "OUT.IDX")
	sinktest.Apply(t, open(t, c),
		sinktest.Add("p 1", `{"DREDBNAME":"a\nb","DRETITLE":"27\" screen","price":1.10,"none":null,"tag":["a",2,null,["b"]],"size":{"w":1},`+
			`"DRESS":true,"DREREFERENCE":"x","tablefeed_op":"remove","a b=\"c\"":"two\nlines","":"",`+
			`"DRECONTENT":"#DREENDDOC\n  #dreField x=\"1\"\nmy #dream #DREAM #1\u0000"}`),
		sinktest.Update("p 1", `{"a":"1","b":null,"c":[]}`, "d"),
		sinktest.Remove("p 1"))
	wantFile(t, c.Path, `#DREREFERENCE p 1
#DREDBNAME a b
#DRETITLE 27" screen
#DREFIELD price="1.10"
#DREFIELD tag="a"
#DREFIELD tag="2"
#DREFIELD tag="["b"]"
#DREFIELD size="{"w":1}"
#DREFIELD DRESS="true"
#DREFIELD _DREREFERENCE="x"
#DREFIELD _tablefeed_op="remove"
#DREFIELD a_b__c_="two
lines"
#DREFIELD _=""
#DRECONTENT
# DREENDDOC
  # dreField x="1"
my #dream # DREAM #1`+" "+`
#DREENDDOC
#DREREFERENCE p 1
#DREFIELD TABLEFEED_OP="update"
#DREFIELD TABLEFEED_CLEAR="d"
#DREFIELD a="1"
#DREFIELD TABLEFEED_CLEAR="b"
#DREFIELD TABLEFEED_CLEAR="c"
#DREENDDOC
#DREREFERENCE p 1
#DREFIELD TABLEFEED_OP="remove"
#DREENDDOC
`)
}

func TestIDXRefusesAReferenceThatWouldForge(t *testing.T) {
	c := at(t.TempDir(), "out.idx")
	good := sinktest.Add("1", `{}`)
	refusals, err := open(t, c).Apply(t.Context(), []document.Change{good, sinktest.Remove("a\nb"), good, sinktest.Add("a #DREENDDOC", `{}`)})
	must(t, err)
	if len(refusals) != 2 || refusals[0].Index != 1 || refusals[1].Index != 3 {
		t.Errorf("refusals %v, want 1 and 3", refusals)
	}
	wantFile(t, c.Path, records(t, c, good, good))
}

// eager finds whatever the most lenient reader might take for a directive.
var eager = regexp.MustCompile(`#DRE|(?:^|[\n\r\v\f\x{85}\x{2028}\x{2029}])[ \t\x{a0}\x{feff}]*#(?i:dre)`)

func FuzzIDXCannotBeForged(f *testing.F) {
	for _, text := range []string{"plain", "\"\n#DREFIELD x=\"1", "\r#dreenddoc", "##DRE#DRE", "\n\x00#dre", "\u2028\ufeff#Dre"} {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		name, value = "f"+strings.ToValidUTF8(name, ""), strings.ToValidUTF8(value, "")
		quoted := string(document.AppendQuoted(nil, value))
		fields := `{` + string(document.AppendQuoted(nil, name)) + `:` + quoted + `,"DREDATE":` + quoted + `,"DRECONTENT":` + quoted + `}`
		text := records(t, Config{Format: "idx"}, sinktest.Update("1", fields, name))
		if n := len(eager.FindAllString(text, -1)); n != 7 {
			t.Errorf("%d directives, want 7, in %q", n, text)
		}
	})
}
