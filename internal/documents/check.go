package documents

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/statement"
)

// Check proves that every query can run and fits the templates, and binds the
// tasks. It must succeed once before their events are rendered, and not run
// while they are. With nil for eventColumns, it leaves out what depends on them.
// Warnings, like errors of the settings, are *fetchtask.TaskError values.
func (r *Reader) Check(ctx context.Context, eventColumns []string) (warnings []error, err error) {
	tx, err := r.db.BeginRead(ctx)
	if err != nil {
		return nil, r.blame(r.root, err)
	}
	defer tx.Rollback()
	s, err := r.describe(ctx, tx, r.root, false)
	if err != nil {
		return nil, err
	}
	r.task.SetSubTables(s.subTables())
	switch {
	case r.syncs():
		warnings, err = r.bindSync(s, eventColumns)
	case eventColumns != nil:
		err = errors.Join(s.joins(eventColumns), r.task.Bind(eventColumns))
	}
	if err != nil {
		return nil, err
	}
	unindexed, err := r.rehearse(ctx, tx, s)
	return append(warnings, unindexed...), err
}

func (r *Reader) bindSync(s *shape, eventColumns []string) (warnings []error, err error) {
	used := r.task.ReferenceColumns()
	for _, column := range used {
		if !slices.Contains(s.keys, column) {
			return nil, s.wrong("Template", fmt.Errorf("the reference uses the column %q, which is gone once its row is deleted; make it from ReferenceColumns alone (%s)",
				column, strings.Join(s.keys, ", ")))
		}
	}
	for _, key := range s.keys {
		if !slices.Contains(used, key) {
			warnings = append(warnings, s.wrong("Template", fmt.Errorf("the reference leaves out %q, so rows that differ only there would overwrite and remove each other; use it, or drop it from ReferenceColumns", key)))
		}
	}
	if eventColumns != nil {
		err = r.remover.Require("ReferenceColumns", eventColumns, s.keys...)
	}
	if err == nil {
		err = r.task.Bind(s.names)
	}
	if err == nil {
		err = r.remover.Bind(s.keys)
	}
	return warnings, err
}

// rehearse has the database plan each ORDER BY, and warns of missing indexes.
func (r *Reader) rehearse(ctx context.Context, tx database.Querier, s *shape) (warnings []error, err error) {
	if len(s.nested.Order) > 0 {
		list, keep := s.children(r.db.Dialect, false)
		cursor, err := r.db.Select(ctx, tx, database.Statement{SQL: s.selecting(list) + "1=0"}, keep)
		if err == nil {
			err = cursor.Close()
		}
		if err != nil {
			return nil, r.blame(s.query, err)
		}
	}
	if s.Query != nil {
		remedy, err := r.missingIndex(ctx, tx, s)
		if err != nil {
			return nil, r.blame(s.query, err)
		}
		if remedy != "" {
			warnings = append(warnings, s.wrong(s.keySetting, errors.New("no index begins with these columns, so a batch may read the whole table; run "+remedy)))
		}
	}
	for _, table := range s.tables {
		more, err := r.rehearse(ctx, tx, table)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	return warnings, nil
}

// missingIndex returns a CREATE INDEX, or "" if there is an index or the keys
// are not plain columns of one table.
func (r *Reader) missingIndex(ctx context.Context, tx database.Querier, s *shape) (string, error) {
	for _, ref := range s.Tables {
		columns := s.sources(ref)
		if columns == nil {
			continue
		}
		table, err := r.db.Table(ctx, tx, ref.Name)
		if errors.Is(err, database.ErrNoTable) {
			continue
		} else if err != nil {
			return "", err
		}
		if table.View || slices.ContainsFunc(table.Indexes, func(index database.Index) bool { return serves(index, columns, s.query == r.root) }) {
			return "", nil
		}
		d := r.db.Dialect
		name := ref.Name[len(ref.Name)-1] + "_" + strings.Join(columns, "_")
		for i, column := range columns {
			if columns[i] = d.Quote(column); d == database.MySQL && (strings.HasSuffix(s.keyColumns[i].Type, "TEXT") || strings.HasSuffix(s.keyColumns[i].Type, "BLOB")) {
				columns[i] += "(64)" // only a prefix can be indexed
			}
		}
		return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", d.Quote(fmt.Sprintf("%.56s_idx", name)), ref.Text, strings.Join(columns, ", ")), nil
	}
	return "", nil
}

// sources returns the columns of a table that the keys are, or nil.
func (s *shape) sources(table statement.TableRef) (columns []string) {
	for _, key := range s.keys {
		column, ok := s.SourceIn(table, key)
		if !ok {
			return nil
		}
		columns = append(columns, column)
	}
	return columns
}

// serves reports whether an index finds rows by the columns. Paging needs them in order.
func serves(index database.Index, columns []string, paged bool) bool {
	if !paged {
		return slices.ContainsFunc(columns, func(c string) bool { return strings.EqualFold(c, index.Columns[0]) })
	}
	n := min(len(index.Columns), len(columns))
	return (n == len(columns) || index.Unique) && slices.EqualFunc(index.Columns[:n], columns[:n], strings.EqualFold)
}
