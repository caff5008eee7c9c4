package state

import (
	"errors"
	"maps"
	"slices"
	"testing"
)

func seenOf(t *testing.T, s *Store, name string) (*Seen, map[Key]uint64) {
	t.Helper()
	seen, err := s.Seen(t.Context(), name)
	must(t, err)
	places := map[Key]uint64{}
	var sum Sum
	for key, err := range seen.Keys(t.Context()) {
		must(t, err)
		places[key.Key] = key.Place
		sum.Add(key.Key)
	}
	if sum != seen.Sum {
		t.Fatalf("the keys add up to %v, but %v is stored", sum, seen.Sum)
	}
	return seen, places
}

func TestSeenKeysStayPacked(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		keys := make([]Key, (pagesAtOnce+6)*pageKeys+5)
		for i := range keys {
			keys[i] = Key{uint64(i), ^uint64(i)}
		}
		seen, _ := seenOf(t, s, "a")
		for _, some := range [][]Key{keys[:1], keys[1:3], nil, keys[3:]} {
			must(t, seen.Add(t.Context(), some))
		}
		seen, places := seenOf(t, s, "A")
		if len(places) != len(keys) {
			t.Fatalf("got %d keys of %d", len(places), len(keys))
		}
		stays := func(k Key, _ uint64) bool { return k[0]%3 == 0 }
		maps.DeleteFunc(places, stays)
		must(t, seen.Remove(t.Context(), func(yield func(uint64, error) bool) {
			for _, place := range slices.Sorted(maps.Values(places)) {
				if !yield(place, nil) {
					return
				}
			}
		}))
		_, places = seenOf(t, s, "a")
		for _, key := range keys {
			if _, found := places[key]; found != stays(key, 0) {
				t.Fatalf("key %d is there: %t", key[0], found)
			}
		}
		var pages int
		must(t, s.db.GetContext(t.Context(), &pages, `SELECT count(*) FROM tablefeed_seen_pages`))
		if want := (len(places) + pageKeys - 1) / pageKeys; pages != want {
			t.Errorf("got %d pages, want %d", pages, want)
		}
	})
}

func TestSeenRefusesAWriterThatIsOutOfDate(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		first, _ := seenOf(t, s, "a")
		second, _ := seenOf(t, s, "a")
		other, _ := seenOf(t, s, "b")
		must(t, other.Add(t.Context(), []Key{{9}}))
		must(t, first.Add(t.Context(), []Key{{1}}))
		if err := second.Add(t.Context(), []Key{{1}}); !errors.Is(err, ErrSeenChanged) {
			t.Errorf("after another's write: %v", err)
		}
		must(t, s.ForgetSeen(t.Context(), "A"))
		again, places := seenOf(t, s, "a")
		must(t, again.Add(t.Context(), []Key{{2}}))
		if err := first.Add(t.Context(), []Key{{3}}); !errors.Is(err, ErrSeenChanged) {
			t.Errorf("after ForgetSeen: %v", err)
		}
		if _, others := seenOf(t, s, "b"); len(places) != 0 || len(others) != 1 {
			t.Errorf("ForgetSeen left %v, and to another %v", places, others)
		}
	})
}
