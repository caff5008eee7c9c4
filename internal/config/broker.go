package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The formats of a Document.
const (
	FormatBOD  = "bod"
	FormatJSON = "json"
)

// Broker is what every broker's section says about its documents. The settings
// of a broker's type embed it.
type Broker struct {
	DefaultWriteQueue string     `ini:"DefaultWriteQueue" help:"The queue to which documents are written."`
	DefaultReadQueue  string     `ini:"DefaultReadQueue" help:"The queue from which documents are read."`
	UseDefaultQueue   bool       `ini:"UseDefaultQueue" default:"true" help:"With false, a document's own WriteQueue and ReadQueue take the place of the two default queues."`
	DeadLetter        string     `ini:"DeadLetter" default:"keep" oneof:"keep,reject,republish,discard" help:"What becomes of a message that cannot be processed: it is kept as a dead letter, rejected to the broker, republished to ErrorQueue with the reason, or discarded with a warning."`
	ErrorQueue        string     `ini:"ErrorQueue" help:"The queue for DeadLetter=republish."`
	Documents         []Document `ini:"Documents" help:"The sections of the documents that are written or read, separated by commas."`
}

// A Document is a section that a broker's Documents names: one kind of message.
type Document struct {
	Name string // as the section's header spells it

	Format           string     `ini:"Format" oneof:"bod,json" help:"A BOD is XML whose root element joins the verb and the noun of its name, as SyncSalesOrder does for Sync.SalesOrder. If left out, bod for a name of that form and json for any other."`
	Write            bool       `ini:"Write" default:"false" help:"Whether tasks and subscriptions may send it."`
	Read             bool       `ini:"Read" default:"false" help:"Whether it is taken from the read queue and delivered to Sink."`
	Priority         int        `ini:"Priority" default:"4" min:"0" max:"9" help:"The priority of the messages that are written; 9 is the highest."`
	WriteQueue       string     `ini:"WriteQueue" help:"With UseDefaultQueue=false, the queue to which it is written. DefaultWriteQueue if left out."`
	ReadQueue        string     `ini:"ReadQueue" help:"With UseDefaultQueue=false, the queue from which it is read. DefaultReadQueue if left out."`
	Template         Path       `ini:"Template" help:"The template that makes it from a row, unless the task has its own: XML for a BOD, JSON otherwise. Without one, a JSON document is the row."`
	SubTables        []SubTable `ini:"SubTables" help:"The sections that give it child rows, unless the task has its own."`
	Schema           Path       `ini:"Schema" help:"A JSON Schema file that a JSON document must satisfy, whether written or read."`
	Required         []string   `ini:"Required" help:"The fields that must be there and neither null nor empty, separated by commas. Write a.b for a nested one."`
	MaxDocumentSize  Size       `ini:"MaxDocumentSize" default:"16MiB" min:"1" max:"1GiB" help:"A larger message is not read, and follows DeadLetter."`
	Sinks            []string   `ini:"Sink" help:"The sections that say where it goes when it is read. The embedded index in StateDirectory if left out."`
	ReferenceColumns []string   `ini:"ReferenceColumns" help:"The fields that name it when it is read; a.b for a nested one. If left out, the message's Reference header, the _id or DREREFERENCE in its body, or else its id."`
	ReferencePrefix  string     `ini:"ReferencePrefix" help:"Text put before the reference of each one that is read, to keep different documents apart in one index."`
}

// UnmarshalText takes the name of the section, from which Load fills in the rest.
func (d *Document) UnmarshalText(name []byte) error {
	d.Name = string(name)
	return nil
}

var verbNoun = regexp.MustCompile(`^\pL[\pL\pN_-]*\.[\pL\pN_-]+$`)

// IsBOD reports whether d is a BOD, by its Format or else by its name.
func (d Document) IsBOD() bool {
	return d.Format == FormatBOD || d.Format == "" && verbNoun.MatchString(d.Name)
}

// Routing returns b. Settings that have this method are a broker's.
func (b *Broker) Routing() *Broker { return b }

// Document returns the listed document of this name, in any letter case.
func (b *Broker) Document(name string) (Document, bool) {
	i := slices.IndexFunc(b.Documents, func(d Document) bool { return strings.EqualFold(d.Name, name) })
	if i < 0 {
		return Document{}, false
	}
	return b.Documents[i], true
}

// WriteQueueOf returns the queue to which d is written, or "" if none is set.
func (b *Broker) WriteQueueOf(d Document) string {
	if b.UseDefaultQueue {
		return b.DefaultWriteQueue
	}
	return cmp.Or(d.WriteQueue, b.DefaultWriteQueue)
}

// ReadQueueOf returns the queue from which d is read, or "" if none is set.
func (b *Broker) ReadQueueOf(d Document) string {
	if b.UseDefaultQueue {
		return b.DefaultReadQueue
	}
	return cmp.Or(d.ReadQueue, b.DefaultReadQueue)
}

// ReadQueues returns the queues of the documents with Read, each once.
func (b *Broker) ReadQueues() (queues []string) {
	for _, d := range b.Documents {
		if queue := b.ReadQueueOf(d); d.Read && queue != "" && !slices.Contains(queues, queue) {
			queues = append(queues, queue)
		}
	}
	return queues
}
