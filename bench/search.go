package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/embedded"
)

// The rare word is in ten documents of any index, and the common one in many.
const (
	rareWord, commonWord = "zanzibar", "kettle"
	rareColumn           = "CASE WHEN n <= 10 THEN '" + rareWord + "' END AS origin"
	shownHits            = 10
)

// search looks for the best hits in an index, and in one of a hundredth its size. It calls
// the library, as the start of a process would hide the difference.
func (m *matrix) search(ctx context.Context, g *group) error {
	return inFolder(func(dir string) error {
		path := func(rows int) string { return filepath.Join(dir, fmt.Sprint(rows)) }
		for _, rows := range []int{g.rows / 100, g.rows} {
			if err := g.shape.fill(ctx, m.table, rows); err != nil {
				return err
			}
			if _, err := m.intoEmbedded(ctx, g.shape, &entry{contender: g.lines[0].contender, rows: rows}, path(rows)); err != nil {
				return fmt.Errorf("build the index: %w", err)
			}
		}
		for _, l := range g.lines {
			word := map[string]string{"search-rare": rareWord, "search-common": commonWord}[l.name]
			l.beside = &entry{contender: contender{title: grouped(float64(g.rows/100)) + " documents"}, rows: g.rows / 100}
			// A search is short, so it gets more rounds.
			err := takeTurns([]*entry{l.beside, &l.entry}, 2*m.rounds+1, func(e *entry) (result, error) {
				return timed(func() error { return find(ctx, path(e.rows), word) })
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func find(ctx context.Context, path, word string) error {
	found := 0
	for hit, err := range embedded.Search(ctx, embedded.Config{Path: config.Path(path)}, word, shownHits) {
		if err != nil {
			return err
		}
		if bytes.Contains(bytes.ToLower(hit.Fields), []byte(word)) {
			found++
		}
	}
	if found != shownHits {
		return fmt.Errorf("%d hits hold %q, where %d should", found, word, shownHits)
	}
	return nil
}
