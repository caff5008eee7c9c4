package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/document"
)

func (a *app) dryRun(ctx context.Context, c *connector.Connector, options connector.DryRunOptions) error {
	if options.Limit < 0 {
		return usagef("--limit must not be negative")
	}
	v := &viewer{app: a}
	totals, err := c.DryRun(ctx, options, v)
	switch {
	case err != nil || v.err != nil:
		return cmp.Or(err, v.err)
	case totals.SetAside > 0:
		return fmt.Errorf("%s would be set aside", plural(totals.SetAside, "event"))
	case totals.Delivered == 0 && options.Reference != "":
		return fmt.Errorf("no waiting event has the reference %q", options.Reference)
	}
	fmt.Fprintf(a.terminal, "Dry run: %s shown, nothing sent and nothing deleted.\n", plural(totals.Delivered, "event"))
	return nil
}

// A viewer prints a dry run.
type viewer struct {
	*app
	mu  sync.Mutex
	err error // of writing
}

type dryRunLine struct {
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

func (v *viewer) show(line dryRunLine, text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.json {
		v.err = v.printJSON(line)
	} else {
		_, v.err = fmt.Fprintln(v.stdout, printable("["+line.Task+"] "+text))
	}
}

func (v *viewer) Change(task string, change document.Change) {
	for _, p := range change.Patches {
		line := dryRunLine{Task: task, Op: change.Op.String(), Reference: change.Reference, Search: object(p.Match), Set: object(p.Set), SetIfPresent: object(p.Refresh)}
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
	v.show(dryRunLine{Task: task, Op: change.Op.String(), Reference: change.Reference, Fields: change.Fields, Clear: change.Clear}, text)
}

// object returns nil for no fields.
func object(fields []document.Field) (out []byte) {
	separator := byte('{')
	for _, f := range fields {
		out, separator = append(append(document.AppendQuoted(append(out, separator), f.Name), ':'), f.Value...), ','
	}
	if out != nil {
		out = append(out, '}')
	}
	return out
}

func (v *viewer) Message(task string, m connector.Outgoing) {
	line := dryRunLine{Task: task, Op: m.Operation, Reference: m.Reference, Queue: m.Queue, Topic: m.Topic, Body: string(m.Body)}
	line.Type = cmp.Or(m.BODType, m.DocumentName, m.EventType)
	v.show(line, fmt.Sprintf("%s %q as %s to %s: %s", m.Operation, m.Reference, line.Type, cmp.Or(m.Queue, m.Topic, "its subscribers"), m.Body))
}

func (v *viewer) DeadLetter(task, reference, reason string) {
	v.show(dryRunLine{Task: task, Reference: reference, DeadLetter: reason}, fmt.Sprintf("would set aside %q: %s", reference, reason))
}

func (v *viewer) Delete(task, sql string, values []string) {
	text := "would run " + sql
	if len(values) > 0 {
		text += fmt.Sprintf(" with %q", values)
	}
	v.show(dryRunLine{Task: task, Delete: sql, Values: values}, text)
}
