package capture

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const mysqlClient = "mysql DATABASE"

// A trigger keeps the sql_mode that it was made in. Without strictness, no key
// that the application could store makes it fail.
const mysqlSession = "SET SESSION lock_wait_timeout = 1, sql_mode = 'ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'"

var (
	mysqlInteger = regexp.MustCompile(`^(?:tiny|small|medium|big)?int(?:\(\d+\))?( unsigned)?$`)
	mysqlBinary  = regexp.MustCompile(`^(var)?binary`)
)

// mysqlKeyType makes room for the longest key that InnoDB can index.
func mysqlKeyType(c column) string {
	switch m := mysqlInteger.FindStringSubmatch(c.dataType); {
	case m != nil:
		return "bigint" + m[1]
	case mysqlBinary.MatchString(c.dataType):
		return "varbinary(3072)"
	case c.collation == "":
		return c.dataType
	case strings.HasSuffix(c.dataType, "text"):
		return c.dataType + " COLLATE " + c.collation
	case strings.HasPrefix(c.collation, "utf8mb4"):
		return "varchar(768) COLLATE " + c.collation
	case strings.HasPrefix(c.collation, "utf8"):
		return "varchar(1024) COLLATE " + c.collation
	}
	return "varchar(3072) COLLATE " + c.collation
}

func (p *Plan) mysqlCreateTable() string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n%s\n) ENGINE = InnoDB COMMENT = '%s'",
		p.sqlName(p.events), p.eventColumns("bigint NOT NULL AUTO_INCREMENT PRIMARY KEY"), marker)
}

func (p *Plan) mysqlCreate(o object) string {
	return fmt.Sprintf("CREATE TRIGGER %s %s FOR EACH ROW\n%s", p.objectName(o), o.when, o.body)
}

func (p *Plan) mysqlInstall() script {
	s := script{client: mysqlClient, opening: "SET NAMES utf8mb4;\n" + mysqlSession + ";\nDELIMITER //", closing: "DELIMITER ;", delimiter: "//", objects: p.mysqlTriggers()}
	s.add("%s", p.mysqlCreateTable())
	for _, o := range s.objects {
		s.statements = append(s.statements, p.drop(o), p.mysqlCreate(o))
	}
	return s
}

func (p *Plan) mysqlUninstall() script {
	s := script{client: mysqlClient, opening: "SET NAMES utf8mb4;\nSET SESSION lock_wait_timeout = 1;", delimiter: ";", statements: each(p.mysqlTriggers(), p.drop)}
	s.add("DROP TABLE IF EXISTS %s", p.sqlName(p.events))
	return s
}

func (p *Plan) mysqlTriggers() (triggers []object) {
	for _, t := range p.watched() {
		var inserts, updates, deletes, beforeUpdates, beforeDeletes []string
		for _, n := range p.nodesOf(t) {
			was, is := p.mysqlEvents(n, "OLD"), p.mysqlEvents(n, "NEW")
			deletes, updates = append(deletes, was), append(updates, was, p.mysqlIfMoved(n, is))
			if n.lookUp {
				// Nothing can refer to a new row yet, and looking would lock a gap.
				is = "IF NOT @@foreign_key_checks THEN\n" + indent(is) + "\nEND IF;"
			}
			inserts = append(inserts, is)
		}
		if len(updates) > 0 {
			updates = []string{p.mysqlIfChanged(t, updates)}
		}
		// Once a cascade has run, the rows that it changed can no longer be found.
		for _, n := range p.nodes {
			if n.table != t || n.cascade == nil {
				continue
			}
			if n.cascade.onDelete {
				beforeDeletes = append(beforeDeletes, p.mysqlEvents(n, "OLD"))
			}
			if n.cascade.onUpdate {
				beforeUpdates = append(beforeUpdates, p.mysqlIfMoved(n, p.mysqlEvents(n, "OLD")))
				updates = append(updates, p.mysqlIfMoved(n, p.mysqlEvents(n, "NEW")))
			}
		}
		add := func(suffix, when string, statements []string) {
			if len(statements) > 0 {
				triggers = append(triggers, object{t.schema, p.triggerName(t, suffix), when + " ON " + p.sqlName(t), "BEGIN\n" + indent(
					// An unknown column or table: after a rename, the application's write still succeeds.
					"DECLARE CONTINUE HANDLER FOR 1054, 1146 BEGIN END;", strings.Join(statements, "\n")) + "\nEND"})
			}
		}
		add("_insert", "AFTER INSERT", inserts)
		add("_update", "AFTER UPDATE", updates)
		add("_delete", "AFTER DELETE", deletes)
		add("_before_update", "BEFORE UPDATE", beforeUpdates)
		add("_before_delete", "BEFORE DELETE", beforeDeletes)
	}
	return triggers
}

func (p *Plan) mysqlEvents(n *node, row string) string {
	r := p.routeFrom(n, row)
	if len(r.from) > 0 {
		return p.insertEvents() + "\n" + r.query() + ";"
	}
	// VALUES, because INSERT … SELECT can hold the table's AUTO-INC lock until the statement ends.
	insert := p.insertEvents() + " VALUES (" + list(r.keys) + ");"
	if n.parent == nil {
		return insert
	}
	return "IF " + strings.Join(r.conditions, " AND ") + " THEN\n" + indent(insert) + "\nEND IF;"
}

// mysqlSame is the condition that an update left the columns as they were. The
// bytes tell what a collation ignores, and the values what a FLOAT's text rounds off.
func (p *Plan) mysqlSame(t *table, names []string) string {
	return strings.Join(each(names, func(name string) string {
		format := "OLD.%[1]s <=> NEW.%[1]s AND CAST(OLD.%[1]s AS BINARY) <=> CAST(NEW.%[1]s AS BINARY)"
		if c, _ := t.column(name); strings.HasPrefix(c.dataType, "timestamp") {
			format += " AND UNIX_TIMESTAMP(OLD.%[1]s) <=> UNIX_TIMESTAMP(NEW.%[1]s)" // local time repeats an hour
		}
		return fmt.Sprintf(format, p.quote(name))
	}), "\n  AND ")
}

func (p *Plan) mysqlIfMoved(n *node, statement string) string {
	return "IF NOT (" + p.mysqlSame(n.table, n.link()) + ") THEN\n" + indent(statement) + "\nEND IF;"
}

// mysqlIfChanged counts every update as a change once the comparison fails, as it
// does after a column is dropped or renamed.
func (p *Plan) mysqlIfChanged(t *table, statements []string) string {
	stored := slices.DeleteFunc(t.columnNames(), func(name string) bool { c, _ := t.column(name); return c.generated })
	return "BEGIN\n" + indent(
		"DECLARE tablefeed_same BOOLEAN;",
		"BEGIN",
		indent("DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;", "SET tablefeed_same = "+p.mysqlSame(t, stored)+";"),
		"END;",
		"IF tablefeed_same IS NOT TRUE THEN", indent(statements...), "END IF;") + "\nEND;"
}

func (p *Plan) mysqlLimits() []string {
	return slices.Concat([]string{
		"No trigger fires for TRUNCATE, for dropped or exchanged partitions, for values that ALTER TABLE rewrites, or on a replica that applies rows.",
		"A foreign key's cascade fires no trigger either. Those that exist today are covered by triggers on the tables where they start, unless they are named here; after adding one, run init again.",
		"Under READ COMMITTED, a change to a look-up row or a grandchild misses a document that another transaction links to it at the same moment.",
	}, p.gaps, []string{
		"An update to nothing but a column added later goes unseen: run init again before adding that column to the documents. After a table or a key column is renamed, or a key gets another kind of type, writes succeed but may go unseen: run uninstall.sql, and init again.",
		"The triggers run as the user who installs them. Run uninstall.sql before dropping that user or revoking their privileges, or the application's writes will fail.",
	})
}
