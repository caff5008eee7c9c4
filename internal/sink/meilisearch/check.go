package meilisearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Check reports why the index could not be written, or the mapping file not be
// read. It changes nothing.
func Check(ctx context.Context, c Config) error {
	cl, err := newClient(c)
	if err != nil {
		return err
	}
	defer cl.http.Close()
	return errors.Join(checkMapping(c.Mapping), cl.check(ctx))
}

func checkMapping(path config.Path) error {
	return sink.CheckMapping(path, checkSettings)
}

func (c *client) check(ctx context.Context) error {
	if _, err := c.get(ctx, "/health", "status"); err != nil {
		return err
	}
	type probe struct{ action, method, path string }
	probes := []probe{
		{"documents.add", http.MethodPost, addPath(c.live)},
		{"documents.delete", http.MethodPost, removePath(c.live)},
		{"documents.get", http.MethodGet, indexPath(c.live) + "/documents?limit=0"},
		{"tasks.get", http.MethodGet, "/tasks?limit=1&indexUids=" + c.live},
	}
	if err := c.checkPrimaryKey(ctx, c.live); failedWith(err, noIndex) {
		probes = append(probes, probe{"indexes.create", http.MethodPost, "/indexes"})
	} else if err != nil {
		return fmt.Errorf("look at index %s (indexes.get): %w", c.live, err)
	}
	var problems []error
	for _, p := range probes {
		// The server looks at the key first, and makes no task of a POST without a body.
		if _, err := c.call(ctx, p.method, p.path, nil); except(err, noIndex, "missing_payload") != nil {
			problems = append(problems, fmt.Errorf("try %s on index %s: %w", p.action, c.live, err))
		}
	}
	return errors.Join(problems...)
}
