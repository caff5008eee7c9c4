package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
)

const (
	defaultDocumentSize = 16 << 20
	// maxDepth is as deep as a template can nest.
	maxDepth = 100
	// maxReference keeps a message's headers well within one AMQP frame.
	maxReference = 4096
)

// A Catalog is the documents of one broker. It is safe for concurrent use.
type Catalog struct {
	name     string
	settings config.Broker
	kinds    []*kind
	stray    *fetchtask.Task // for messages that are none of the documents
}

// A kind is one configured document, made ready for use.
type kind struct {
	config.Document
	root           string // of a BOD; "" for JSON
	schema         *jsonschema.Schema
	required, keys []path
	task           *fetchtask.Task // nil without Read
}

// NewCatalog compiles the schemas of the broker with this name. Its errors are
// *fetchtask.TaskError, joined.
func NewCatalog(name string, b config.Broker) (*Catalog, error) {
	c := &Catalog{name: name, settings: b}
	c.stray = &fetchtask.Task{Name: name, Origin: &document.Origin{Task: name}, Decode: c.refuse}
	var errs []error
	for _, d := range b.Documents {
		k := &kind{Document: d, required: paths(d.Required), keys: paths(d.ReferenceColumns)}
		k.MaxDocumentSize = cmp.Or(d.MaxDocumentSize, defaultDocumentSize)
		origin := &document.Origin{Task: d.Name, Document: d.Name}
		if d.IsBOD() {
			k.root, origin.Format = strings.Replace(d.Name, ".", "", 1), document.FormatXML
		}
		if d.Read {
			k.task = &fetchtask.Task{Name: d.Name, Origin: origin, Decode: k.decode}
		}
		if d.Schema != "" {
			var err error
			if k.schema, err = compileSchema(d.Schema); err != nil {
				errs = append(errs, &fetchtask.TaskError{Task: d.Name, Setting: "Schema", Err: err})
			}
		}
		c.kinds = append(c.kinds, k)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return c, nil
}

// find returns the document of this name in any letter case, or nil.
func (c *Catalog) find(name string) *kind {
	for _, k := range c.kinds {
		if strings.EqualFold(k.Name, name) {
			return k
		}
	}
	return nil
}

// ReadQueues returns the queues of the documents with Read, each once.
func (c *Catalog) ReadQueues() []string { return c.settings.ReadQueues() }

// Tasks returns a task for each document with Read, and last the broker's own,
// whose events all have a Fault. Every call gives the same ones.
func (c *Catalog) Tasks() []*fetchtask.Task {
	var tasks []*fetchtask.Task
	for _, k := range c.kinds {
		if k.Read {
			tasks = append(tasks, k.task)
		}
	}
	return append(tasks, c.stray)
}

// Event gives a message to the task that its headers name. The body is left for
// that task's Decode.
func (c *Catalog) Event(row document.Row) fetchtask.Event {
	k, err := c.match(row)
	if err != nil {
		return fetchtask.Event{Task: c.stray, Row: row, Fault: err.Error()}
	}
	return fetchtask.Event{Task: k.task, Row: row}
}

var errNotAMessage = errors.New("this is a row of a table and no message; give the fetch task its former name again, or drop the dead letter")

func (c *Catalog) match(row document.Row) (*kind, error) {
	if !slices.Equal(row.Rows.Columns, Columns) {
		return nil, errNotAMessage
	}
	if k := c.find(string(row.Value(bodTypeColumn).Data)); k != nil && k.Read && k.root != "" {
		return k, nil
	}
	if k := c.find(string(row.Value(documentNameColumn).Data)); k != nil && k.Read && k.root == "" {
		return k, nil
	}
	m := FromRow(row)
	name := cmp.Or(m.BODType, m.DocumentName)
	switch k := c.find(name); {
	case name == "":
		return nil, errors.New("the message has no header BODType or DocumentName; have its sender name the document in one of them")
	case k == nil:
		return nil, fmt.Errorf("the type %.100q is not among the Documents of [%s]; to take it in, list it there and give it Read=true", name, c.name)
	case !k.Read:
		return nil, fmt.Errorf("the document %s is not read; to take it in, set Read=true in [%[1]s]", k.Name)
	case k.root != "":
		return nil, fmt.Errorf("%s is a BOD; have its sender name it in the header BODType, not DocumentName", k.Name)
	default:
		return nil, fmt.Errorf("%s is a JSON document; have its sender name it in the header DocumentName, not BODType", k.Name)
	}
}

// refuse is the Decode of the broker's own task.
func (c *Catalog) refuse(buf []byte, row document.Row) (document.Change, []byte, error) {
	k, err := c.match(row)
	if err == nil {
		err = fmt.Errorf("the message belongs to the document %s, and not to [%s]", k.Name, c.name)
	}
	return document.Change{}, buf, err
}

// admit checks a document's fields against its Required and its Schema.
func (k *kind) admit(fields []byte) error {
	if err := k.checkRequired(fields); err != nil || k.schema == nil {
		return err
	}
	return validate(k.schema, fields)
}

func (k *kind) checkRoot(name string) error {
	if localName(name) != k.root {
		return fmt.Errorf("the root element is <%.100s>, but that of %s must be <%s>", name, k.Name, k.root)
	}
	return nil
}
