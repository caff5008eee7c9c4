package state

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
)

// Users' stores hold what these tests pin. If one fails, add a format or a
// migration; do not change the expected value.

const frozenBody = "\x01" + "\x04sink" + "\x03ref" + "\x03why" +
	"\x04null0\x00" + "\x02t\xffs\x04é\x00\xff" + "\x05emptys\x00" + "\x01ii\x02-1" + "\x01nn\x030.5" +
	"\x01bb\x04true" + "\x02att\x0a1979-03-21" + "\x01jj\x02[]" + "\x01xx\x02\xff\x00"

func TestBodyFormat1IsFrozen(t *testing.T) {
	want := Letter{Destination: "sink", Reference: "ref", Reason: "why", Row: everyKind()}
	body, _, err := encodeBody(want)
	if err != nil || string(body) != frozenBody {
		t.Errorf("encoded as %q, %v", body, err)
	}
	var got Letter
	must(t, decodeBody([]byte(frozenBody), &got))
	if diff := cmp.Diff(want, got, compareRows); diff != "" {
		t.Error(diff)
	}
	if err := decodeBody([]byte("\x02"+frozenBody[1:]), &got); err == nil || !strings.Contains(err.Error(), "newer tablefeed") {
		t.Errorf("format 2 gave %v", err)
	}
}

const frozenJob = "\x01" + "\x01T" + "\x06repair" + "\x01p" + "\x01g" + "\x03why" +
	"\x3f\xe0\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x01\x00" + "\x00\x00\x00\x00\x00\x00\x00\x02" +
	"\x01\x02id" + "s\x01a" + "0\x00"

func TestJobFormat1IsFrozen(t *testing.T) {
	want := Job{Task: "T", Kind: "repair", Phase: "p", Target: "g", Error: "why", Rate: 0.5, Done: 256, Refused: 2}
	want.Rows = &document.Rows{Columns: []string{"id"}}
	want.Rows.Append(document.TextValue("a"))
	want.Rows.Append(document.Value{Kind: document.Null})
	if body, err := encodeJob(&want); err != nil || string(body) != frozenJob {
		t.Errorf("encoded as %q, %v", body, err)
	}
	got, err := decodeJob([]byte(frozenJob))
	must(t, err)
	if diff := cmp.Diff(want, got, compareRows); diff != "" {
		t.Error(diff)
	}
	if _, err := decodeJob([]byte("\x02" + frozenJob[1:])); err == nil || !strings.Contains(err.Error(), "newer tablefeed") {
		t.Errorf("format 2 gave %v", err)
	}
}

func FuzzDecodeJob(f *testing.F) {
	f.Add([]byte(frozenJob))
	f.Add([]byte(frozenJob[:len(frozenJob)-1]))
	f.Fuzz(func(t *testing.T, body []byte) {
		first, err := decodeJob(body)
		if err != nil {
			return
		}
		again, err := encodeJob(&first)
		must(t, err)
		second, err := decodeJob(again)
		must(t, err)
		if diff := cmp.Diff(first, second, compareRows, cmpopts.EquateNaNs()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestHashIsFrozen(t *testing.T) {
	// printf '\004sink\003ref' | sha256sum
	const want = "e56df4a6bc2c30176f630e3c374aeb0a2d37606e84c50ecd669be0d408f0232e"
	if got := hex.EncodeToString(hash("sink", "ref")); got != want {
		t.Errorf("got %s", got)
	}
	// printf '\002a1' | sha256sum
	if got := hex.EncodeToString(beside("a1234b", hash("sink", "ref"))); got != "494dca37"+want[8:] {
		t.Errorf("got %s", got)
	}
}

func TestSchemaVersion1IsFrozen(t *testing.T) {
	want, err := os.ReadFile("testdata/version1.sql")
	must(t, err)
	var got []string
	for _, d := range []*database.Dialect{database.Postgres, database.MySQL, database.SQLite} {
		got = append(append(got, storeTable.create(d)...), migrations(d)[0]...)
	}
	if diff := cmp.Diff(strings.Fields(string(want)), strings.Fields(strings.Join(got, ";\n")+";")); diff != "" {
		t.Error(diff)
	}
}

func TestSchemaVersion2IsFrozen(t *testing.T) {
	want, err := os.ReadFile("testdata/version2.sql")
	must(t, err)
	var got []string
	for _, d := range []*database.Dialect{database.Postgres, database.MySQL, database.SQLite} {
		got = append(got, migrations(d)[1]...)
	}
	if diff := cmp.Diff(strings.Fields(string(want)), strings.Fields(strings.Join(got, ";\n")+";")); diff != "" {
		t.Error(diff)
	}
}

func TestKeyIsFrozen(t *testing.T) {
	rows := &document.Rows{Columns: []string{"a", "b", "c"}}
	rows.Append(document.Value{Kind: document.Integer, Data: []byte("7")})
	rows.Append(document.Value{Kind: document.Null})
	rows.Append(document.TextValue("ab"))
	keys, err := AppendKeys(nil, rows)
	must(t, err)
	// printf 'i\00170\000s\002ab' | sha256sum
	if got := hex.EncodeToString(keys[0].Append(nil)); got != "fa894449e9bfe531701ae4134437daaf" {
		t.Errorf("got %s", got)
	}
}

func FuzzDecodeBody(f *testing.F) {
	f.Add([]byte(frozenBody))
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second Letter
		if decodeBody(body, &first) != nil {
			return
		}
		again, _, err := encodeBody(first)
		must(t, err)
		must(t, decodeBody(again, &second))
		if diff := cmp.Diff(first, second, compareRows); diff != "" {
			t.Error(diff)
		}
	})
}
