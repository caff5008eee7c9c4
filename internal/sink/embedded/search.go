package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// maxQuery bounds the words of a search, in bytes.
const maxQuery = 4096

// A Hit is one document that a search found.
type Hit struct {
	Reference string
	Fields    json.RawMessage // as delivered, byte for byte
	Snippet   []Span          // nil when no words were given
}

// A Span is a piece of a snippet. Its text holds no control character.
type Span struct {
	Text  string
	Match bool
}

// Search yields the documents that hold all of the words, best first, or without
// words every document in order of reference. A limit of 0 means all. It reads one
// state of the index, and neither waits for the writer nor holds it up.
func Search(ctx context.Context, c Config, words string, limit int) iter.Seq2[Hit, error] {
	return func(yield func(Hit, error) bool) {
		if len(words) > maxQuery {
			yield(Hit{}, fmt.Errorf("the search has %d bytes and the limit is %d; use fewer words", len(words), maxQuery))
			return
		}
		db, err := openReader(ctx, string(c.Path))
		if err != nil {
			yield(Hit{}, err)
			return
		}
		defer func() { _ = db.Close() }()
		if wanted := phrases(words); len(wanted) > 0 {
			err = search(ctx, db, wanted, max(limit, 0), yield)
		} else {
			err = list(ctx, db, max(limit, 0), yield)
		}
		if err != nil {
			yield(Hit{}, fmt.Errorf("search %s: %w", c.Path, err))
		}
	}
}

func list(ctx context.Context, db *sql.DB, limit int, yield func(Hit, error) bool) error {
	rows, err := db.QueryContext(ctx, `SELECT reference, fields FROM documents ORDER BY reference LIMIT ?`, cmp.Or(limit, -1))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var hit Hit
		if err := rows.Scan(&hit.Reference, (*[]byte)(&hit.Fields)); err != nil {
			return err
		}
		if !yield(hit, nil) {
			return nil
		}
	}
	return rows.Err()
}

func search(ctx context.Context, db *sql.DB, phrases []string, limit int, yield func(Hit, error) bool) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// The transaction ends when Search closes the database.
	if _, err := conn.ExecContext(ctx, `BEGIN`); err != nil {
		return err
	}
	best, err := bestFirst(ctx, conn, strings.Join(phrases, " "), limit)
	if err != nil {
		return err
	}
	read, err := conn.PrepareContext(ctx, `SELECT reference, fields FROM documents WHERE id = ?`)
	if err != nil {
		return err
	}
	defer func() { _ = read.Close() }()
	scratch, err := openScratch(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	for _, match := range best {
		var hit Hit
		if err := read.QueryRowContext(ctx, match.id).Scan(&hit.Reference, (*[]byte)(&hit.Fields)); err != nil {
			return err
		}
		if hit.Snippet, err = snippet(ctx, scratch, hit.Fields, phrases); err != nil {
			return err
		}
		if !yield(hit, nil) {
			return nil
		}
	}
	return nil
}
