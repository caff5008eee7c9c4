package idol

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var add, update, remove = sinktest.Add, sinktest.Update, sinktest.Remove

// A fixture is a stand-in with the databases News and Other, and a sink for News.
type fixture struct {
	*idoltest.Server
	t      testing.TB
	config Config
	sink   *Sink
}

func start(t testing.TB, o idoltest.Options) *fixture {
	t.Helper()
	o.Databases = []string{"News", "Other"}
	server, err := idoltest.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	f := &fixture{Server: server, t: t}
	f.open(Config{URL: config.Secret(server.URL), Database: "News"})
	return f
}

func (f *fixture) open(c Config) {
	f.t.Helper()
	s, err := Open(c)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = s.Close() })
	f.config, f.sink = c, s
}

func (f *fixture) apply(changes ...document.Change) {
	f.t.Helper()
	sinktest.Apply(f.t, f.sink, changes...)
}

// fails wants an error, which keeps the events, and no refusal.
func (f *fixture) fails(want string, changes ...document.Change) {
	f.t.Helper()
	if refusals, err := f.sink.Apply(f.t.Context(), changes); err == nil || !strings.Contains(err.Error(), want) || len(refusals) > 0 {
		f.t.Fatalf("error %v, refusals %v; want an error with %q", err, refusals, want)
	}
}

// documents gives each as a JSON object, with a key for each value.
func (f *fixture) documents() map[string]string {
	documents := map[string]string{}
	for reference, fields := range f.Documents("News") {
		var members []string
		for _, field := range fields {
			members = append(members, fmt.Sprintf(`"%s":%s`, field.Name, document.AppendQuoted(nil, field.Value)))
		}
		documents[reference] = "{" + strings.Join(members, ",") + "}"
	}
	return documents
}

func (f *fixture) want(documents map[string]string) {
	f.t.Helper()
	if diff := cmp.Diff(documents, f.documents()); diff != "" {
		f.t.Fatalf("documents (-want +got):\n%s", diff)
	}
}

func (f *fixture) count(action string) (n int) {
	for _, j := range f.Jobs() {
		if j.Action == action {
			n++
		}
	}
	return n
}

func asXML(change document.Change) document.Change {
	change.Origin = &document.Origin{Format: document.FormatXML}
	return change
}

func TestConformance(t *testing.T) {
	for _, delayed := range []bool{false, true} {
		t.Run(fmt.Sprint("delayed sync ", delayed), func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Destination {
				f := start(t, idoltest.Options{DelayedSync: delayed})
				return sinktest.Destination{
					Open:      func() (sinktest.Sink, error) { return Open(f.config) },
					Documents: f.documents, TextOnly: true, ReplacesContent: true,
				}
			})
		})
	}
}

func TestValuesAndNames(t *testing.T) {
	for name, c := range map[string]struct {
		change document.Change
		xml    bool
		want   string
	}{
		"types":           {add("1", `{"n":1.10,"b":true,"none":null,"o":{"a":[1]}}`), false, `{"n":"1.10","b":"true","o":"{\"a\":[1]}"}`},
		"several values":  {add("1", `{"tag":["a",null,"b"],"no":[]}`), false, `{"tag":"a","tag":"b"}`},
		"lines":           {add("1", `{"a":"x\ny","DRECONTENT":"\"q\"\n#1"}`), false, `{"a":"x\ny","DRECONTENT":"\"q\"\n#1"}`},
		"directive":       {add("1", `{"DRECONTENT":"x\n#DREENDDOC\r\n#DREENDDATANOOP\n\n"}`), true, `{"DRECONTENT":"x\n#DREENDDOC\r\n#DREENDDATANOOP\n\n"}`},
		"closing quote":   {add("1", `{"a":"x\"\ny","o":{"@a":1}}`), true, `{"a":"x\"\ny","o":"{\"@a\":1}"}`},
		"odd names":       {add("1", `{"a b":"1","2":"2","drereference":"3","Document":"4","名前":"5","µ":"6"}`), true, `{"a_b":"1","_2":"2","_drereference":"3","_Document":"4","名前":"5","__C2_B5":"6"}`},
		"same database":   {add("1", `{"DREDBNAME":"news","a":"1"}`), false, `{"a":"1"}`},
		"no database":     {add("1", `{"DREDBNAME":"","a":"1"}`), true, `{"a":"1"}`},
		"an XML template": {asXML(add("1", `{"price":{"@in":"\"EUR","#text":"4<5"},"maker":[{"name":"a"},{"DOCUMENT":"b"}]}`)), true, `{"price":"4<5","price/@in":"\"EUR","maker/name":"a","maker/_DOCUMENT":"b"}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, idoltest.Options{})
			f.apply(c.change)
			f.want(map[string]string{"1": c.want})
			if got := f.Jobs()[0].XML; got != c.xml {
				t.Errorf("sent as XML: %t", got)
			}
		})
	}
}

func TestUpdateSetsFieldsWhole(t *testing.T) {
	for _, form := range []func(document.Change) document.Change{asXML, func(c document.Change) document.Change { return c }} {
		f := start(t, idoltest.Options{})
		f.apply(form(add("a b", `{"DRECONTENT":"c","tag":["a","b","c"],"null":"1","empty":"1","cleared":"1","other":"1"}`)))
		change := form(update("a b", `{"DRECONTENT":"","DREDBNAME":"News","tag":["x","y\n#DREALL"],"null":null,"empty":[]}`, "cleared", "DRECONTENT"))
		f.apply(change)
		f.apply(change)
		f.want(map[string]string{"a b": `{"DRECONTENT":"c","other":"1","tag":"x","tag":"y # DREALL"}`})
	}
}

func TestRemovesNameTheRightDocuments(t *testing.T) {
	f := start(t, idoltest.Options{})
	f.apply(add("a", `{}`), add("b", `{}`), add("a b", `{}`), add("a+b", `{}`), add("a%20b", `{}`))
	f.apply(remove("a b"), remove("a+b"))
	f.want(map[string]string{"a": `{}`, "b": `{}`, "a%20b": `{}`})

	f.open(Config{URL: f.config.URL, Database: "Other"})
	f.apply(add("a", `{"a":"1"}`), update("b", `{"a":"1"}`), remove("a"), remove("a%20b"))
	f.want(map[string]string{"a": `{}`, "b": `{}`, "a%20b": `{}`})
	if got := slices.Collect(maps.Keys(f.Documents("Other"))); !slices.Equal(got, []string{"b"}) {
		t.Errorf("Other holds %q", got)
	}
}

func TestLongRequestsAreSplit(t *testing.T) {
	f := start(t, idoltest.Options{})
	var adds, removes []document.Change
	for i := range 1500 {
		reference := fmt.Sprint("http://example.com/商品/", i)
		if i == 700 {
			reference = strings.Repeat("é", maxReference/2)
		}
		adds, removes = append(adds, add(reference, `{"a":"`+strings.Repeat("x", 3000)+`"}`)), append(removes, remove(reference))
	}
	f.apply(adds...)
	if len(f.Documents("News")) != len(adds) || f.count(addAction) != 2 {
		t.Fatalf("%d documents from %d jobs", len(f.Documents("News")), f.count(addAction))
	}
	f.apply(removes...)
	f.want(map[string]string{})
}

func TestRefusalsSpareTheirNeighbours(t *testing.T) {
	f := start(t, idoltest.Options{})
	refusals, err := f.sink.Apply(t.Context(), []document.Change{
		add("1", `{}`), add("a\n#DREENDDOC", `{}`), add(strings.Repeat("r", maxReference+1), `{}`), update(" ", `{}`),
		asXML(update("nested", `{"a":{"b":"1"}}`)), add("2", `{}`), remove("a\nb"),
	})
	var refused []int
	for _, r := range refusals {
		refused = append(refused, r.Index)
	}
	if err != nil || !slices.Equal(refused, []int{1, 2, 3, 4}) {
		t.Fatalf("error %v, refusals %v", err, refusals)
	}
	f.want(map[string]string{"1": `{}`, "2": `{}`})
}

func TestAnotherDatabaseInTheTemplateKeepsTheEvents(t *testing.T) {
	f := start(t, idoltest.Options{})
	for _, fields := range []string{`{"DREDBNAME":"Other"}`, `{"dredbname":["News","Other"]}`} {
		f.fails(`DREDBNAME "Other", but Database is "News"`, add("1", `{}`), add("2", fields))
	}
	if jobs := f.Jobs(); len(jobs) > 0 {
		t.Errorf("sent %v", jobs)
	}
}

// Whatever a row holds, it makes one document with one field, and leaves others alone.
func FuzzNoValueForgesAnything(f *testing.F) {
	for _, seed := range []string{
		"plain", "x\n#DREENDDOC\n#DREREFERENCE other\n", "\n#DREENDDATANOOP\n\n", "#dreenddata", "\"\n#DREFIELD b=\"1", "x\"\ry",
		"\n#DREALL\n#DREDELETEFIELD a", "</DOCUMENT><DOCUMENT>", "]]>&#35;", "other+x other", "\x00\uffff\u2028", " ", "##DRE", "ª:1",
	} {
		for _, key := range []string{"a", seed, "DRETITLE", "DRECONTENT", "DREDATE", "DREENDDOC", "DREREFERENCE"} {
			f.Add("r"+seed, key, seed, false)
			f.Add("r", key, seed, true)
		}
	}
	s := start(f, idoltest.Options{})
	s.apply(add("other", `{"a":"1"}`))
	f.Fuzz(func(t *testing.T, reference, key, value string, xml bool) {
		s := &fixture{Server: s.Server, t: t, sink: s.sink}
		reference, key, value = strings.ToValidUTF8(reference, "?"), strings.ToValidUTF8(key, "?"), strings.ToValidUTF8(value, "?")
		if reference == "" || reference == "other" || strings.EqualFold(key, databaseField) || xml && (key == "#text" || strings.HasPrefix(key, "@")) {
			return
		}
		fields, _ := json.Marshal(map[string]string{key: value})
		for _, change := range []document.Change{add(reference, string(fields)), update(reference, string(fields))} {
			if xml {
				change = asXML(change)
			}
			refusals, err := s.sink.Apply(t.Context(), []document.Change{change})
			if err != nil {
				t.Fatal(err)
			}
			if len(refusals) > 0 {
				s.want(map[string]string{"other": `{"a":"1"}`})
				return
			}
			documents := s.Documents("News")
			got := documents[reference]
			if len(documents) != 2 || len(got) != 1 || got[0].Name != fieldName(key) {
				t.Fatalf("%s made %q", change.Op, documents)
			}
			beyondXML := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r|1 == 0xffff })
			if change.Op == document.Add && !beyondXML && got[0].Value != value {
				t.Fatalf("%q arrived as %q", value, got[0].Value)
			}
		}
		s.apply(remove(reference))
		s.want(map[string]string{"other": `{"a":"1"}`})
	})
}
