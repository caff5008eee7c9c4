package broker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

// Dead letters of earlier releases hold rows of this form.
func TestRowIsFrozen(t *testing.T) {
	m := Message{
		ID: "i", BODType: "b", DocumentName: "d", EventType: "e", Queue: "q", Topic: "t", Reference: "r", Operation: "o",
		Clear: []string{"a,b", `"`}, Priority: 9, ContentType: "c", Body: []byte("é"),
	}
	row := asRow(m)
	var cells []string
	for i, name := range Columns {
		cells = append(cells, fmt.Sprintf("%s:%s:%s", name, row.Value(i).Kind, row.Value(i)))
	}
	want := `id:text:i bod_type:text:b document_name:text:d event_type:text:e queue:text:q topic:text:t reference:text:r ` +
		`operation:text:o content_type:text:c clear:json:["a,b","\""] priority:integer:9 body:text:é`
	if got := strings.Join(cells, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if diff := cmp.Diff(m, FromRow(row)); diff != "" {
		t.Error(diff)
	}
}

func TestRowKeepsAnyBytes(t *testing.T) {
	m := Message{ID: "\xff", Clear: []string{"\xfe\n"}, Body: []byte("\x00\xff")}
	row := asRow(m)
	for i, name := range Columns {
		if !row.Value(i).Valid() {
			t.Errorf("%s cannot be shown as JSON", name)
		}
	}
	if diff := cmp.Diff(m, FromRow(row)); diff != "" {
		t.Error(diff)
	}
}

func TestIDs(t *testing.T) {
	first, renamed, nameless := invoice("{}"), invoice("{}"), invoice("{}")
	renamed.ID, nameless.ID = "m2", ""
	var events []fetchtask.Event
	for _, m := range []Message{first, first, renamed, invoice("{ }"), first.with("", "r"), nameless, nameless} {
		events = append(events, fetchtask.Event{Row: asRow(m)})
	}
	changes := make([]document.Change, len(events))
	if _, err := (IDs{}).Issue(t.Context(), events, changes); err != nil {
		t.Fatal(err)
	}
	distinct := map[document.EventID]bool{}
	for _, change := range changes {
		distinct[change.ID] = true
	}
	if changes[0].ID != changes[1].ID || len(distinct) != len(changes)-1 {
		t.Errorf("only the first two should share an ID: %v", changes)
	}
}
