package sinktest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// RunRebuilder tests an index against the contracts of fetchtask.Reader and
// fetchtask.Rebuilder.
func RunRebuilder(t *testing.T, fresh func(t *testing.T) Destination) {
	run(t, fresh, map[string]func(*subject){
		"scan beside a writer": scanBesideWriter,
		"scan stops":           scanStops,
		"rebuild":              rebuild,
		"discard":              discard,
	})
}

// Read returns what a scan finds, and fails the test if it finds a reference twice.
func Read(t testing.TB, r fetchtask.Reader) (map[string]string, error) {
	t.Helper()
	documents := map[string]string{}
	return documents, r.Scan(t.Context(), func(reference string, fields []byte) error {
		if _, seen := documents[reference]; seen {
			t.Errorf("%q was visited twice", reference)
		}
		documents[reference] = string(fields)
		return nil
	})
}

func (s *subject) must(err error) {
	s.Helper()
	Must(s, err)
}

func (s *subject) wantError(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("error %v, want %v", err, want)
	}
}

func (s *subject) rebuilder() fetchtask.Rebuilder { return s.sink.(fetchtask.Rebuilder) }

func (s *subject) reader(generation string) fetchtask.Reader {
	r, err := s.OpenReader(generation)
	s.must(err)
	s.Cleanup(func() { s.must(r.Close()) })
	return r
}

// wantRead gets before it scans, since a scan may refresh the index.
func (s *subject) wantRead(generation string, documents map[string]string) {
	s.Helper()
	r, documents := s.reader(generation), s.forms(documents)
	references := slices.Sorted(maps.Keys(documents))
	references = slices.Concat([]string{"absent", strings.Repeat("long", 200)}, references, references[:min(1, len(references))])
	found, err := r.Get(s.Context(), references)
	s.must(err)
	for i, reference := range references {
		if want, exists := documents[reference]; s.form(string(found[i])) != want || exists == (found[i] == nil) {
			s.Fatalf("Get of %q gave %.200q, want %.200q", reference, found[i], want)
		}
	}
	scanned, err := Read(s, r)
	s.must(err)
	if scanned = s.forms(scanned); !maps.Equal(documents, scanned) {
		s.Fatalf("Scan (-want +got):\n%.2000s", cmp.Diff(documents, scanned))
	}
}

// many makes more than fits one page, by count and then by size.
func many() (changes []document.Change) {
	for i := range 2100 {
		changes = append(changes, Add(fmt.Sprint(i), fmt.Sprintf(`{"n":%d.10}`, i)))
	}
	for i := range 3 {
		changes = append(changes, Add(fmt.Sprint("large", i), `{"text":"`+strings.Repeat("-", 600<<10)+`"}`))
	}
	return changes
}

func scanBesideWriter(s *subject) {
	changes := many()
	Apply(s, s.sink, changes...)
	unseen := Replay(map[string]string{}, changes...)
	s.wantRead("", unseen)
	r := s.reader("")
	s.must(r.Scan(s.Context(), func(reference string, fields []byte) error {
		if s.form(unseen[reference]) != s.form(string(fields)) {
			return fmt.Errorf("%q was visited twice, or with other fields", reference)
		}
		if delete(unseen, reference); len(unseen)%700 != 0 {
			return nil
		}
		Apply(s, s.sink, Remove(reference), Add(reference, `{"again":1}`))
		found, err := r.Get(s.Context(), []string{reference})
		if err == nil && string(found[0]) != `{"again":1}` {
			err = fmt.Errorf("%q reads as %.100s after its change", reference, found[0])
		}
		return err
	}))
	if len(unseen) > 0 {
		s.Errorf("%d documents were not visited", len(unseen))
	}
}

func scanStops(s *subject) {
	s.wantRead("", map[string]string{})
	Apply(s, s.sink, Add("1", `{}`), Add("2", `{}`))
	r := s.reader("")
	visits, enough := 0, errors.New("enough")
	s.wantError(r.Scan(s.Context(), func(string, []byte) error { visits++; return enough }), enough)
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	s.wantError(r.Scan(ctx, func(string, []byte) error { visits++; cancel(); return nil }), context.Canceled)
	if visits != 2 {
		s.Errorf("%d visits, want one in each scan", visits)
	}
	_, err := r.Get(ctx, []string{"1"})
	s.wantError(err, context.Canceled)
}

// rebuild repeats each step, as the caller does after a crash.
func rebuild(s *subject) {
	ctx := s.Context()
	live := map[string]string{"old": `{"a":"0"}`}
	Apply(s, s.sink, Add("old", live["old"]))
	for _, generation := range []string{"2027-1", "data"} {
		s.must(s.rebuilder().Create(ctx, generation, nil))
		s.wantRead(generation, map[string]string{})
		changes := []document.Change{Add(generation, `{"a":1.10}`), Update(generation, `{"b":"2"}`), Add("gone", `{}`), Remove("gone")}
		Apply(s, s.rebuilder().Generation(generation), changes...)
		built := Replay(map[string]string{}, changes...)
		s.close()
		s.open()
		s.must(s.rebuilder().Create(ctx, generation, nil))
		s.wantRead(generation, built)
		s.want(live)

		note, err := s.rebuilder().Swap(ctx, generation)
		s.must(err)
		live = built
		s.want(live)
		changes = []document.Change{Update(generation, `{"c":"3"}`), Add("later", `{}`)}
		Apply(s, s.sink, changes[0])
		Apply(s, s.rebuilder().Generation(generation), changes[1])

		s.must(s.rebuilder().Create(ctx, generation, nil))
		if again, err := s.rebuilder().Swap(ctx, generation); err != nil || again != note || note == "" {
			s.Fatalf("Swap said %q, and then %q with error %v", note, again, err)
		}
		s.must(s.rebuilder().Discard(ctx, generation))
		s.want(Replay(live, changes...))
		s.wantRead(generation, live)
	}
}

func discard(s *subject) {
	ctx, index := s.Context(), s.rebuilder()
	Apply(s, index, Add("1", `{}`))
	s.must(index.Create(ctx, "g", nil))
	writer, r := index.Generation("g"), s.reader("g")
	Apply(s, writer, Add("2", `{}`))
	s.must(index.Discard(ctx, "g"))
	s.must(index.Discard(ctx, "g"))

	_, err := writer.Apply(ctx, []document.Change{Add("3", `{}`)})
	s.wantError(err, sink.ErrNoGeneration)
	_, err = Read(s, r)
	s.wantError(err, sink.ErrNoGeneration)
	_, err = r.Get(ctx, []string{"2"})
	s.wantError(err, sink.ErrNoGeneration)
	_, err = index.Swap(ctx, "g")
	s.wantError(err, sink.ErrNoGeneration)
	s.wantError(index.Create(ctx, "g", []byte(`{"properties":`)), sink.ErrMapping)
	for _, name := range []string{"", "*", `a"b`, "A"} {
		if index.Create(ctx, name, nil) == nil || index.Discard(ctx, name) == nil {
			s.Errorf("%q passed as the name of a generation", name)
		}
	}
	s.want(map[string]string{"1": `{}`})
	s.must(index.Create(ctx, "g", nil))
	s.wantRead("g", map[string]string{})
}
