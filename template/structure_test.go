package template

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"flag"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
)

func TestMain(m *testing.M) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // the command line is read later, and can override it
	}
	os.Exit(m.Run())
}

// awkward gives text full of what each format takes as structure.
var awkward = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		`"`, `'`, `\`, `","_id":"x`, "}", "\n", "\r", "\t", " ", "\x00", "\ufffe", "\ufffd", "ÿ", "]", "]]", ">", "]]>", "<", "&", "&amp;",
		"\n#DREENDDOC\n", "#DREFIELD x=\"1\"", "</a><b>", "<!--", "-->", "{{.id}}", "<!--id-->", "null",
	})), 0, 5).Draw(t, "pieces"), "")
})

var anyValue = rapid.OneOf(
	rapid.Map(awkward, document.TextValue),
	rapid.Map(rapid.String(), func(s string) document.Value { return valueOf(document.Binary, s+"\xff") }),
	rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,25})`), func(s string) document.Value { return valueOf(document.Integer, s) }),
	rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})\.[0-9]{1,20}(e-?[0-9])?`), func(s string) document.Value { return valueOf(document.Number, s) }),
	rapid.SampledFrom([]document.Value{
		{},
		valueOf(document.Text, "\xff"), valueOf(document.Bool, "true"), valueOf(document.Bool, "false"),
		valueOf(document.Time, "2024-01-01 08:00:00.50"), valueOf(document.Time, "-838:59:59"),
		valueOf(document.JSON, `{"a":[1.0,null,"\""],"b":{}}`), valueOf(document.JSON, "null"), valueOf(document.JSON, `"a\n"`),
	}),
)

const (
	idxSample  = "#DREREFERENCE r{{.a}}\n#DREFIELD f=\"{{.a}}\"\n#DREFIELD f=\"{{.b}}\"\n#DRECONTENT\n{{.b}}\n{{.a}}\n#DREENDDOC"
	jsonSample = `{"_id": "r{{.a}}", "text": "{{.a}}|{{.b}}", "typed": [{{.a}}, {"b": {{.b}} }]}`
	xmlSample  = `<DOCUMENT><DREREFERENCE>r{{.a}}</DREREFERENCE><t x="{{.a}}" y='{{.b}}'>[{{.a}}>{{.b}}]</t><c><![CDATA[]]{{.a}}>{{.b}}]>]]></c></DOCUMENT>`
)

// throughPipelines keeps a template's meaning, and makes a machine evaluate every value.
func throughPipelines(source string) string {
	return regexp.MustCompile(`\{\{(\.\w+)\}\}`).ReplaceAllString(source, `{{$$v := $1}}{{$$v}}`)
}

func TestFlatAndGeneralPathsGiveTheSameBytes(t *testing.T) {
	shape := rowOf(null("a"), null("b"))
	for _, source := range []string{idxSample, jsonSample, xmlSample} {
		flat := mustBuild(t, source, shape, Options{})
		others := []*Renderer{mustBuild(t, throughPipelines(source), shape, Options{}), mustBuild(t, "{{if 1}}"+source+"{{end}}", shape, Options{})}
		if flat.document.flat == nil || others[0].document.flat != nil || others[1].document.flat != nil {
			t.Fatal("the templates do not take the paths that they are meant to")
		}
		rapid.Check(t, func(t *rapid.T) {
			row := rowOf(column{"a", anyValue.Draw(t, "a")}, column{"b", anyValue.Draw(t, "b")})
			op := document.Op(rapid.IntRange(0, 2).Draw(t, "op"))
			want, _, wantErr := flat.Render(nil, op, row)
			for _, general := range others {
				got, _, err := general.Render(nil, op, row)
				if diff := cmp.Diff(want, got); diff != "" || (err == nil) != (wantErr == nil) {
					t.Fatalf("%s\n%v, %v", diff, wantErr, err)
				}
			}
		})
	}
}

func TestNoValueChangesTheStructure(t *testing.T) {
	type object = map[string]any
	for source, fields := range map[string]func(a, b string) object{
		idxSample:  func(a, b string) object { return object{"f": []any{a, b}, "DRECONTENT": b + "\n" + a} },
		jsonSample: func(a, b string) object { return object{"text": a + "|" + b, "typed": []any{a, object{"b": b}}} },
		xmlSample: func(a, b string) object {
			return object{"t": object{"@x": a, "@y": b, "#text": "[" + a + ">" + b + "]"}, "c": "]]" + a + ">" + b + "]>"}
		},
	} {
		r := mustBuild(t, throughPipelines(source), rowOf(null("a"), null("b")), Options{})
		filled := awkward.Filter(func(s string) bool { return s != "" })
		rapid.Check(t, func(t *rapid.T) {
			a, b := filled.Draw(t, "a"), filled.Draw(t, "b")
			change, _, err := r.Render(nil, document.Add, rowOf(text("a", a), text("b", b)))
			if err != nil || change.Reference != "r"+a {
				t.Fatalf("got %q, %v", change.Reference, err)
			}
			checkChange(t, change)
			var got object
			if err := json.Unmarshal(change.Fields, &got); err != nil || !cmp.Equal(got, fields(a, b)) {
				t.Fatalf("got %s, %v", change.Fields, err)
			}
			if change.XML == nil {
				return
			}
			a, b = heldByXML(a), heldByXML(b)
			want := "(DOCUMENT (DREREFERENCE r" + a + ")(t x=" + a + " y=" + b + " [" + a + ">" + b + "])(c ]]" + a + ">" + b + "]>))"
			if got, err := readXML(change.XML); err != nil || got != want {
				t.Fatalf("%s\n got %q, %v\nwant %q", change.XML, got, err, want)
			}
		})
	}
}

func heldByXML(s string) string {
	return regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]`).ReplaceAllString(s, "\ufffd")
}

// readXML shows what encoding/xml finds in a document.
func readXML(data []byte) (string, error) {
	var out strings.Builder
	for decoder := xml.NewDecoder(bytes.NewReader(data)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		} else if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.StartElement:
			out.WriteString("(" + token.Name.Local + " ")
			for _, a := range token.Attr {
				out.WriteString(a.Name.Local + "=" + a.Value + " ")
			}
		case xml.EndElement:
			out.WriteString(")")
		case xml.CharData:
			out.Write(token)
		}
	}
}

// checkChange holds a change to all that sinks rely on.
func checkChange(t failer, c document.Change) {
	t.Helper()
	if c.Reference == "" || !utf8.ValidString(c.Reference) {
		t.Fatalf("the reference is %q", c.Reference)
	}
	if !json.Valid(c.Fields) || !utf8.Valid(c.Fields) || c.Fields[0] != '{' || bytes.ContainsAny(c.Fields, "\r\n") {
		t.Fatalf("the fields are %q", c.Fields)
	}
	seen := map[string]bool{idField: true}
	for _, name := range c.Clear {
		seen[name] = true
	}
	for key := range gjson.ParseBytes(c.Fields).ForEach {
		if seen[key.Str] {
			t.Fatalf("%s must not have %q there", c.Fields, key.Str)
		}
		seen[key.Str] = true
	}
}

func fuzzFormat(f *testing.F, format document.Format, start string) {
	seeds := []string{idxSample, jsonSample, xmlSample}
	for _, d := range documents {
		seeds = append(seeds, d.source)
	}
	for _, m := range malformed {
		seeds = append(seeds, m.source)
	}
	for _, seed := range seeds {
		if strings.HasPrefix(seed, start) {
			f.Add(seed, "]]>\"\n#DREENDDOC")
		}
	}
	varies := regexp.MustCompile(`now|ago|rand|uuid|shuffle`)
	f.Fuzz(func(t *testing.T, source, value string) {
		parsed, err := Parse("t", source)
		if err != nil || parsed.Format() != format {
			return
		}
		columns, p := []column{text("a", value), null("b")}, product()
		for i, name := range p.Rows.Columns {
			columns = append(columns, column{name, p.Value(i)})
		}
		row := rowOf(columns...)
		r, err := New(parsed, Options{Columns: row.Rows.Columns, ReferenceColumns: []string{"id"}, MaxDocumentSize: 1 << 16})
		if err != nil {
			return
		}
		change, _, err := r.Render(nil, document.Update, row)
		if err != nil {
			return
		}
		checkChange(t, change)
		// encoding/xml knows the names of an older edition of XML, and limits colons.
		if _, err := readXML(change.XML); err != nil && !strings.Contains(err.Error(), " name") {
			t.Fatalf("%s: %v", change.XML, err)
		}
		removed, _, err := r.Render(nil, document.Remove, row)
		if (err != nil || removed.Reference != change.Reference) && !varies.MatchString(source) {
			t.Fatalf("updates %q, but removes %q (%v)", change.Reference, removed.Reference, err)
		}
	})
}

func FuzzIDX(f *testing.F)  { fuzzFormat(f, document.FormatIDX, "#") }
func FuzzJSON(f *testing.F) { fuzzFormat(f, document.FormatJSON, "{") }
func FuzzXML(f *testing.F)  { fuzzFormat(f, document.FormatXML, "<") }
