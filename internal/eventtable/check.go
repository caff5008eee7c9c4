package eventtable

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// Facts are what Check found out about a table.
type Facts struct {
	// Columns are those of the query's result. They are nil if Check got no further.
	Columns []string
	// Table identifies what DeleteEventSql changes.
	Table string
	// Filter is the part of the query's WHERE that is about that table alone.
	Filter string
	// Plain is true if the query returns exactly the rows that pass Filter.
	Plain bool
	// Marks is true if DeleteEventSql is an UPDATE.
	Marks bool
	// Warnings are *fetchtask.TaskError values that do not stop the task.
	Warnings []error
}

// Check proves, without changing anything, that both statements can run.
func (t *Table) Check(ctx context.Context) (Facts, error) {
	p, err := alone(ctx, t, t.plan)
	if err != nil {
		return Facts{}, err
	}
	facts := Facts{Columns: names(p.columns), Table: p.target.Identity, Filter: p.match.And, Plain: p.plain, Marks: p.delete.Update, Warnings: p.warnings()}
	return facts, p.rehearseDelete(ctx)
}

// Overlaps reports whether some row now passes the filters of two checked tasks
// on one table.
func (t *Table) Overlaps(ctx context.Context, a, b Facts) (bool, error) {
	return alone(ctx, t, func(ctx context.Context, q database.Querier) (bool, error) {
		n, err := t.count(ctx, q, fmt.Sprintf("SELECT 1 FROM %s WHERE (%s) AND (%s) LIMIT 1", a.Table, a.Filter, b.Filter))
		return n > 0, err
	})
}

// rehearseDelete has the database plan the statement, which tests names and privileges.
func (p *plan) rehearseDelete(ctx context.Context) error {
	terms := []string{"1=0"}
	for _, column := range p.match.Columns {
		terms = append(terms, strings.TrimPrefix(p.match.Qualifier+"."+p.db.Dialect.Quote(column.Name), ".")+" IS NULL")
	}
	if p.match.And != "" {
		terms = append(terms, "("+p.match.And+")")
	}
	text := strings.Join(p.delete.Parts, "("+strings.Join(terms, " AND ")+")")
	_, err := p.db.ExecContext(ctx, "EXPLAIN "+text)
	return p.blame("DeleteEventSql", err)
}

func (p *plan) warnings() (list []error) {
	keys := names(p.match.Columns)
	if !p.target.View && !p.indexed {
		quoted := make([]string, len(keys))
		for i, key := range keys {
			quoted[i] = p.db.Dialect.Quote(key)
		}
		name := p.delete.Table.Name[len(p.delete.Table.Name)-1]
		list = append(list, p.wrong("PrimaryKeys", fmt.Errorf("the key has no index, so every delete reads the whole table; run CREATE INDEX %s ON %s (%s)",
			p.db.Dialect.Quote(name+"_key"), p.delete.Table.Text, strings.Join(quoted, ", "))))
	}
	ordered := p.query.Ordered || p.settings.OrderColumn != ""
	if !ordered && p.repeats() && !p.keyCounts() && !p.collapses {
		list = append(list, p.wrong("SQL", errors.New("a document can have several events here and the query has no order, so unless the table has a counter an older one could win; add ORDER BY with the column that counts the events")))
	}
	return list
}
