package broker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/template"
)

// The places in which a body can name itself. Neither is one of its fields.
const (
	idField          = "_id"
	referenceElement = "DREREFERENCE"
)

var errTooDeep = fmt.Errorf("the body is nested more than %d levels deep", maxDepth)

// A content is a well-formed body.
type content struct {
	whole     []byte // a JSON object, which still has any idField
	fields    []byte // as in document.Change
	xml       []byte
	reference string // the one that it gives itself, if any
}

// decode is the Decode of a document's task.
func (k *kind) decode(buf []byte, row document.Row) (document.Change, []byte, error) {
	if !slices.Equal(row.Rows.Columns, Columns) {
		return document.Change{}, buf, errNotAMessage
	}
	m := FromRow(row)
	op, err := operationOf(m.Operation)
	if err != nil {
		return document.Change{}, buf, err
	}
	body, bodyErr := k.parse(op, m.Body)
	change := document.Change{Op: op}
	change.Reference, err = k.reference(op, &m, body)
	switch {
	case bodyErr != nil:
		return change, buf, bodyErr
	case err != nil, op == document.Remove:
		return change, buf, err
	}
	if err := k.admit(body.whole); err != nil {
		return change, buf, err
	}
	if op == document.Update {
		if change.Clear, err = cleared(m.Clear, body.fields); err != nil {
			return change, buf, err
		}
	}
	start := len(buf)
	buf = append(append(buf, body.fields...), body.xml...)
	middle := start + len(body.fields)
	if change.Fields = buf[start:middle:middle]; body.xml != nil {
		change.XML = slices.Clip(buf[middle:])
	}
	return change, buf, nil
}

func operationOf(header string) (document.Op, error) {
	for _, op := range [...]document.Op{document.Add, document.Update, document.Remove} {
		if header == "" || strings.EqualFold(header, op.String()) {
			return op, nil
		}
	}
	return 0, fmt.Errorf("the header Operation is %.40q; have the sender write add, update or remove", header)
}

func (k *kind) parse(op document.Op, body []byte) (content, error) {
	switch {
	case len(body) == 0 && op == document.Remove:
		return content{}, nil
	case len(body) == 0:
		return content{}, errors.New("the body is empty")
	case k == &anyEvent && len(body) > defaultDocumentSize:
		return content{}, fmt.Errorf("the body has %d bytes, and the limit for an event is %s", len(body), k.MaxDocumentSize)
	case int64(len(body)) > int64(k.MaxDocumentSize):
		return content{}, fmt.Errorf("the body has %d bytes, and the limit is %s; raise MaxDocumentSize in [%s]", len(body), k.MaxDocumentSize, k.Name)
	case k.root != "":
		return parseXML(body, k.checkRoot)
	}
	return parseJSON(body)
}

// reference returns "" with an error.
func (k *kind) reference(op document.Op, m *Message, body content) (string, error) {
	if err := checkReference("the header Reference", m.Reference); err != nil {
		return "", err
	}
	key, err := k.key(body.whole)
	switch {
	case key != "":
	case err != nil && op != document.Remove: // the body of a remove may be minimal
		return "", err
	case m.Reference != "":
		key = m.Reference
	case body.reference != "":
		key = body.reference
	case op == document.Remove:
		return "", errors.New("nothing says what to remove; have the sender set the header Reference")
	case m.ID != "":
		key = m.ID
	default:
		// A message that is delivered twice must not make two documents.
		key = fmt.Sprintf("%.16x", sha256.Sum256(m.Body))
	}
	if err := checkReference("the reference", key); err != nil {
		return "", err
	}
	return k.ReferencePrefix + key, nil
}

// key joins the ReferenceColumns as a fetch task would. It is "" if none are set.
func (k *kind) key(object []byte) (string, error) {
	if len(k.keys) == 0 {
		return "", nil
	}
	var key []byte
	root := gjson.ParseBytes(object)
	for i, p := range k.keys {
		field := k.lookup(root, p)
		part := document.TextValue(textOf(field))
		switch {
		case !field.Exists(), len(k.keys) == 1 && isEmpty(field):
			return "", fmt.Errorf("the field %q of ReferenceColumns is missing, null or empty, so the document has no reference", p)
		case field.Type == gjson.JSON:
			return "", fmt.Errorf("the field %q of ReferenceColumns is a list or an object; name one that has a single value", p)
		case len(k.keys) == 1:
			return part.String(), nil
		case field.Type == gjson.Null:
			part.Kind = document.Null
		}
		if i > 0 {
			key = append(key, '/')
		}
		key = template.AppendKeyPart(key, part)
	}
	return string(key), nil
}

func checkReference(what, reference string) error {
	switch {
	case len(reference) > maxReference:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(reference), maxReference)
	case !utf8.ValidString(reference) || strings.Contains(reference, "\x00"):
		return fmt.Errorf("%s %.40q is not UTF-8 text, or holds a NUL", what, reference)
	}
	return nil
}

// cleared returns the names of a Clear header that a template could have given:
// each once, and none that the update sets.
func cleared(header []string, fields []byte) (names []string, err error) {
	if len(header) == 0 {
		return nil, nil
	}
	skip := map[string]bool{idField: true, document.ContentField: true}
	for key := range gjson.ParseBytes(fields).ForEach {
		skip[key.Str] = true
	}
	for _, name := range header {
		if !utf8.ValidString(name) {
			return nil, errors.New("the header Clear is not UTF-8 text")
		}
		if !skip[name] {
			names, skip[name] = append(names, name), true
		}
	}
	return names, nil
}
