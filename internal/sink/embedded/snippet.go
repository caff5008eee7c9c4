package embedded

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// pieceSize is how much text is highlighted at once. FTS5 takes time in the
// square of the text's length when it has many matches.
const pieceSize = 8 << 10

// openScratch makes an empty index in memory. The real one keeps no text, so a
// hit is indexed once more in order to highlight it.
func openScratch(ctx context.Context) (*sql.DB, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, `CREATE VIRTUAL TABLE hit USING fts5(text, `+tokenizer+`)`); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// snippet returns the surroundings of a document's first match. If the only match
// straddles two pieces, it returns the document's opening.
func snippet(ctx context.Context, scratch *sql.DB, fields []byte, phrases []string) ([]Span, error) {
	text := string(appendText(nil, fields))
	for start, end := 0, 0; start < len(text); start = end {
		end = min(start+pieceSize, len(text))
		if n := strings.IndexFunc(text[end:], isBreak); n >= 0 {
			end += n
		} else {
			end = len(text)
		}
		marked, err := highlight(ctx, scratch, text[start:end], phrases)
		if err != nil {
			return nil, err
		}
		if marked != "" {
			return spans(passage(text[:start] + marked + text[end:])), nil
		}
	}
	return spans(passage(text)), nil
}

// highlight returns text with its matches marked, or "" if it has none.
func highlight(ctx context.Context, scratch *sql.DB, text string, phrases []string) (marked string, err error) {
	tx, err := scratch.BeginTx(ctx, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `INSERT INTO hit VALUES (?)`, text); err != nil {
		return "", err
	}
	err = tx.QueryRowContext(ctx, `SELECT coalesce((SELECT highlight(hit, 0, ?, ?) FROM hit WHERE hit MATCH ?), '')`,
		matchStart, matchEnd, strings.Join(phrases, " OR ")).Scan(&marked)
	return marked, err
}

func isBreak(r rune) bool { return r == ' ' || r == rune(wordBreak[0]) }

// passage cuts marked text down to whole words around its first match.
func passage(marked string) string {
	const before, after = 50, 130 // bytes
	inWord := func(r rune) bool { return !isBreak(r) }
	first := max(strings.Index(marked, matchStart), 0)
	end := first + strings.Index(marked[first:], matchEnd) + 1
	head, tail := marked[:first], marked[end:]
	if len(head) > before {
		head = "…" + strings.TrimLeftFunc(head[len(head)-before:], inWord)
	}
	if len(tail) > after {
		tail = strings.TrimRightFunc(tail[:after], inWord) + "…"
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
