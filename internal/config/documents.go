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

// A router is the settings of a broker.
type router interface{ Routing() *Broker }

// A listing is a document's section once it is read. Brokers may share one.
type listing struct {
	Document
	broken bool
}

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

func (l *loader) document(s *section) listing {
	if d, done := l.documents[s]; done {
		return d
	}
	d := Document{Name: s.name}
	l.setDefaults(s.name, &d)
	st := l.decode(s, &d, nil)
	l.subTables.resolve(s, &d.SubTables, st)
	refuse := func(key, format string, args ...any) {
		l.report(s.name, key, format, args...)
		st[key] = failed
	}

	if !d.IsBOD() {
		d.Format = FormatJSON
	} else if d.Format = FormatBOD; !verbNoun.MatchString(d.Name) {
		refuse(formatKey, "a BOD is named Verb.Noun, as in Sync.SalesOrder; rename the section, or set Format=json")
	} else if d.Schema != "" && st[formatKey] != failed {
		refuse("Schema", "is only for JSON, and this is a BOD; set Format=json, or remove it and list the BOD's fields in Required")
	}
	if st[sinkKey] == given {
		d.Sinks = l.sinkNames(s, d.Sinks, l.subTables.tasks)
		if brokers := l.brokersAmong(d.Sinks); d.Sinks == nil {
			st[sinkKey] = failed
		} else if d.Read && len(brokers) > 0 {
			refuse(sinkKey, "[%s] is a broker, so what is read would be sent and read again; name an index, a file or a webhook", brokers[0].name)
		}
	}
	l.documents[s] = listing{d, s.faulty || st.anyFailed()}
	return l.documents[s]
}

func (l *loader) brokersAmong(sinks []string) []*section {
	return slices.DeleteFunc(slices.Clone(l.brokers), func(s *section) bool { return !slices.Contains(sinks, s.name) })
}

// fitToBrokers applies the rules for Document and EventType. Inherited by a task
// that has no broker, they are ignored.
func (l *loader) fitToBrokers(t *Task, own, st statuses) {
	brokers := l.brokersAmong(t.Sinks)
	// A sink whose type is not known may have been meant as a broker.
	unsure := st[sinkKey] == failed || slices.ContainsFunc(t.Sinks, func(name string) bool {
		kind, _ := l.typeOf(l.section(name))
		return kind == ""
	})
	onlyBrokers := len(brokers) > 0 && len(brokers) == len(t.Sinks) || unsure && t.Document+t.EventType != ""
	if onlyBrokers && st[eventTableTypeKey] < given && st[operationColumnKey] < given {
		t.EventTableType, st[eventTableTypeKey] = "add", given
	}
	switch {
	case st[documentKey] == failed || st[eventTypeKey] == failed:
	case len(brokers) == 0:
		for _, key := range []string{documentKey, eventTypeKey} {
			if own[key] == given && !unsure {
				l.report(t.Name, key, "is only for a task that writes to a broker; name one in Sink, or remove this")
				st[key] = failed
			}
		}
		t.Document, t.EventType = "", ""
	case t.Document != "":
		for _, s := range brokers {
			if !l.takeDocument(t, own, l.sink(s)) {
				st[documentKey] = failed
			}
		}
	case t.EventType == "":
		l.report(t.Name, documentKey, "is missing, and [%s] is a broker; name one of its Documents, or publish events with EventType", brokers[0].name)
		st[documentKey] = failed
	}
}

// takeDocument gives a task what its document has, if the broker can write that.
func (l *loader) takeDocument(t *Task, own statuses, broker Sink) bool {
	b := broker.Settings.(router).Routing()
	d, listed := b.Document(t.Document)
	switch {
	case listed && d.Write:
		if t.Document = d.Name; own[templateKey] == absent && d.Template != "" {
			t.Template = d.Template
		}
		if own[subTablesKey] == absent && d.SubTables != nil {
			t.SubTables = d.SubTables
		}
		return true
	case broker.Broken: // that has been reported, and may be the cause
	case listed:
		l.report(t.Name, documentKey, "%s may not be written; set Write=true in [%[1]s]", d.Name)
	default:
		names := make([]string, len(b.Documents))
		for i, d := range b.Documents {
			names[i] = d.Name
		}
		l.report(t.Name, documentKey, "is not among the Documents of [%s] (%s); list it there, or correct the name", broker.Name, cmp.Or(strings.Join(names, ", "), "there are none"))
	}
	return false
}
