package capture

import (
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

const tripleQuote = `"""`

type iniFile struct{ strings.Builder }

func (f *iniFile) comment(format string, args ...any) {
	f.WriteString(Wrap(fmt.Sprintf(format, args...), "; ", "; "))
}

func (f *iniFile) line(format string, args ...any) { fmt.Fprintf(f, format+"\n", args...) }

// query writes a statement, which may be broken between its words.
func (f *iniFile) query(key string, words ...string) {
	words = each(words, escapeDollars)
	switch text := strings.Join(words, " "); {
	case strings.Contains(text, tripleQuote): // only on one line is it clear which quotes close the value
		f.line("%s=%s", key, tripleQuote+text+tripleQuote)
	case len(key+text) < lineWidth:
		f.line("%s=%s", key, text)
	default:
		f.line("%s=%s\n%s\n%[2]s", key, tripleQuote, fill(words, "    ", "    "))
	}
}

// Config returns connector.ini.
func (p *Plan) Config(c Connection) string {
	root := p.root()
	var f iniFile
	f.comment("Written by tablefeed init. Triggers (install.sql) add the key of each changed document to %s. tablefeed reads those documents afresh, indexes them, and deletes the events. After an edit, run `tablefeed check`.", p.EventTable())
	f.line("\n[Connector]")
	f.comment("Holds the embedded index, dead letters and progress. Paths are relative to this file.")
	f.line("StateDirectory=state\nSchedule=@every 1s\n\n[FetchTasks]\n0=%s", root.section)
	if c.Variable != "" {
		f.comment("The password comes from the environment: export %s.", c.Variable)
	}
	f.line("ConnectionString=%s\n\n[%s]\nEventTableType=sync", c.Setting, root.section)
	events := p.sqlName(p.events)
	f.query("SQL", "SELECT", list(each(append([]string{p.counter}, p.events.columnNames()...), p.quote)), "FROM "+events)
	f.query("DeleteEventSql", "DELETE FROM "+events, "WHERE @Clause")
	f.line("PrimaryKeys=%s", p.counter)
	if p.channel != "" {
		f.comment("The triggers notify this channel, and the task then runs at once.")
		f.line("NotifyChannel=%s", p.channel)
	}
	f.comment("The columns that name a document, in both SQL and DocumentSQL.")
	f.line("ReferenceColumns=%s", strings.Join(p.events.columnNames(), ","))
	advice := "Each column becomes a field: remove those that should not be searchable. A row that a WHERE leaves out also leaves the index."
	if p.db.Dialect == database.MySQL {
		advice += " The triggers compare only the columns that the tables have today, so run init again before using a new one here."
	}
	f.comment("%s", advice)
	f.query("DocumentSQL", p.selectAll(root)...)
	p.writeSubTables(&f, root)
	f.comment("Documents go to the embedded index. For OpenSearch, uncomment this line and the last section.")
	f.line(";Sink=%s", exampleSink)

	for _, n := range p.nodes[1:] {
		if n.cascade != nil {
			continue
		}
		f.line("\n[%s]", n.section)
		f.comment("%s is a %s. Its rows are an array under this section's name.", p.show(n.table), p.relation(n))
		f.query("SQL", append(p.selectAll(n), commas("ORDER BY", p.order(n.table))...)...)
		pairs := make([]string, len(n.own))
		for i := range pairs {
			pairs[i] = n.field(n.own[i]) + "=" + n.parent.field(n.theirs[i])
		}
		f.line("JoinOn=%s", strings.Join(pairs, ","))
		p.writeSubTables(&f, n)
	}
	f.line("\n;[%s]\n;Type=opensearch\n;URL=http://127.0.0.1:9200\n;Index=%s", exampleSink, strings.ToLower(root.section))
	return f.String()
}

func (p *Plan) writeSubTables(f *iniFile, parent *node) {
	if children := p.childrenOf(parent); len(children) > 0 {
		f.line("SubTables=%s", strings.Join(each(children, func(n *node) string { return n.section }), ","))
	}
}

func (p *Plan) selectAll(n *node) []string {
	columns := each(n.table.columnNames(), func(name string) string {
		if field := n.field(name); field != name {
			return p.quote(name) + " AS " + p.quote(field)
		}
		return p.quote(name)
	})
	return append(commas("SELECT", columns), "FROM "+p.sqlName(n.table))
}

// order sorts a table's rows the same way every time, so that an unchanged
// document compares as equal.
func (p *Plan) order(t *table) []string {
	if len(t.key) > 0 {
		return each(t.key, p.quote)
	}
	return each(t.columns, func(c column) string {
		switch name := p.quote(c.name); {
		case c.sortable:
			return name
		case p.db.Dialect == database.Postgres:
			return "CAST(" + name + ` AS text) COLLATE "C"`
		case p.db.Dialect == database.MySQL:
			return "CAST(" + name + " AS BINARY)"
		default:
			return name + " COLLATE BINARY"
		}
	})
}

// commas returns a keyword and its list as words.
func commas(keyword string, items []string) []string {
	words := each(items, func(item string) string { return item + "," })
	words[len(words)-1] = items[len(items)-1]
	words[0] = keyword + " " + words[0]
	return words
}
