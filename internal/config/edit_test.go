package config

import (
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const queues = onlyBroker + "DefaultWriteQueue=out\nDefaultReadQueue=in\n"

// A folder holds connector.ini and the files that it includes.
type folder string

// fataler is a testing.T or a rapid.T.
type fataler interface{ Fatal(...any) }

func (f folder) path() string { return filepath.Join(string(f), "connector.ini") }

func (f folder) put(t fataler, files map[string]string) folder {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(string(f), name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func (f folder) files(t fataler) map[string]string {
	entries, err := os.ReadDir(string(f))
	files := map[string]string{}
	for _, e := range entries {
		raw, readErr := os.ReadFile(filepath.Join(string(f), e.Name()))
		files[e.Name()], err = string(raw), errors.Join(err, readErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func (f folder) broker(t fataler) BrokerDocuments {
	all, err := ReadDocuments(f.path(), brokerTypes)
	if err != nil {
		t.Fatal(err)
	}
	return all[0]
}

func (f folder) save(b BrokerDocuments) error {
	draft, err := EditDocuments(f.path(), brokerTypes, b)
	if err != nil {
		return err
	}
	return draft.Save()
}

func mainFile(text string) map[string]string { return map[string]string{"connector.ini": text} }

func TestReadDocuments(t *testing.T) {
	f := folder(t.TempDir()).put(t, mainFile(writer+"Sink=B\nDocument=Invoice\n[Off]\nRead=true\nPriority=9\n[OldTask]\nSQL=SELECT 1\n[Out]\nType=outlet\nDocuments=Idle\n"))
	all, err := ReadDocuments(f.path(), brokerTypes)
	if err != nil {
		t.Fatal(err)
	}
	order, invoice := Route{Name: "Sync.Order", Format: "bod", Write: true, Priority: 4}, Route{Name: "Invoice", Format: "json", Write: true, Priority: 4}
	idle, off := Route{Name: "Idle", Format: "json", Priority: 4}, Route{Name: "Off", Format: "json", Read: true, Priority: 9}
	if diff := cmp.Diff([]BrokerDocuments{
		{Broker: "B", DefaultWriteQueue: "out", CanRead: true, UseDefaultQueue: true, Documents: []Route{order, invoice, idle}, Available: []Route{off}, Revision: all[0].Revision},
		{Broker: "Out", UseDefaultQueue: true, Documents: []Route{idle}, Available: []Route{order, invoice, off}, Revision: all[0].Revision},
	}, all); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditKeepsTheLayout(t *testing.T) {
	t.Setenv("FIRST", "a")
	t.Setenv("NONE", "")
	addNew := func(b *BrokerDocuments) {
		b.Documents = append(b.Documents, Route{Name: "Sync.New", Write: true, Priority: 4})
	}
	urgent := func(b *BrokerDocuments) { b.Documents[0].Priority = 9 }
	const added = "\n[Sync.New]\nFormat=bod\nWrite=true\n"
	for name, c := range map[string]struct {
		main, other         string
		edit                func(*BrokerDocuments)
		wantMain, wantOther string
	}{
		"a value":        {main: "Documents=A\n[A]\n  priority = 1  \n; end", edit: urgent, wantMain: "Documents=A\n[A]\n  priority = 9  \n; end"},
		"a quoted value": {main: "Documents=A\n[A]\nPriority=\"\"\"1\"\"\" ; low\n", edit: urgent, wantMain: "Documents=A\n[A]\nPriority=\"\"\"9\"\"\" ; low\n"},
		"a new key":      {main: "Documents=A\n[A]\n\tRead = no\n\n; B\n[C]", edit: urgent, wantMain: "Documents=A\n[A]\n\tRead = no\n\tPriority = 9\n\n; B\n[C]"},
		"a first list":   {edit: addNew, wantMain: "Documents=Sync.New\n" + added},
		"variables":      {main: "Documents=${FIRST}, ${NONE}\n[A]", edit: addNew, wantMain: "Documents=${FIRST}, Sync.New, ${NONE}\n[A]\n" + added},
		"a long list": {
			main: "Documents=\"\"\"\n  A,\n  C\n\"\"\" ; all\n[A]\n[C]\n", edit: addNew,
			wantMain: "Documents=\"\"\"\n  A,\n  C,\n  Sync.New\n\"\"\" ; all\n[A]\n[C]\n" + added,
		},
		"a removal": {
			main: "Documents=A,C\n[A]\nRead=true\n[C]\n", edit: func(b *BrokerDocuments) { b.Documents = b.Documents[1:] },
			wantMain: "Documents=C\n[A]\nRead=true\n[C]\n",
		},
		"an include": {main: "Documents=A\n< \"other.cfg\"\n", other: "[A]\r\nRead=1\r\n", edit: urgent, wantMain: "Documents=A\n< \"other.cfg\"\n", wantOther: "[A]\r\nRead=1\r\nPriority=9\r\n"},
		"a base is overridden": {
			main: "Documents=A\n[A] < \"other.cfg\" [Base]\n", other: "[Base]\nPriority=1\n", edit: urgent,
			wantMain: "Documents=A\n[A] < \"other.cfg\" [Base]\nPriority=9\n", wantOther: "[Base]\nPriority=1\n",
		},
	} {
		f := folder(t.TempDir()).put(t, map[string]string{"connector.ini": queues + c.main, "other.cfg": c.other})
		b := f.broker(t)
		c.edit(&b)
		if err := f.save(b); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(map[string]string{"connector.ini": queues + c.wantMain, "other.cfg": c.wantOther}, f.files(t)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestARefusedEditChangesNothing(t *testing.T) {
	const shared = "< \"other.cfg\" [Base] Priority\n"
	files := map[string]string{
		"connector.ini": strings.Replace(writer, "[Idle]\n", "[Idle]\n"+shared+"[Twin]\n"+shared, 1) + "Sink=B\nDocument=Invoice\n",
		"other.cfg":     "[Base]\nPriority=1\n",
	}
	f := folder(t.TempDir()).put(t, files)
	add := func(name string) func(*BrokerDocuments) {
		return func(b *BrokerDocuments) { b.Documents = append(b.Documents, Route{Name: name}) }
	}
	queue := func(name string) func(*BrokerDocuments) {
		return func(b *BrokerDocuments) { b.Documents[0].WriteQueue = name }
	}
	for want, edits := range map[string][]func(*BrokerDocuments){
		"cannot be saved":          {queue("q\n[X]"), queue("q\rRead=1"), queue("${HOME}"), queue("${file:x}"), queue(`"""`), queue(" q"), queue("\xff"), queue(strings.Repeat("q", 256))},
		"cannot name a document":   {add(""), add("X]\n[Y"), add("X,Y"), add("${HOME}"), add(`X] < "other.cfg" [Base`)},
		"not a document's section": {add("A"), add("B"), add("File"), add("Lines"), add("Connector"), add("default"), add("EventHub")},
		"listed twice":             {add("INVOICE")},
		"has changed":              {func(b *BrokerDocuments) { b.Revision = "" }},
		"no broker":                {func(b *BrokerDocuments) { b.Broker = "File" }, func(b *BrokerDocuments) { b.Broker = "" }},
		"the most is 9":            {func(b *BrokerDocuments) { b.Documents[0].Priority = 10 }},
		"Verb.Noun":                {func(b *BrokerDocuments) { b.Documents[1].Format = "bod" }},
		"may not be written":       {func(b *BrokerDocuments) { b.Documents[1].Write = false }},
		"not among the Documents":  {func(b *BrokerDocuments) { b.Documents = nil }},
		"DefaultReadQueue":         {func(b *BrokerDocuments) { b.Documents[1].Read = true }},
		"[Twin] Priority: would":   {func(b *BrokerDocuments) { b.Documents[2].Priority = 2 }},
	} {
		for i, edit := range edits {
			b := f.broker(t)
			edit(&b)
			if err := f.save(b); err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(files, f.files(t)) {
				t.Fatalf("case %d of %q: got %v, and %q", i, want, err, f.files(t))
			}
		}
	}
}

func TestADraftYieldsToAnotherEdit(t *testing.T) {
	f := folder(t.TempDir()).put(t, map[string]string{"connector.ini": queues + "< \"other.cfg\"", "other.cfg": ""})
	before, b := f.files(t), f.broker(t)
	b.UseDefaultQueue = false
	draft, err := EditDocuments(f.path(), brokerTypes, b)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(draft.Save(), draft.Undo()); err != nil || !maps.Equal(before, f.files(t)) {
		t.Errorf("after Undo: %v, %q", err, f.files(t))
	}
	before["other.cfg"] = "; mine"
	f.put(t, before)
	if late, stale := draft.Save(), f.save(b); !errors.Is(late, ErrChanged) || !errors.Is(stale, ErrChanged) || !maps.Equal(before, f.files(t)) {
		t.Errorf("got %v and %v, and %q", late, stale, f.files(t))
	}
}

func TestAnyEditReadsBackAndTouchesNoOtherLine(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	t.Setenv("QUEUE", "from the environment")
	f := folder(t.TempDir())
	encodings := []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\ufeff" + s },
		func(s string) string { return asUTF16(t, s, unicode.LittleEndian, unicode.UseBOM) },
		func(s string) string { return asUTF16(t, s, unicode.BigEndian, unicode.UseBOM) },
	}
	queue := rapid.StringMatching("([a-cé𝄞;#=<,$}%`'\\[\\]\\\\][a-c ;=]{0,3}[a\\\\$])?")
	rapid.Check(t, func(t *rapid.T) {
		sections := map[string][]string{"B": strings.Split(queues+"Documents=A , Sync.C", "\n")[1:]}
		names := []string{"B", "A", "Sync.C", "D"}
		for _, name := range names[1:] {
			all := []string{"Write=yes", "read = true", "PRIORITY=\"\"\"7\"\"\" ; é", "WriteQueue=${QUEUE}", "ReadQueue=", "Required=\"\"\"a,\nRead=b\"\"\"", "; Write=no", ""}
			sections[name] = rapid.SliceOfDistinct(rapid.SampledFrom(all), rapid.ID).Draw(t, name)
		}
		texts := map[string]string{"connector.ini": "< \"other.cfg\"\n", "other.cfg": "# 𝄞\n"}
		for _, name := range rapid.Permutation(names).Draw(t, "order") {
			indent := "\n" + rapid.SampledFrom([]string{"", "\t", "  "}).Draw(t, "indent")
			texts[rapid.SampledFrom([]string{"connector.ini", "other.cfg"}).Draw(t, "file")] += strings.Join(append([]string{"[" + name + "]"}, sections[name]...), indent) + "\n"
		}
		eol, encode := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "eol"), rapid.SampledFrom(encodings).Draw(t, "encoding")
		for name, text := range texts {
			f.put(t, map[string]string{name: encode(strings.ReplaceAll(text, "\n", eol))})
		}

		want := f.broker(t)
		pool := slices.Concat(want.Documents, want.Available, []Route{{Name: "New one", Format: "json"}, {Name: "Get.É", Format: "bod"}})
		want.Documents = rapid.SliceOfDistinct(rapid.SampledFrom(pool), rapid.ID).Draw(t, "listed")
		want.UseDefaultQueue = rapid.Bool().Draw(t, "default")
		editable := map[string]string{"[B]": "Documents|UseDefaultQueue"}
		for i := range want.Documents {
			r := &want.Documents[i]
			for _, key := range rapid.SliceOf(rapid.SampledFrom([]string{"Format", "Write", "Read", "Priority", "WriteQueue", "ReadQueue"})).Draw(t, "keys") {
				editable["["+r.Name+"]"] += "|" + key
				map[string]func(){
					"Format": func() { r.Format = "json" }, "Write": func() { r.Write = !r.Write }, "Read": func() { r.Read = !r.Read },
					"Priority":   func() { r.Priority = rapid.IntRange(0, 9).Draw(t, key) },
					"WriteQueue": func() { r.WriteQueue = queue.Draw(t, key) }, "ReadQueue": func() { r.ReadQueue = queue.Draw(t, key) },
				}[key]()
			}
		}
		if err := f.save(want); err != nil {
			t.Fatal(err)
		}
		if got := f.broker(t); got.UseDefaultQueue != want.UseDefaultQueue || !slices.Equal(got.Documents, want.Documents) {
			t.Fatalf("got %+v, want %+v", got, want)
		}

		// others returns the lines that the edit has no reason to touch.
		others := func(text string) (lines []string) {
			text, _, _ = strings.Cut(strings.ReplaceAll(text, "\n[New one]", "\n[Get.É]"), "\n[Get.É]")
			keys := ""
			for line := range strings.Lines(text) {
				if line[0] == '[' {
					keys = editable[trim(line)]
				}
				if strings.Contains(line, "Read=b") || !regexp.MustCompile(`(?i)^\s*(`+keys+`) ?=`).MatchString(line) {
					lines = append(lines, line)
				}
			}
			return lines
		}
		for name, raw := range f.files(t) {
			text, err := decodeText(Path(name), []byte(raw), maxFileSize)
			if err != nil || raw != encode(strings.ReplaceAll(text, "\n", eol)) {
				t.Fatalf("%s has another encoding or other line ends: %q, %v", name, raw, err)
			}
			if diff := cmp.Diff(others(texts[name]), others(text)); diff != "" {
				t.Fatal(name, diff)
			}
		}
	})
}
