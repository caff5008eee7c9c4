package sinktest

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

var matches = flag.Int("patch.matches", 2100, "how many documents one patch must change")

// RunPatcher tests an index against the contract of fetchtask.Patcher.
func RunPatcher(t *testing.T, fresh func(t *testing.T) Destination) {
	run(t, fresh, map[string]func(*subject){
		"exact matching":  exactMatching,
		"odd field names": oddFieldNames,
		"order":           patchOrder,
		"many matches":    manyMatches,
		"many patches":    manyPatches,
		"beside a writer": patchBesideWriter,
		"after a swap":    patchAfterSwap,
		"random patches":  randomPatches,
	})
}

// Fields takes names and JSON values in turn.
func Fields(pairs ...string) (fields []document.Field) {
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, document.Field{Name: pair[0], Value: []byte(pair[1])})
	}
	return fields
}

// ByKey returns a patch for the documents of type T whose key has the value.
func ByKey(key, value string, set ...string) document.Patch {
	return document.Patch{Match: Fields("DocumentType", `"T"`, key, value), Set: Fields(set...)}
}

// Typed returns a change that adds a document of type T with further members.
func Typed(reference, members string) document.Change {
	return Add(reference, `{"DocumentType":"T",`+members+`}`)
}

// Patch fails the test unless the index refuses just the patches at those positions.
func Patch(t testing.TB, index fetchtask.Sink, patches []document.Patch, refused ...int) {
	t.Helper()
	refusals, err := index.(fetchtask.Patcher).Patch(t.Context(), patches)
	if err != nil || !slices.EqualFunc(refusals, refused, func(r fetchtask.Refusal, i int) bool { return r.Index == i && r.Reason != "" }) {
		t.Fatalf("Patch: error %v, refusals %v, want those of %v", err, refusals, refused)
	}
}

func (s *subject) patch(patches ...document.Patch) {
	s.Helper()
	Patch(s, s.sink, patches)
}

func quoted(text string) string {
	value, _ := json.Marshal(text)
	return string(value)
}

// exactMatching sends each value alone, so that no other's search can bring its document.
func exactMatching(s *subject) {
	long := strings.Repeat("long value ", 60)
	var words []string
	for i := range 1500 {
		words = append(words, fmt.Sprint("w", i))
	}
	texts := []string{
		"abc", "ABC", "abc ", " abc", "a b", "b a", "-", "?*", " ", "", `"'`, `a\`, `\"`, "a\tb\x00", "é", "e\u0301", "東京", "AND", "inf",
		"042", "42.0", long + "a", long + "b", strings.Repeat("x", 40_000), strings.Repeat("-", 300), strings.Repeat("㍿", 60), strings.Join(words, " "),
	}
	type pair struct{ stored, sought string }
	pairs := []pair{
		{`42`, `"42"`},
		{`"43"`, `43`},
		{`-1.5`, `"-1.5"`},
		{`true`, `"true"`},
		{`9007199254740992`, `9007199254740992`},
		{`9007199254740993`, `"9007199254740993"`},
		{`["x",7]`, `7`},
		{`"\u0041"`, `"A"`},
	}
	for _, text := range texts {
		pairs = append(pairs, pair{quoted(text), quoted(text)})
	}
	const rest = `"n":1.50,"o":{"k":"abc"},"p":"\u00e9"`
	changes := []document.Change{
		Add("other type", `{"DocumentType":"t","k":"abc"}`), Add("no type", `{"k":"abc"}`), Typed("null", `"k":null`), Typed("no key", rest),
	}
	want := Replay(map[string]string{}, changes...)
	for i, p := range pairs {
		changes = append(changes, Typed(strconv.Itoa(i), `"k":`+p.stored+`,`+rest))
		Replay(want, Typed(strconv.Itoa(i), fmt.Sprintf(`"k":%s,%s,"hit%d":1`, p.stored, rest, i)))
	}
	Apply(s, s.sink, changes...)
	for i, p := range pairs {
		s.patch(ByKey("k", p.sought, fmt.Sprint("hit", i), "1"))
	}
	s.patch(ByKey("k", `"nobody"`, "x", "1"), ByKey("k", `null`, "x", "1"), ByKey("absent", `1`, "x", "1"), document.Patch{Set: Fields("x", "1")})
	s.patch()
	s.want(want)
}

func oddFieldNames(s *subject) {
	names := []string{"a.b", `q"uote's`, "two words", "st*r", "#", "größe", "NOT"}
	changes := []document.Change{Typed("nested", `"a":{"b":"v"}`), Typed("star", `"star":"v"`)}
	want := Replay(map[string]string{}, changes...)
	var patches []document.Patch
	for i, name := range names {
		changes = append(changes, Typed(strconv.Itoa(i), quoted(name)+`:"v"`))
		patches = append(patches, ByKey(name, `"v"`, name, `"w"`))
		Replay(want, Typed(strconv.Itoa(i), quoted(name)+`:"w"`))
	}
	Apply(s, s.sink, changes...)
	s.patch(patches...)
	s.want(want)
}

func patchOrder(s *subject) {
	Apply(s, s.sink, Typed("1", `"k":1,"had":null`))
	last := ByKey("k", "2", "v", "2")
	last.Refresh = Fields("had", `"x"`, "lacked", `"x"`, "v", "9")
	s.patch(ByKey("k", "2", "early", "1"), ByKey("k", "1", "k", "2", "v", "1"), ByKey("k", "1", "late", "1"), last)
	want := Replay(map[string]string{}, Typed("1", `"k":2,"had":"x","v":2`))
	s.want(want)

	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, err := s.sink.(fetchtask.Patcher).Patch(ctx, []document.Patch{ByKey("k", "2", "v", "3")})
	s.wantError(err, context.Canceled)
	s.want(want)
}

// manyMatches moves the documents from one search to another, which shows any that
// paging skips or visits twice.
func manyMatches(s *subject) {
	var changes []document.Change
	want := map[string]string{}
	for i := range *matches {
		changes = append(changes, Typed(strconv.Itoa(i), `"k":1`))
		Replay(want, Typed(strconv.Itoa(i), `"k":2`))
	}
	Apply(s, s.sink, changes...)
	s.patch(ByKey("k", "2", "twice", "1"), ByKey("k", "1", "k", "2"))
	s.want(want)
}

func manyPatches(s *subject) {
	Apply(s, s.sink, Typed("first", `"k":0`), Typed("last", `"k":10999`))
	patches := make([]document.Patch, 11_000)
	for i := range patches {
		patches[i] = ByKey("k", strconv.Itoa(i), "v", strconv.Itoa(i))
	}
	s.patch(patches...)
	s.want(Replay(map[string]string{}, Typed("first", `"k":0,"v":0`), Typed("last", `"k":10999,"v":10999`)))
}

func patchBesideWriter(s *subject) {
	const rounds = 6
	var changes []document.Change
	want := map[string]string{}
	for i := range rounds {
		changes = append(changes, Typed(fmt.Sprint("kept", i), `"k":1,"p":0,"v":0`), Typed(fmt.Sprint("gone", i), `"k":1,"p":0`))
		Replay(want, Typed(fmt.Sprint("kept", i), fmt.Sprintf(`"k":1,"p":%d,"v":1`, rounds)))
	}
	Apply(s, s.sink, changes...)
	for i := range rounds {
		if fencer, ok := s.sink.(fetchtask.Fencer); ok && i%2 == 1 {
			fencer.Fence()
		}
		var group errgroup.Group
		group.Go(func() error {
			_, err := s.sink.Apply(s.Context(), []document.Change{Update(fmt.Sprint("kept", i), `{"v":1}`), Remove(fmt.Sprint("gone", i))})
			return err
		})
		s.patch(ByKey("k", "1", "p", strconv.Itoa(i+1)))
		s.must(group.Wait())
	}
	s.want(want)
}

func patchAfterSwap(s *subject) {
	Apply(s, s.sink, Typed("old", `"k":1`))
	s.patch(ByKey("k", "1", "v", "1"))
	s.must(s.rebuilder().Create(s.Context(), "g", nil))
	Apply(s, s.rebuilder().Generation("g"), Typed("a", `"k":2`), Typed("b", `"k":1`))
	s.patch(ByKey("k", "1", "v", "2"))
	_, err := s.rebuilder().Swap(s.Context(), "g")
	s.must(err)
	s.patch(ByKey("k", "2", "v", "3"))
	s.close()
	s.open()
	Apply(s, s.sink, Typed("c", `"k":1`))
	s.patch(ByKey("k", "1", "v", "4"))
	s.want(Replay(map[string]string{}, Typed("a", `"k":2,"v":3`), Typed("b", `"k":1,"v":4`), Typed("c", `"k":1,"v":4`)))
}
