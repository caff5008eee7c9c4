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
		if err := search(ctx, db, matchExpression(words), limit, yield); err != nil {
			yield(Hit{}, fmt.Errorf("search %s: %w", c.Path, err))
		}
	}
}

func search(ctx context.Context, db *sql.DB, match string, limit int, yield func(Hit, error) bool) error {
	query := `SELECT reference, fields FROM documents ORDER BY reference LIMIT ?1`
	args := []any{limit}
	var scratch *sql.DB
	if match != "" {
		query = `SELECT reference, fields FROM words CROSS JOIN documents ON id = words.rowid
			WHERE words MATCH ?2 ORDER BY rank LIMIT ?1`
		args = append(args, match)
		var err error
		if scratch, err = sql.Open("sqlite", ":memory:"); err != nil {
			return err
		}
		defer func() { _ = scratch.Close() }()
		if _, err := scratch.ExecContext(ctx, `CREATE VIRTUAL TABLE hit USING fts5(text, `+tokenizer+`)`); err != nil {
			return err
		}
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
			if hit.Snippet, err = snippet(ctx, scratch, hit.Fields, match); err != nil {
				return err
			}
		}
		if !yield(hit, nil) {
			return nil
		}
	}
	return rows.Err()
}

// snippet finds the best passage of a document. The index keeps no text, so the
// document is indexed once more, alone and in memory.
func snippet(ctx context.Context, scratch *sql.DB, fields []byte, match string) ([]Span, error) {
	tx, err := scratch.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `INSERT INTO hit VALUES (?)`, string(appendText(nil, fields))); err != nil {
		return nil, err
	}
	var marked string
	err = tx.QueryRowContext(ctx, `SELECT coalesce((SELECT highlight(hit, 0, ?, ?) FROM hit WHERE hit MATCH ?), '')`,
		matchStart, matchEnd, match).Scan(&marked)
	return spans(passage(marked)), err
}

// passage cuts marked text down to the surroundings of its first match. FTS5's
// own snippet function takes time in the square of the number of matches.
func passage(marked string) string {
	const before, after = 50, 130 // bytes
	isBreak := func(r rune) bool { return r == ' ' || r == rune(wordBreak[0]) }
	first := max(strings.Index(marked, matchStart), 0)
	end := first + strings.Index(marked[first:], matchEnd) + 1
	head, tail := marked[:first], marked[end:]
	if len(head) > before {
		head = "…" + strings.TrimLeftFunc(head[len(head)-before:], func(r rune) bool { return !isBreak(r) })
	}
	if len(tail) > after {
		tail = strings.TrimRightFunc(tail[:after], func(r rune) bool { return !isBreak(r) }) + "…"
	}
	return head + marked[first:end] + tail
}

func spans(marked string) (list []Span) {
	marked = strings.ReplaceAll(marked, wordBreak, "")
	for marked != "" {
		var plain, match string
		plain, marked, _ = strings.Cut(marked, matchStart)
		match, marked, _ = strings.Cut(marked, matchEnd)
		if plain != "" {
			list = append(list, Span{Text: plain})
		}
		if match != "" {
			list = append(list, Span{Text: match, Match: true})
		}
	}
	return list
}
