package config

import (
	"cmp"
	"slices"
	"strings"
)

const (
	documentsKey  = "Documents"
	documentKey   = "Document"
	eventTypeKey  = "EventType"
	errorQueueKey = "ErrorQueue"
	formatKey     = "Format"
	templateKey   = "Template"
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

// A router is the settings of a broker.
type router interface{ Routing() *Broker }

// findBrokers returns the sections whose Type is a broker's.
func (l *loader) findBrokers() (brokers []*section) {
	for _, s := range l.sections {
		if name, _ := l.typeOf(s); l.sinkTypes[name] != nil {
			if _, ok := l.sinkTypes[name]().(router); ok {
				brokers = append(brokers, s)
			}
		}
	}
	return brokers
}

func (l *loader) brokersAmong(sinks []string) []*section {
	return slices.DeleteFunc(slices.Clone(l.brokers), func(s *section) bool { return !slices.Contains(sinks, s.name) })
}

// resolveDocuments replaces the names in a broker's Documents by their sections,
// and applies the rules that need both.
func (l *loader) resolveDocuments(in *section, settings router, st statuses) {
	b := settings.Routing()
	_, writesOnly := settings.(interface{ WritesOnly() })
	named := b.Documents
	b.Documents = nil
	for _, item := range named {
		s := l.findDocument(in, b, item.Name)
		if s == nil {
			st[documentsKey] = failed
			continue
		}
		d := l.document(s)
		b.Documents = append(b.Documents, d.Document)
		if d.broken {
			st[documentsKey] = failed
		}
		if d.Write && b.WriteQueueOf(d.Document) == "" {
			l.lacksQueue(in, b, st, d.Name, "Write")
		}
		if d.Read && writesOnly {
			l.report(s.name, "Read", "[%s] can only write; set Read=false, or list the document only in a broker that reads", in.name)
			st[documentsKey] = failed
		} else if d.Read && b.ReadQueueOf(d.Document) == "" {
			l.lacksQueue(in, b, st, d.Name, "Read")
		}
	}
	switch {
	case b.DeadLetter == "republish" && st[errorQueueKey] < given:
		l.report(in.name, errorQueueKey, "is missing; name the queue to which DeadLetter=republish sends what cannot be processed")
		st[errorQueueKey] = failed
	case slices.Contains(b.ReadQueues(), b.ErrorQueue):
		l.report(in.name, errorQueueKey, "is also a queue that is read, so a faulty message would go round for ever; name another")
		st[errorQueueKey] = failed
	}
}

// lacksQueue reports the first document that has no queue to Write or to Read.
func (l *loader) lacksQueue(in *section, b *Broker, st statuses, document, verb string) {
	key := "Default" + verb + "Queue"
	if st[key] == failed {
		return
	}
	other := verb + "Queue in [" + document + "]"
	if b.UseDefaultQueue {
		other = "UseDefaultQueue=false here and " + other
	}
	l.report(in.name, key, "is missing, and %s has %s=true; add it, or set %s", document, verb, other)
	st[key] = failed
}

// findDocument returns the section with this name if it can be the next of b's
// documents. If not, it reports why and returns nil.
func (l *loader) findDocument(in *section, b *Broker, name string) *section {
	e, _ := in.find(documentsKey)
	_, repeated := b.Document(name)
	switch s := l.named(in.name, documentsKey, name, e.written(name)); {
	case s == nil:
	case slices.Contains(l.subTables.tasks, s) || s.has(typeKey) || s.has(joinOnKey):
		l.report(in.name, documentsKey, "[%s] is a task, a sub-table or a sink; give the document a section of its own", s.name)
	case repeated:
		l.report(in.name, documentsKey, "names %s twice; name each once", s.name)
	default:
		return s
	}
	return nil
}
