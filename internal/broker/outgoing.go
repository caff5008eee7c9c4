package broker

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/template"
)

const (
	jsonType = "application/json"
	xmlType  = "application/xml"

	// eventPriority is the default of documents, and of JMS.
	eventPriority = 4
)

// Outgoing returns the message for a change, whose bytes it may share. An error
// is a fault of this one document, unless it is a *fetchtask.TaskError.
func (c *Catalog) Outgoing(change document.Change) (Message, error) {
	var origin document.Origin
	if change.Origin != nil {
		origin = *change.Origin
	}
	m, k, err := c.address(origin)
	if err != nil {
		return Message{}, err
	}
	if err := checkReference("the reference", change.Reference); err != nil {
		return Message{}, err
	}
	if change.ID != (document.EventID{}) {
		m.ID = change.ID.String()
	}
	m.Reference, m.Operation, m.Clear = change.Reference, change.Op.String(), change.Clear
	if m.Body, err = k.body(change); err != nil {
		return Message{}, err
	}
	return m, nil
}

// address returns what all messages of an origin have in common, and their kind.
func (c *Catalog) address(origin document.Origin) (Message, *kind, error) {
	refuse := func(format string, args ...any) (Message, *kind, error) {
		return Message{}, nil, &fetchtask.TaskError{Task: origin.Task, Setting: "Document", Err: fmt.Errorf(format, args...)}
	}
	k := c.find(origin.Document)
	switch {
	case origin.EventType != "":
		return Message{EventType: origin.EventType, Priority: eventPriority, ContentType: jsonType}, &anyEvent, nil
	case origin.Document == "":
		return refuse("is missing; name one of the Documents of [%s], or set EventType", c.name)
	case k == nil:
		return refuse("%q is not among the Documents of [%s]; list it there, or correct the name", origin.Document, c.name)
	case !k.Write:
		return refuse("%s may not be written; set Write=true in [%[1]s]", k.Name)
	}
	m := Message{DocumentName: k.Name, Queue: origin.Queue, Topic: origin.Topic, Priority: uint8(k.Priority), ContentType: jsonType}
	if k.root != "" {
		m.BODType, m.DocumentName, m.ContentType = k.Name, "", xmlType
	}
	if m.Queue == "" && m.Topic == "" {
		if m.Queue = c.settings.WriteQueueOf(k.Document); m.Queue == "" {
			return refuse("%s has no queue; set DefaultWriteQueue in [%s]", k.Name, c.name)
		}
	}
	return m, k, nil
}

func (k *kind) body(change document.Change) ([]byte, error) {
	switch {
	case change.Op == document.Remove && k.root == "":
		return append(document.AppendQuoted([]byte(`{"`+idField+`":`), change.Reference), '}'), nil
	case change.Op == document.Remove:
		var text strings.Builder
		err := xml.EscapeText(&text, []byte(change.Reference))
		return fmt.Appendf(nil, "<%[1]s><%[2]s>%[3]s</%[2]s></%[1]s>", k.root, referenceElement, text.String()), err
	case k.root == "":
		return change.Fields, k.admit(change.Fields)
	}
	// A template's output is well formed, so only its first element is read.
	for decoder := xml.NewDecoder(bytes.NewReader(change.XML)); ; {
		token, err := decoder.RawToken()
		if err != nil {
			return nil, fmt.Errorf("%s is a BOD, but this is not XML; give it a template whose root is <%s>", k.Name, k.root)
		}
		if root, ok := token.(xml.StartElement); ok {
			if err := k.checkRoot(fullName(root.Name)); err != nil {
				return nil, err
			}
			return change.XML, k.admit(change.Fields)
		}
	}
}

// CanRemove is CanWrite for a task that only removes, and so needs no template.
func (c *Catalog) CanRemove(origin document.Origin) error {
	_, _, err := c.address(origin)
	return err
}

// CanWrite finds the faults that would strike every change of an origin, as
// *fetchtask.TaskError, joined. t is nil for the row as JSON. columns includes the
// names of the sub-tables, and is nil while they are not known.
func (c *Catalog) CanWrite(origin document.Origin, t *template.Template, columns []string) error {
	_, k, err := c.address(origin)
	if err != nil || k == &anyEvent {
		return err
	}
	if err := k.checkTemplate(t); err != nil {
		return &fetchtask.TaskError{Task: origin.Task, Setting: "Template", Err: err}
	}
	required := slices.Clone(k.required)
	if k.schema != nil {
		for _, name := range k.schema.Required {
			required = append(required, path{name})
		}
	}
	var errs []error
	for i, p := range required {
		var setting, remedy string
		switch {
		case slices.ContainsFunc(required[:i], func(earlier path) bool { return slices.Equal(earlier, p) }):
			continue
		case t != nil && !t.MayHave(p, k.answersTo) && !t.MayHave([]string{p.String()}, k.answersTo):
			setting, remedy = "Template", "the template never writes; add it there"
		case t == nil && columns != nil && !slices.Contains(columns, p[0]) && !slices.Contains(columns, p.String()):
			setting, remedy = "SQL", fmt.Sprintf("is not in the result (found %s); select it under that name", strings.Join(columns, ", "))
		default:
			continue
		}
		errs = append(errs, &fetchtask.TaskError{Task: origin.Task, Setting: setting, Err: fmt.Errorf("%s requires the field %q, which %s", k.Name, p, remedy)})
	}
	return errors.Join(errs...)
}

func (k *kind) checkTemplate(t *template.Template) error {
	switch {
	case k.root == "" && t != nil && t.Format() != document.FormatJSON:
		return fmt.Errorf("is %s, but %s is a JSON document; write the template as JSON, or leave it out", strings.ToUpper(t.Format().String()), k.Name)
	case k.root == "":
		return nil
	case t == nil || t.Format() != document.FormatXML:
		return fmt.Errorf("%s is a BOD; give it an XML template whose root is <%s>", k.Name, k.root)
	}
	for _, root := range t.Roots() {
		if err := k.checkRoot(root); err != nil {
			return fmt.Errorf("%w; rename it", err)
		}
	}
	return nil
}
