package broker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
)

func partLow(id, body string) Message {
	return Message{ID: id, EventType: "{s}PartLow", Body: []byte(body)}
}

func TestEventTask(t *testing.T) {
	task := EventTask(&document.Origin{Task: "Low", EventType: "{s}PartLow"})
	for name, c := range map[string]struct {
		m           Message
		want, fault string
	}{
		"by its id":      {partLow("m1", "{\n\"a\": 1.10}"), `add m1 {"a":1.10} []`, ""},
		"by its body":    {partLow("", "{}"), "add 44136fa355b3678a1146ad16f7e8649e {} []", ""},
		"by _id":         {partLow("m1", `{"_id":7,"a":1}`), `add 7 {"a":1} []`, ""},
		"by its headers": {partLow("m1", `{"a":1}`).with("update", "r", "b"), `update r {"a":1} [b]`, ""},
		"remove":         {partLow("m1", "").with("remove", "r"), "remove r  []", ""},
		"other type":     {Message{EventType: "{s}partlow", Body: []byte("{}")}, "", `the subscription is to "{s}PartLow"`},
		"document":       {invoice("{}"), "", "no event type"},
		"list":           {partLow("m1", "[]"), "", "not an object"},
		"empty":          {partLow("m1", ""), "", "empty"},
		"huge":           {partLow("m1", strings.Repeat(" ", defaultDocumentSize)+"{}"), "", "the limit for an event is 16"},
	} {
		t.Run(name, func(t *testing.T) {
			change, _, err := task.Render([]byte("earlier"), asRow(c.m))
			wantError(t, err, c.fault)
			got := fmt.Sprintf("%s %s %s %s", change.Op, change.Reference, change.Fields, change.Clear)
			if err == nil && got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestEventBodyKeepsEveryField(t *testing.T) {
	fields, err := EventBody(partLow("", "\ufeff{\"_id\":1,\r\n\"a\":2}\n"))
	if wantError(t, err, ""); string(fields) != `{"_id":1,"a":2}` {
		t.Errorf("got %s", fields)
	}
	_, err = EventBody(partLow("", `{"a":1,"a":2}`))
	wantError(t, err, "twice")
}

func TestCheckEventType(t *testing.T) {
	for name, want := range map[string]string{
		"{http://a.b/*}c #": "", strings.Repeat("x", 255): "", strings.Repeat("é", 128): "256 bytes",
		"": "empty", "a\nb": "control", "a\xff": "UTF-8", "a ": "space",
	} {
		wantError(t, CheckEventType(name), want)
	}
}

func TestEachSubscriptionGivesAnEventItsOwnID(t *testing.T) {
	event := fetchtask.Event{Row: asRow(partLow("m1", "{}"))}
	changes := []document.Change{{Origin: &document.Origin{Task: "A"}}, {Origin: &document.Origin{Task: "A"}}, {Origin: &document.Origin{Task: "B"}}}
	_, err := IDs{}.Issue(t.Context(), []fetchtask.Event{event, event, event}, changes)
	if wantError(t, err, ""); changes[0].ID != changes[1].ID || changes[0].ID == changes[2].ID {
		t.Errorf("got %v, %v and %v", changes[0].ID, changes[1].ID, changes[2].ID)
	}
}
