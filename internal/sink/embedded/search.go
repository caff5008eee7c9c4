package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// maxQuery bounds the words of a search, in bytes.
const maxQuery = 4096

// bestFirst scores every match, since FTS5 keeps no bound by which to pass some over.
// It keeps only the best ones as it goes, where ORDER BY rank would sort them all.
const bestFirst = `SELECT reference, fields
	FROM (SELECT rowid AS id, bm25(words) AS score FROM words WHERE words MATCH ?2 ORDER BY score, id LIMIT ?1) AS best
	CROSS JOIN documents USING (id) ORDER BY score, best.id`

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
		if limit <= 0 {
			limit = -1
		}
		if err := search(ctx, db, phrases(words), limit, yield); err != nil {
			yield(Hit{}, fmt.Errorf("search %s: %w", c.Path, err))
		}
	}
}

func search(ctx context.Context, db *sql.DB, phrases []string, limit int, yield func(Hit, error) bool) error {
	query := `SELECT reference, fields FROM documents ORDER BY reference LIMIT ?1`
	args := []any{limit}
	var scratch *sql.DB
	if len(phrases) > 0 {
		query = bestFirst
		args = append(args, strings.Join(phrases, " "))
		var err error
		if scratch, err = openScratch(ctx); err != nil {
			return err
		}
		defer func() { _ = scratch.Close() }()
	}
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var hit Hit
		if err := rows.Scan(&hit.Reference, (*[]byte)(&hit.Fields)); err != nil {
			return err
		}
		if scratch != nil {
			if hit.Snippet, err = snippet(ctx, scratch, hit.Fields, phrases); err != nil {
				return err
			}
		}
		if !yield(hit, nil) {
			return nil
		}
	}
	return rows.Err()
}
