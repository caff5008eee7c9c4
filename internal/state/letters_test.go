package state

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
)

var compareRows = cmp.AllowUnexported(document.Rows{})

func everyKind() *document.Rows {
	row := &document.Rows{Columns: []string{"null", "t\xff", "empty", "i", "n", "b", "at", "j", "x"}}
	for _, v := range []struct {
		kind document.Kind
		data string
	}{
		{document.Null, ""},
		{document.Text, "é\x00\xff"},
		{document.Text, ""},
		{document.Integer, "-1"},
		{document.Number, "0.5"},
		{document.Bool, "true"},
		{document.Time, "1979-03-21"},
		{document.JSON, "[]"},
		{document.Binary, "\xff\x00"},
	} {
		row.Append(document.Value{Kind: v.kind, Data: []byte(v.data)})
	}
	return row
}

func TestEveryByteSurvives(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		created := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
		want := []Letter{
			{1, 1, "商品😀\x00\xff", sink, "O'Brien?\\\x00\xff", everyKind(), "bad \x00\xff", Unresolved, 2, created},
			{2, 2, "", "elsewhere", "", everyKind(), "", Superseded, 0, created},
		}
		record(t, s, nil, want...)
		if diff := cmp.Diff(want, list(t, s, Filter{}), compareRows); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLetterLargerThanAPacket(t *testing.T) {
	noise := make([]byte, 17<<20) // MariaDB's max_allowed_packet is 16 MiB
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	large := letter("T", string(noise[:1<<20]), string(noise))
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "before"), large, letter("T", "b", "after"))
		record(t, s, []string{large.Reference})
		got := list(t, s, Filter{})
		if len(got) != 3 || eventOf(got[1]) != eventOf(large) || got[1].Reference != large.Reference || got[1].Status != Superseded {
			t.Error("the large letter did not come back between its neighbours, whole and superseded")
		}
		_, err := s.Drop(t.Context(), Filter{})
		must(t, err)
		if left, err := s.reader().exists(t.Context(), `SELECT 1 FROM tablefeed_letter_parts`); left || err != nil {
			t.Errorf("parts left: %t, %v", left, err)
		}
	})
}

func TestTextComparesExactly(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	alike := []string{"abc", "ABC", "abc ", "abc\x00", "ábc", "\xfe", "\xff", long + "1", long + "2"}
	eachStore(t, func(t *testing.T, s *Store) {
		var letters []Letter
		for i, text := range alike {
			letters = append(letters, letter(text, text, fmt.Sprint(i)))
		}
		record(t, s, nil, letters...)
		must(t, s.Record(t.Context(), strings.ToUpper(sink), alike, nil))
		record(t, s, []string{"abc", "\xff", long + "1"})
		expect(t, s, Filter{Statuses: []Status{Superseded}}, "0:superseded 6:superseded 7:superseded")
		expect(t, s, Filter{Tasks: []string{"Abc", "\xfe", long + "2"}}, "0:superseded 1:open 5:open 8:open")

		counts, err := s.Count(t.Context())
		must(t, err)
		if len(counts) != len(alike) || counts["abc"] != (Counts{Superseded: 1}) || counts[long+"2"] != (Counts{Open: 1}) {
			t.Errorf("got %.10v", counts)
		}
	})
}

func TestRecordSupersedesBeforeItStores(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "1"), letter("U", "a", "2"), letter("T", "", "3"), letter("T", "b", "4"))
		_, err := s.Request(t.Context(), Filter{Tasks: []string{"U"}})
		must(t, err)
		record(t, s, []string{"a", ""}, letter("T", "a", "5"))
		expect(t, s, Filter{}, "1:superseded 2:superseded 3:open 4:open 5:open")
	})
}

func TestRecordIsOneTransaction(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "1"))
		if err := s.Record(t.Context(), sink, []string{"a"}, []Letter{letter("T", "b", "2"), {Task: "no row"}}); err == nil {
			t.Error("a letter without a row was stored")
		}
		expect(t, s, Filter{}, "1:open")
	})
}

func TestSameEventReplacesItsLetter(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "1"), letter("T", "b", "2"))
		first := list(t, s, Filter{})[0]
		again := letter("T", "a", "1")
		again.Reason = "another"
		record(t, s, []string{"a"}, letter("T", "a", "1"), letter("U", "a", "1"), again)

		expect(t, s, Filter{}, "2:open 1:open 1:open")
		if got := list(t, s, Filter{})[2]; got.ID != first.ID || !got.Created.Equal(first.Created) || got.Reason != "another" {
			t.Errorf("%+v was replaced by %+v", first, got)
		}
	})
}

func TestRequestAndDrop(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "1"), letter("T", "b", "2"), letter("U", "c", "3"), letter("T", "d", "4"))
		record(t, s, []string{"a"})
		var counts []int
		note := func(count int, err error) {
			must(t, err)
			counts = append(counts, count)
		}
		note(s.Request(t.Context(), Filter{Statuses: []Status{Superseded}}))
		note(s.Request(t.Context(), Filter{Destination: "elsewhere"}))
		note(s.Request(t.Context(), Filter{IDs: []int64{1, 2, 3, 99}, Tasks: []string{"t"}, Destination: sink}))
		note(s.Request(t.Context(), Filter{IDs: []int64{2}}))
		note(s.Drop(t.Context(), Filter{Tasks: []string{"u"}}))
		expect(t, s, Filter{}, "1:superseded 2:requested 4:open")
		byTask, err := s.Count(t.Context())
		must(t, err)
		if got := fmt.Sprint(counts, byTask); got != "[0 0 1 0 1] map[T:{2 1}]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestRetried(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		for i, reference := range []string{"a", "a", "a", "b", "c", "", ""} {
			record(t, s, nil, letter("T", reference, fmt.Sprint(i)))
		}
		_, err := s.Request(t.Context(), Filter{})
		must(t, err)
		l := list(t, s, Filter{})
		record(t, s, []string{"c"})
		l[3].Reason = "still refused"
		must(t, s.Retried(t.Context(), []Letter{l[1], l[6]}, []Letter{l[0], l[3], l[4]}))

		expect(t, s, Filter{}, "0:superseded 2:requested 3:open 4:superseded 5:requested")
		l[3].Status, l[3].Attempts = Unresolved, 1
		if diff := cmp.Diff(l[3:4], list(t, s, Filter{IDs: []int64{l[3].ID}}), compareRows); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLetterDroppedDuringItsRetry(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", "0"), letter("T", "a", "1"), letter("T", "b", "2"))
		l := list(t, s, Filter{})
		_, err := s.Drop(t.Context(), Filter{IDs: []int64{l[1].ID, l[2].ID}})
		must(t, err)
		must(t, s.Retried(t.Context(), l[1:2], l[2:]))
		expect(t, s, Filter{}, "0:superseded")
	})
}

func TestRename(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "old", "1"), letter("T", "b", "2"))
		must(t, s.Rename(t.Context(), "elsewhere", map[int64]string{1: "new"}))
		must(t, s.Rename(t.Context(), "elsewhere", map[int64]string{99: "gone"}))
		record(t, s, []string{"old", "new"})
		expect(t, s, Filter{}, "1:open 2:open")
		must(t, s.Record(t.Context(), "elsewhere", []string{"new"}, nil))
		expect(t, s, Filter{Destination: "elsewhere"}, "1:superseded")
		if got := list(t, s, Filter{})[0]; got.Destination != "elsewhere" || got.Reference != "new" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestDamagedLetterIsNamedAndCanBeDropped(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		record(t, s, nil, letter("T", "a", strings.Repeat("x", 3*partSize)), letter("T", "b", "2"))
		must(t, s.reader().exec(t.Context(), `DELETE FROM tablefeed_letter_parts WHERE body_offset = ?`, partSize))
		var err error
		for _, err = range s.Letters(t.Context(), Filter{}) {
		}
		if err == nil || !strings.Contains(err.Error(), "dead letter 1: its stored form is damaged") {
			t.Errorf("got %v", err)
		}
		_, err = s.Drop(t.Context(), Filter{IDs: []int64{1}})
		must(t, err)
		expect(t, s, Filter{}, "2:open")
	})
}
