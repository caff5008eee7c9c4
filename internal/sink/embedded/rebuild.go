package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// An underscore in place of the @ could give the name of one of FTS5's own tables.
func tablesOf(generation string) tables {
	return tables{`"documents@` + generation + `"`, `"words@` + generation + `"`}
}

// locate finds a generation's tables, which are the live ones once it has been swapped in.
func locate(ctx context.Context, tx *sql.Tx, generation string) (tables, error) {
	if err := sink.CheckGeneration(generation); err != nil {
		return tables{}, err
	}
	var building, swapped bool
	err := tx.QueryRowContext(ctx, `SELECT
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'documents@' || ?),
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'generation')`, generation).Scan(&building, &swapped)
	if err == nil && swapped {
		err = tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM generation WHERE name = ?)`, generation).Scan(&swapped)
	}
	switch {
	case err != nil:
		return tables{}, err
	case building:
		return tablesOf(generation), nil
	case swapped:
		return live, nil
	}
	return tables{}, noGeneration(generation)
}

func noGeneration(generation string) error {
	return fmt.Errorf("%w: there is no generation %s; start the reindex again", sink.ErrNoGeneration, generation)
}

// Create adds an empty pair of tables to the file, unless the generation has one.
func (s *Sink) Create(ctx context.Context, generation string, mapping []byte) error {
	if mapping != nil {
		return fmt.Errorf("%w: the embedded index has none; leave it out", sink.ErrMapping)
	}
	return s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := locate(ctx, tx, generation)
		if errors.Is(err, sink.ErrNoGeneration) {
			_, err = tx.ExecContext(ctx, tablesOf(generation).create())
		}
		return err
	})
}

// Generation returns an Index whose calls take turns with the sink's own.
func (s *Sink) Generation(generation string) fetchtask.Index {
	return newWriter(s, func(ctx context.Context, tx *sql.Tx) (tables, error) { return locate(ctx, tx, generation) })
}

// Swap drops the live tables and gives their names to the generation's, in one transaction.
func (s *Sink) Swap(ctx context.Context, generation string) (note string, err error) {
	err = s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		t, err := locate(ctx, tx, generation)
		if err != nil || t == live {
			return err
		}
		const forget = `CREATE TABLE IF NOT EXISTS generation (name TEXT NOT NULL); DELETE FROM generation;`
		if _, err := tx.ExecContext(ctx, live.drop()+t.rename(live)+forget); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO generation VALUES (?)`, generation)
		return err
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("the old index is dropped, and its space in %s will be reused", s.path), nil
}

// Discard drops the generation's tables, unless they are the live ones.
func (s *Sink) Discard(ctx context.Context, generation string) error {
	return s.transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		t, err := locate(ctx, tx, generation)
		if errors.Is(err, sink.ErrNoGeneration) {
			return nil
		}
		if err == nil && t != live {
			_, err = tx.ExecContext(ctx, t.drop())
		}
		return err
	})
}
