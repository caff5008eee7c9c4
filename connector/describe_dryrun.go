package connector

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/document"
)

// A DryRunLine is one step of a dry run as JSON.
type DryRunLine struct {
	Task         string          `json:"task"`
	Op           string          `json:"op,omitempty"`
	Reference    string          `json:"reference,omitempty"`
	Fields       json.RawMessage `json:"fields,omitempty"`
	Clear        []string        `json:"clear,omitempty"`
	Search       json.RawMessage `json:"search,omitempty"`
	Set          json.RawMessage `json:"set,omitempty"`
	SetIfPresent json.RawMessage `json:"set_if_present,omitempty"`
	Type         string          `json:"type,omitempty"`
	Queue        string          `json:"queue,omitempty"`
	Topic        string          `json:"topic,omitempty"`
	Body         string          `json:"body,omitempty"`
	DeadLetter   string          `json:"dead_letter,omitempty"`
	Delete       string          `json:"delete,omitempty"`
	Values       []string        `json:"values,omitempty"`
}

// DescribeDryRun returns a Viewer that gives each step to show, one at a time, as JSON and in words.
func DescribeDryRun(show func(line DryRunLine, text string)) Viewer { return &describer{to: show} }

type describer struct {
	mu sync.Mutex
	to func(DryRunLine, string)
}

func (v *describer) show(line DryRunLine, text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.to(line, text)
}

func (v *describer) Change(task string, change document.Change) {
	for _, p := range change.Patches {
		line := DryRunLine{Task: task, Op: change.Op.String(), Reference: change.Reference, Search: fieldsJSON(p.Match), Set: fieldsJSON(p.Set), SetIfPresent: fieldsJSON(p.Refresh)}
		text := fmt.Sprintf("would search %s, and in each document with %s set %s", change.Reference, line.Search, line.Set)
		if len(p.Refresh) > 0 {
			text += fmt.Sprintf(", and of %s those that it has", line.SetIfPresent)
		}
		v.show(line, text)
	}
	if change.Patches != nil {
		return
	}
	text := strings.TrimSpace(fmt.Sprintf("%s %q %s", change.Op, change.Reference, change.Fields))
	if len(change.Clear) > 0 {
		text += " clearing " + strings.Join(change.Clear, ", ")
	}
	v.show(DryRunLine{Task: task, Op: change.Op.String(), Reference: change.Reference, Fields: change.Fields, Clear: change.Clear}, text)
}

// fieldsJSON returns nil for no fields.
func fieldsJSON(fields []document.Field) (out []byte) {
	separator := byte('{')
	for _, f := range fields {
		out, separator = append(append(document.AppendQuoted(append(out, separator), f.Name), ':'), f.Value...), ','
	}
	if out != nil {
		out = append(out, '}')
	}
	return out
}

func (v *describer) Message(task string, m Outgoing) {
	line := DryRunLine{Task: task, Op: m.Operation, Reference: m.Reference, Queue: m.Queue, Topic: m.Topic, Body: string(m.Body)}
	line.Type = m.Type()
	v.show(line, fmt.Sprintf("%s %q as %s to %s: %s", m.Operation, m.Reference, line.Type, cmp.Or(m.Queue, m.Topic, "its subscribers"), m.Body))
}

func (v *describer) DeadLetter(task, reference, reason string) {
	v.show(DryRunLine{Task: task, Reference: reference, DeadLetter: reason}, fmt.Sprintf("would set aside %q: %s", reference, reason))
}

func (v *describer) Delete(task, sql string, values []string) {
	text := "would run " + sql
	if len(values) > 0 {
		text += fmt.Sprintf(" with %q", values)
	}
	v.show(DryRunLine{Task: task, Delete: sql, Values: values}, text)
}
