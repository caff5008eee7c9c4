package capture

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

const maxCascades = 100

// A cascade says which changes to a node's table reach documents through the
// actions of foreign keys, for which MySQL fires no triggers.
type cascade struct{ onDelete, onUpdate bool }

// coverCascades adds a node for each table in which such a change can start.
func (p *Plan) coverCascades(ctx context.Context) error {
	limit := len(p.nodes) + maxCascades
	for i := 0; i < len(p.nodes); i++ {
		n := p.nodes[i]
		var name, definition string
		err := p.db.QueryRowContext(ctx, "SHOW CREATE TABLE "+p.qualified(n.table)).Scan(&name, &definition)
		if database.Classify(err) == database.Rejected {
			return refusef("%s may not read the definition of %s; run: GRANT SELECT, TRIGGER ON %s TO %[1]s;", p.user, p.show(n.table), p.qualified(n.table))
		} else if err != nil {
			return err
		}
		for _, k := range n.table.foreignKeys {
			c := n.reachedBy(k, constraintClause(definition, k.name))
			if c == (cascade{}) {
				continue
			}
			source, err := p.read(ctx, k.schema, k.table)
			switch {
			case errors.Is(err, sql.ErrNoRows):
				p.gap(k, "%s cannot see that table; to cover it, run: GRANT SELECT, TRIGGER ON %s TO %[1]s;", p.user, p.qualified(&table{schema: k.schema, name: k.table}))
			case err != nil:
				return err
			case n.cascadesThrough(k):
				p.gap(k, "it runs in a circle, of which only the first round is seen.")
			case len(p.nodes) >= limit:
				p.gap(k, "at most %d cascades are followed.", maxCascades)
			default:
				p.nodes = append(p.nodes, &node{table: source, parent: n, own: k.targets, theirs: k.columns, via: k, cascade: &c})
			}
		}
	}
	return nil
}

// constraintClause returns what follows a foreign key's columns in SHOW CREATE
// TABLE. MariaDB's information_schema hides the actions from users who only read.
func constraintClause(definition, name string) string {
	for _, spelling := range []string{database.MySQL.Quote(name), database.Postgres.Quote(name), name} {
		if _, rest, ok := strings.Cut(definition, "\n  CONSTRAINT "+spelling+" FOREIGN KEY "); ok {
			line, _, _ := strings.Cut(rest, "\n")
			return line[strings.LastIndexByte(line, ')')+1:]
		}
	}
	return ""
}

// reachedBy says which changes to the table that k refers to matter to n.
func (n *node) reachedBy(k foreignKey, actions string) cascade {
	deletes, clears := strings.Contains(actions, "ON DELETE CASCADE"), strings.Contains(actions, "ON DELETE SET")
	updates := strings.Contains(actions, "ON UPDATE CASCADE") || strings.Contains(actions, "ON UPDATE SET")
	switch {
	case n.cascade != nil:
		moves := n.cascade.onUpdate && slices.ContainsFunc(k.columns, func(c string) bool { return slices.Contains(n.own, c) })
		return cascade{onDelete: deletes && n.cascade.onDelete || clears && moves, onUpdate: updates && moves}
	case n.parent != nil && !n.lookUp && n.via.name == k.name:
		return cascade{} // the parent's own triggers name the same documents
	}
	return cascade{onDelete: deletes || clears, onUpdate: updates}
}

func (n *node) cascadesThrough(k foreignKey) bool {
	for ; n.cascade != nil; n = n.parent {
		if n.via.holder == k.holder && n.via.name == k.name {
			return true
		}
	}
	return false
}

func (p *Plan) gap(k foreignKey, format string, args ...any) {
	gap := fmt.Sprintf("The cascade from %s to %s is not covered: ", k.table, k.label()) + fmt.Sprintf(format, args...)
	if !slices.Contains(p.gaps, gap) {
		p.gaps = append(p.gaps, gap)
	}
}
