// Package eventhub turns events into updates of the documents that their keys
// find, as the Subscriptions of [EventHub] say. It uses no network.
package eventhub

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/config"
)

// TaskName is the hub's name in status and in dead letters.
const TaskName = "EventHub"

// A Hub is one reading of [EventHub]. It never changes, and is safe for concurrent use.
type Hub struct {
	entries  map[string][]*entry // by event type, in the order written
	modifier document.Field
	task     *fetchtask.Task
}

// New parses the Subscriptions. Its errors are *fetchtask.TaskError, joined.
func New(settings config.EventHub) (*Hub, error) {
	entries, mistakes := parse(settings.Subscriptions)
	mistakes = append(mistakes, allowACLs(entries, settings.ACLs))
	for i, err := range mistakes {
		if err != nil {
			mistakes[i] = &fetchtask.TaskError{Task: TaskName, Setting: "Subscriptions", Err: err}
		}
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	h := &Hub{entries: map[string][]*entry{}, modifier: textField(modifierField, settings.Username)}
	h.task = &fetchtask.Task{Name: TaskName, Op: document.Update, Origin: &document.Origin{Task: TaskName}, Decode: h.decode}
	for _, e := range entries {
		for _, operation := range e.operations {
			eventType := e.publisher + ":" + e.table + ":" + string(operation)
			h.entries[eventType] = append(h.entries[eventType], e)
		}
	}
	return h, nil
}

// allowACLs gives each entry its type's list. A type without one takes any ACL, so
// it is an error if a list that nothing uses looks meant for it.
func allowACLs(entries []*entry, lists map[string][]string) error {
	unused, unlisted := maps.Clone(lists), map[string]*entry{}
	for _, e := range slices.Backward(entries) {
		name := strings.ToLower(e.documentType)
		allowed, listed := lists[name]
		if e.allowed = allowed; !listed && e.acl != nil {
			unlisted[name] = e
		}
		delete(unused, name)
	}
	sections := slices.Sorted(maps.Keys(unused))
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		for _, section := range sections {
			if e := unlisted[name]; levenshtein.ComputeDistance(name, section) <= min(2, len(name)/3) {
				return fmt.Errorf("entry %d may give %s any ACL, while no entry uses the ACLs of [%s]; correct one of the two names, or add [%[2]s] with ACLs of its own",
					e.number, e.documentType, section)
			}
		}
	}
	return nil
}

// Types returns the event types to subscribe to, sorted.
func (h *Hub) Types() []string { return slices.Sorted(maps.Keys(h.entries)) }

// Task returns the task of every event. Its changes have Patches, and the search
// as their Reference.
func (h *Hub) Task() *fetchtask.Task { return h.task }

// Event takes a row of broker.Columns. Its faults are left for the task to find.
func (h *Hub) Event(row document.Row) fetchtask.Event { return fetchtask.Event{Task: h.task, Row: row} }

// Samples makes up an event of each type, with every key that its entries name.
func (h *Hub) Samples() (samples []broker.Message) {
	for _, eventType := range h.Types() {
		object, seen := []byte("{"), map[string]bool{}
		for _, e := range h.entries[eventType] {
			for _, key := range e.keys() {
				if !seen[key] {
					object = append(document.AppendQuoted(object, key), ':')
					object, seen[key] = append(document.AppendQuoted(object, "sample-"+key), ','), true
				}
			}
		}
		object[len(object)-1] = '}' // an entry has at least a search key
		samples = append(samples, broker.Message{EventType: eventType, ContentType: "application/json", Body: object})
	}
	return samples
}

func (h *Hub) decode(buf []byte, row document.Row) (document.Change, []byte, error) {
	change := document.Change{Op: document.Update}
	if !slices.Equal(row.Rows.Columns, broker.Columns) {
		return change, buf, errors.New("this is a row of a table and no event; give the fetch task its former name again, or drop the dead letter")
	}
	m := broker.FromRow(row)
	entries := h.entries[m.EventType]
	if entries == nil {
		return change, buf, fmt.Errorf("no entry of Subscriptions takes events of the type %.255q; add one and retry, or drop the dead letter", m.EventType)
	}
	fields, err := broker.EventBody(m)
	if err != nil {
		return change, buf, err
	}
	buf = append(buf, fields...)
	change.Reference, change.Patches, err = h.patches(entries, members(buf[len(buf)-len(fields):]))
	return change, buf, err
}

// members returns values that are parts of the object.
func members(object []byte) body {
	b := make(body, 0, 16)
	for key, value := range gjson.ParseBytes(object).ForEach {
		b = append(b, document.Field{Name: key.Str, Value: slices.Clip(object[value.Index : value.Index+len(value.Raw)])})
	}
	return b
}

// patches gives none if any entry lacks a search key, so that a retry has them all to do.
func (h *Hub) patches(entries []*entry, b body) (reference string, patches []document.Patch, err error) {
	var searches []string
	for _, e := range entries {
		match, search, err := e.match(b)
		if err != nil {
			return "", nil, err
		}
		if !slices.Contains(searches, search) {
			searches = append(searches, search)
		}
		if set, refresh := e.writes(b); set != nil || refresh != nil {
			patches = append(patches, document.Patch{Match: match, Set: append(set, h.modifier), Refresh: refresh})
		}
	}
	if patches == nil {
		// A misspelt key would otherwise drop every event without a trace.
		err = fmt.Errorf("the event has no key of the update maps of entry %d, such as %s, so it changes nothing; have the publisher send one, or correct Subscriptions (keys are case-sensitive)",
			entries[0].number, entries[0].update[0].key)
	}
	return strings.Join(searches, " | "), patches, err
}
