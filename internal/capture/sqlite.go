package capture

import (
	"fmt"
	"slices"
	"strings"
)

// sqliteKeyType keeps the column's affinity, which for ANY in a STRICT table is none.
func sqliteKeyType(c column) string {
	if strings.EqualFold(c.dataType, "ANY") {
		return ""
	}
	return c.dataType
}

func sqliteScript() script {
	return script{client: "sqlite3 -bail DATABASE", opening: "PRAGMA busy_timeout = 5000;\nBEGIN IMMEDIATE;", closing: "COMMIT;", delimiter: ";"}
}

func (p *Plan) sqliteInstall() script {
	s := sqliteScript()
	s.add("CREATE TABLE IF NOT EXISTS %s ( -- %s\n%s\n)", p.sqlName(p.events), marker, p.eventColumns("INTEGER PRIMARY KEY AUTOINCREMENT"))
	for _, t := range p.watched() {
		var inserts, updates, deletes []string
		for _, n := range p.nodesOf(t) {
			was, is := p.routeFrom(n, "OLD"), p.routeFrom(n, "NEW")
			inserts, deletes = append(inserts, p.sqliteEvents(is)), append(deletes, p.sqliteEvents(was))
			is.conditions = append(is.conditions, "("+p.sqliteDiffer(n.link())+")")
			updates = append(updates, p.sqliteEvents(was), p.sqliteEvents(is))
		}
		add := func(operation, when string, statements []string) {
			o := object{schema: t.schema, name: p.triggerName(t, "_"+strings.ToLower(operation))}
			s.objects = append(s.objects, o)
			s.add("%s", p.drop(o))
			s.add("CREATE TRIGGER %s AFTER %s ON %s%s\nBEGIN\n%s\nEND", p.objectName(o), operation, p.sqlName(t), when, indent(statements...))
		}
		add("INSERT", "", inserts)
		add("UPDATE", fmt.Sprintf("\nWHEN %s\n  -- Once the table has been altered, every update counts.\n  OR (SELECT length(sql) FROM sqlite_master WHERE type = 'table' AND name = '%s') IS NOT %d",
			p.sqliteDiffer(t.columnNames()), strings.ReplaceAll(t.name, "'", "''"), t.length), updates)
		add("DELETE", "", deletes)
	}
	return s
}

func (p *Plan) sqliteUninstall() script {
	s := sqliteScript()
	s.statements = each(p.sqliteInstall().objects, p.drop)
	s.add("DROP TABLE IF EXISTS %s", p.sqlName(p.events))
	return s
}

func (p *Plan) sqliteEvents(r route) string { return p.insertEvents() + "\n" + r.query() + ";" }

// sqliteDiffer is the condition that an update changed one of the columns.
func (p *Plan) sqliteDiffer(names []string) string {
	const or, group = "\n  OR ", 50
	terms := each(names, func(name string) string {
		return fmt.Sprintf("OLD.%[1]s IS NOT NEW.%[1]s COLLATE BINARY OR typeof(OLD.%[1]s) <> typeof(NEW.%[1]s)", p.quote(name))
	})
	if len(terms) > group { // one long chain would pass the limit on an expression's depth
		terms = each(slices.Collect(slices.Chunk(terms, group)), func(chunk []string) string { return "(" + strings.Join(chunk, or) + ")" })
	}
	return strings.Join(terms, or)
}

func (p *Plan) sqliteLimits() []string {
	return []string{
		"A row that REPLACE removes fires no trigger unless the application sets PRAGMA recursive_triggers = ON. That matters where the new row has another key or another parent.",
		"No trigger fires for incremental BLOB writes.",
		"Columns can be added and renamed. SQLite refuses to drop one that a trigger names, and rebuilding or dropping a table leaves triggers missing or broken: run uninstall.sql before such a migration, and init after it.",
	}
}
