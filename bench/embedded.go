package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/embedded"
)

// embedded sets a drain into the embedded index beside bare inserts of the same text.
func (m *matrix) embedded(ctx context.Context, g *group) error {
	if err := g.shape.fill(ctx, m.table, g.rows); err != nil {
		return err
	}
	texts, err := m.searchable(ctx)
	if err != nil {
		return err
	}
	bare := &entry{contender: contender{title: "bare FTS5"}, rows: g.rows}
	return m.beside(g, bare, func(e *entry) (r result, err error) {
		err = inFolder(func(dir string) (err error) {
			if path := filepath.Join(dir, "index"); e == bare {
				r, err = insertBare(ctx, path, texts)
			} else {
				r, err = m.intoEmbedded(ctx, g.shape, e, path)
			}
			return err
		})
		return r, err
	})
}

func (m *matrix) intoEmbedded(ctx context.Context, s shape, e *entry, path string) (result, error) {
	c := e.contender
	c.sink = "Type=embedded\nPath=" + path
	r, err := m.onClone(ctx, func(t *table) (result, error) {
		r, err := measure(ctx, c, t.url, "", awaitExit)
		if empty, failure := t.empty(ctx); !empty {
			err = cmp.Or(err, failure, errors.New("events remain in the table"))
		}
		return r, err
	})
	if err != nil {
		return r, err
	}
	return r, s.tally(m.table, e.rows).audit(ctx, scanOf(embedded.OpenReader, embedded.Config{Path: config.Path(path)}))
}

// searchable is the text that the embedded index takes from each row.
func (t *table) searchable(ctx context.Context) ([]string, error) {
	return column[string](ctx, t, `SELECT concat_ws(' ', id, title, content, price,
		to_char(updated AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) FROM event_adds ORDER BY id`)
}

// insertBare has the embedded index's library, FTS5 options and durability, and commits once for
// each BatchSize. It stores no document and no reference, and reads no table.
func insertBare(ctx context.Context, path string, texts []string) (result, error) {
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-3072)")
	if err != nil {
		return result{}, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(ctx, `
		CREATE VIRTUAL TABLE words USING fts5(text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2');
		INSERT INTO words (words, rank) VALUES ('hashsize', 4194304);
		INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 32)`)
	if err != nil {
		return result{}, err
	}
	r, err := timed(func() error { return insertAll(ctx, db, texts) })
	if err != nil {
		return r, err
	}
	var stored int
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM words").Scan(&stored); err != nil || stored != len(texts) {
		return r, cmp.Or(err, fmt.Errorf("FTS5 holds %d of %d texts", stored, len(texts)))
	}
	return r, nil
}

func insertAll(ctx context.Context, db *sql.DB, texts []string) error {
	const batchSize = 2000
	insert, err := db.PrepareContext(ctx, "INSERT INTO words (rowid, text) VALUES (?, ?)")
	if err != nil {
		return err
	}
	defer insert.Close()
	// The driver starts a goroutine for each statement that can be cancelled.
	steady := context.WithoutCancel(ctx)
	for from := 0; from < len(texts) && err == nil; from += batchSize {
		_, err = db.ExecContext(ctx, "BEGIN IMMEDIATE")
		for i := from; i < min(from+batchSize, len(texts)) && err == nil; i++ {
			_, err = insert.ExecContext(steady, i+1, texts[i])
		}
		if err == nil {
			_, err = db.ExecContext(ctx, "COMMIT")
		}
	}
	return err
}
