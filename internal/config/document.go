package config

import "regexp"

// The formats of a Document.
const (
	FormatBOD  = "bod"
	FormatJSON = "json"
)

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

// A listing is a document's section once it is read. Brokers may share one.
type listing struct {
	Document
	broken bool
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
