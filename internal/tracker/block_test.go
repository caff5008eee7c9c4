package tracker

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Users' stores hold this. If the test fails, add a format; do not change the value.
const frozenBlock = "\x01" + "\x0a\x3f\x04sent\x01T\x01D\x01q\x011\x02\xff\x00" + "\x03\x71\x04kept\x012\x00\x03why" + "\x00\x00"

func pack(entries []Entry) packer {
	p := packer{blockEntries: maxBlockEntries}
	for i := range entries {
		p.add(&entries[i], time.Time{})
	}
	return p
}

func TestBlockFormat1IsFrozen(t *testing.T) {
	kept := Entry{time.Unix(0, 3), "kept", "T", "D", "q", "2", "", "why"}
	want := []Entry{{time.Unix(0, 5), "sent", "T", "D", "q", "1", "\xff\x00", ""}, kept, kept}
	if b := pack(want).blocks[0]; string(b.Data) != frozenBlock || b.Entries != 3 || !b.Newest.Equal(want[0].Time) {
		t.Errorf("packed as %q, %d, %v", b.Data, b.Entries, b.Newest)
	}
	got, err := unpack([]byte(frozenBlock))
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := unpack([]byte("\x02")); err == nil || !strings.Contains(err.Error(), "newer tablefeed") {
		t.Errorf("format 2 gave %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte(frozenBlock))
	f.Add([]byte(frozenBlock[:len(frozenBlock)-3]))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := unpack(data)
		if err != nil || len(data) > maxText {
			return
		}
		var second []Entry
		for _, b := range pack(first).blocks {
			entries, err := unpack(b.Data)
			must(t, err)
			second = append(second, entries...)
		}
		if diff := cmp.Diff(first, second); diff != "" {
			t.Error(diff)
		}
	})
}
