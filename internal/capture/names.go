package capture

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

const (
	maxName     = 63 // bytes: PostgreSQL's limit, and within MySQL's
	exampleSink = "Catalog"
	// marker tells an event table of ours from a table that happens to have its name.
	marker = "Events for tablefeed"
)

var (
	notPlain = regexp.MustCompile(`[^\pL\pN_]+`)
	// listable matches a name that can stand as it is in a setting's list.
	listable  = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_ .-]*[\pL\pN_])?$`)
	shellSafe = regexp.MustCompile(`^[\pL\pN_./:+@=-]+$`)
)

// ShellWord quotes text for a command that the user is to paste.
func ShellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func plain(name string) string {
	return cmp.Or(strings.Trim(notPlain.ReplaceAllString(name, "_"), "_"), "unnamed")
}

func clip(name string, bytes int) string {
	return strings.ToValidUTF8(name[:min(bytes, len(name))], "")
}

func digest(parts ...string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(parts, "\x00"))))
}

// fit adds a suffix to a name. If that makes it too long, a digest replaces its end.
func fit(name, suffix string) string {
	if len(name+suffix) > maxName {
		suffix = "_" + digest(name) + suffix
	}
	return clip(name, maxName-len(suffix)) + suffix
}

// unused returns the first of the wishes that is not taken in any letter case,
// or else the last with a number.
func unused(taken []string, wishes ...string) string {
	for i := 0; ; i++ {
		name := wishes[min(i, len(wishes)-1)]
		if i >= len(wishes) {
			name = fit(name, fmt.Sprintf("_%d", i-len(wishes)+2))
		}
		if !slices.ContainsFunc(taken, func(t string) bool { return strings.EqualFold(t, name) }) {
			return name
		}
	}
}

// name chooses the names of the sections, the fields and the event table.
func (p *Plan) name() {
	sections := []string{"Connector", "FetchTasks", "DEFAULT", exampleSink}
	for _, n := range p.nodes {
		p.nameFields(n)
		taken, wish := sections, clip(plain(n.table.name), maxName)
		if n.parent != nil {
			taken = slices.Concat(sections, each(n.parent.table.columnNames(), n.parent.field))
			if len(p.nodesOf(n.table)) > 1 {
				wish += "_" + clip(plain(strings.Join(n.via.columns, "_")), maxName)
			}
		}
		n.section = unused(taken, wish, wish+"_rows")
		sections = append(sections, n.section)
	}

	root := p.root()
	p.events = &table{schema: root.table.schema, name: fit(root.table.name, "_events")}
	for _, name := range root.table.key {
		c, _ := root.table.column(name)
		p.events.columns = append(p.events.columns, column{name: root.field(name), dataType: p.flavour.keyType(c)})
	}
	p.counter = unused(p.events.columnNames(), "event_id", "tablefeed_event_id")
}

// nameFields renames the columns that a setting has to list and cannot.
func (p *Plan) nameFields(n *node) {
	n.fields = map[string]string{}
	listed, taken := slices.Clone(n.link()), n.table.columnNames()
	for _, child := range p.childrenOf(n) {
		listed = append(listed, child.theirs...)
	}
	for _, name := range listed {
		if !listable.MatchString(name) && n.fields[name] == "" {
			n.fields[name] = unused(taken, plain(name))
			taken = append(taken, n.fields[name])
		}
	}
}

func (n *node) field(column string) string { return cmp.Or(n.fields[column], column) }

// triggerName is the name of a trigger on t, or without a suffix of their function.
// The digest keeps apart the pairs of tables that read the same.
func (p *Plan) triggerName(t *table, suffix string) string {
	root := p.root().table
	name, schema := root.name, ""
	if t != root {
		name += "_" + t.name
	}
	if t.schema != root.schema {
		schema = root.schema + "." + t.schema
	}
	return clip("tablefeed_"+plain(name), maxName-len("_01234567_before_delete")) + "_" + digest(root.name, schema, t.name) + suffix
}

func (p *Plan) quote(name string) string { return p.db.Dialect.Quote(name) }

func (p *Plan) qualified(t *table) string { return p.quote(t.schema) + "." + p.quote(t.name) }

// sqlName leaves the schema out where it can, so that the files also serve a copy
// of the database under another name.
func (p *Plan) sqlName(t *table) string {
	if p.db.Dialect == database.Postgres || slices.ContainsFunc(p.nodes, func(n *node) bool { return n.table.schema != p.home }) {
		return p.qualified(t)
	}
	return p.quote(t.name)
}

// show names a table for people.
func (p *Plan) show(t *table) string {
	if t.schema == p.home {
		return t.name
	}
	return t.schema + "." + t.name
}

func (p *Plan) columnsOf(row string, names []string) []string {
	return each(names, func(name string) string { return row + "." + p.quote(name) })
}

func each[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func list(items []string) string { return strings.Join(items, ", ") }
