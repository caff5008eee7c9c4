package config

import (
	"cmp"
	"slices"
	"strings"
)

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
