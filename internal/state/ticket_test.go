package state

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTickets(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		expect := func(owner string, want map[int64][]byte) {
			t.Helper()
			got, err := s.Tickets(t.Context(), owner)
			must(t, err)
			if !cmp.Equal(want, got, cmp.Comparer(bytes.Equal)) {
				t.Errorf("%s has %.20v, want %.20v", owner, got, want)
			}
		}
		long := bytes.Repeat([]byte("\x00\xff'\\7"), partSize/2) // three parts
		first := map[int64][]byte{1: long, 2: []byte("two"), 1 << 40: long[:partSize]}
		must(t, s.SaveTickets(t.Context(), "Orders", first))
		must(t, s.SaveTickets(t.Context(), "other", map[int64][]byte{1: []byte("its own")}))
		must(t, s.SaveTickets(t.Context(), "Orders", nil))
		expect("ORDERS", first)

		must(t, s.SaveTickets(t.Context(), "orders", map[int64][]byte{1: []byte("short"), 2: nil, 3: nil}))
		expect("Orders", map[int64][]byte{1: []byte("short"), 1 << 40: long[:partSize]})
		expect("other", map[int64][]byte{1: []byte("its own")})
		expect("nobody", map[int64][]byte{})
	})
}
