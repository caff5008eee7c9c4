package eventhub

import (
	"fmt"
	"slices"

	"github.com/tablefeed/tablefeed/document"
)

const (
	typeField     = "DocumentType"
	modifierField = "ModifiedBy"
	aclField      = "ACL"
	idField       = "_id"
	// defaultPrefix makes an attribute's name from a key's, whoever the publisher is.
	defaultPrefix = "M3_"

	// maxKeyValue bounds a value that is searched for or put into an ACL.
	maxKeyValue = 4096
)

// An entry is one item of Subscriptions.
type entry struct {
	number                       int // from 1
	publisher, table, operations string
	documentType                 string
	search                       []keyMap
	update                       []keyMap // nil for every attribute that the document has
	acl                          []aclPart
	allowed                      []string // the type's ACLs; empty for any
}

// A keyMap pairs an attribute of documents with a key of events.
type keyMap struct{ attribute, key string }

// An aclPart has a text or a key.
type aclPart struct{ text, key string }

// A body is the members of an event, under the event's own keys.
type body []document.Field

// value returns nil if the event lacks the key.
func (b body) value(key string) []byte {
	for _, member := range b {
		if member.Name == key {
			return member.Value
		}
	}
	return nil
}

// scalar returns the text of a key's value, or else why it can name nothing.
func scalar(value []byte) (text, flaw string) {
	switch text, ok := (document.Field{Value: value}).Text(); {
	case value == nil:
		return "", "is missing"
	case string(value) == "null":
		return "", "is null"
	case !ok:
		return "", "is a list or an object"
	case text == "":
		return "", "is empty"
	case len(text) > maxKeyValue:
		return "", fmt.Sprintf("has more than %d bytes", maxKeyValue)
	default:
		return text, ""
	}
}

func textField(name, text string) document.Field {
	return document.Field{Name: name, Value: document.AppendQuoted(nil, text)}
}

// match returns what documents must have, and the same as /Type[@A="1" AND @B="2"].
func (e *entry) match(b body) (fields []document.Field, search string, err error) {
	fields = append(make([]document.Field, 0, 1+len(e.search)), textField(typeField, e.documentType))
	written, joint := []byte("/"+e.documentType), "[@"
	for _, m := range e.search {
		value := b.value(m.key)
		text, flaw := scalar(value)
		if flaw != "" {
			return nil, "", fmt.Errorf("the search key %s of entry %d %s, so no %s can be found; have the publisher send it, or correct Subscriptions (keys are case-sensitive)",
				m.key, e.number, flaw, e.documentType)
		}
		fields = append(fields, document.Field{Name: m.attribute, Value: value})
		written, joint = document.AppendQuoted(append(written, joint+m.attribute+"="...), text), " AND @"
	}
	return fields, string(append(written, ']')), nil
}

// writes returns what the event has for a Patch's Set and Refresh.
func (e *entry) writes(b body) (set, refresh []document.Field) {
	if e.update == nil {
		refresh = slices.Clone(b)
		for i := range refresh {
			refresh[i].Name = defaultPrefix + refresh[i].Name
		}
		return nil, refresh
	}
	for _, m := range e.update {
		if value := b.value(m.key); value != nil {
			set = append(set, document.Field{Name: m.attribute, Value: value})
		}
	}
	if acl := e.aclOf(b); acl != "" && (len(e.allowed) == 0 || slices.Contains(e.allowed, acl)) {
		set = append(set, textField(aclField, acl))
	}
	return set, nil
}

// aclOf returns "" unless the event has every key of the ACL map.
func (e *entry) aclOf(b body) (acl string) {
	for _, part := range e.acl {
		text := part.text
		if part.key != "" {
			if text, _ = scalar(b.value(part.key)); text == "" {
				return ""
			}
		}
		acl += text
	}
	return acl
}

// keys returns those of the event that the entry names.
func (e *entry) keys() (keys []string) {
	for _, m := range slices.Concat(e.search, e.update) {
		keys = append(keys, m.key)
	}
	for _, part := range e.acl {
		if part.key != "" {
			keys = append(keys, part.key)
		}
	}
	return keys
}
