package meilisearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

const swapPath = "/swap-indexes"

// A swap exchanges two names and leaves no trace in either index. But an index
// keeps its time of creation, so the ledger, a small index of its own, notes that
// time for each generation. The name that it is found under tells whether the swap
// has happened.
func (c *client) ledger() string { return c.live + "-tablefeed" }

// beside is the name of a generation until its swap, and then of the old index.
func (c *client) beside(generation string) string { return c.ledger() + "-" + generation }

// created returns an index's time of creation, or nothing if it is missing.
func (c *client) created(ctx context.Context, index string) (string, error) {
	about, err := c.get(ctx, indexPath(index), "createdAt")
	return about.Get("createdAt").Str, except(err, noIndex)
}

// locate returns the present name of a generation. The empty one is the live index.
func (c *client) locate(ctx context.Context, generation string) (string, error) {
	if generation == "" {
		return c.live, nil
	}
	entry, err := c.get(ctx, indexPath(c.ledger())+"/documents/"+generation, "createdAt")
	if except(err, noIndex, noDocument) != nil {
		return "", err
	}
	if err == nil {
		for _, index := range []string{c.beside(generation), c.live} {
			if created, err := c.created(ctx, index); err != nil || created == entry.Get("createdAt").Str {
				return index, err
			}
		}
	}
	return "", fmt.Errorf("index %s: %w", c.beside(generation), sink.ErrNoGeneration)
}

// settle is locate after all that was enqueued for the generation has run, a dead
// writer's swap included. It waits for an empty task, since a key that is limited
// to some indexes cannot see the task of a swap.
func (c *client) settle(ctx context.Context, generation string) (string, error) {
	if err := sink.CheckGeneration(generation); err != nil {
		return "", err
	}
	if err := c.perform(ctx, http.MethodPost, removePath(c.beside(generation)), []byte("[]")); except(err, noIndex) != nil {
		return "", err
	}
	return c.locate(ctx, generation)
}

func (c *client) create(ctx context.Context, index string) error {
	return c.perform(ctx, http.MethodPost, "/indexes", fmt.Appendf(nil, `{"uid":%q,"primaryKey":%q}`, index, idField))
}

func (c *client) drop(ctx context.Context, index string) error {
	return except(c.perform(ctx, http.MethodDelete, indexPath(index), nil), noIndex)
}

// Create makes an empty generation, or keeps the one of that name. Mapping holds
// its settings; if it is nil, those of the live index are copied.
func (s *Sink) Create(ctx context.Context, generation string, mapping []byte) error {
	c := s.client
	if mapping != nil {
		if err := checkSettings(string(mapping)); err != nil {
			return err
		}
	}
	if _, err := c.settle(ctx, generation); !errors.Is(err, sink.ErrNoGeneration) {
		return err
	}
	// Without an entry in the ledger, what is there was left half made.
	index := c.beside(generation)
	if err := c.drop(ctx, index); err != nil {
		return err
	}
	if err := c.create(ctx, index); err != nil {
		return fmt.Errorf("create index %s: %w", index, err)
	}
	if err := c.configure(ctx, index, mapping); err != nil {
		return errors.Join(err, c.drop(ctx, index))
	}
	about, err := c.get(ctx, indexPath(index), "createdAt")
	if err != nil {
		return err
	}
	entry := fmt.Appendf(nil, `[{%q:%q,"createdAt":%s}]`, idField, generation, about.Get("createdAt").Raw)
	return c.perform(ctx, http.MethodPost, addPath(c.ledger()), entry)
}

func checkSettings(text string) error {
	if !gjson.Valid(text) || !gjson.Parse(text).IsObject() {
		return fmt.Errorf(`%w: it must be a JSON object of index settings, such as {"filterableAttributes":["price"]}`, sink.ErrMapping)
	}
	return nil
}

func (c *client) configure(ctx context.Context, index string, settings []byte) error {
	if settings == nil {
		present, err := c.get(ctx, indexPath(c.live)+"/settings", "rankingRules")
		if err != nil {
			return except(err, noIndex)
		}
		settings = []byte(present.Raw)
	}
	err := c.perform(ctx, http.MethodPatch, indexPath(index)+"/settings", settings)
	if f, ok := errors.AsType[*fault](err); ok && f.status == http.StatusBadRequest {
		return fmt.Errorf("%w: %w", sink.ErrMapping, err)
	}
	return err
}

// Generation returns an index that writes to a generation, also after its swap.
func (s *Sink) Generation(generation string) fetchtask.Index {
	return &Sink{client: s.client, generation: generation, queue: s.queue, writing: s.writing}
}

// Swap gives the generation the name of the live index, and deletes the old one.
func (s *Sink) Swap(ctx context.Context, generation string) (note string, err error) {
	c := s.client
	index, err := c.settle(ctx, generation)
	if err == nil && index != c.live {
		err = c.swap(ctx, generation)
	}
	if err != nil {
		return "", err
	}
	// With the old index gone, a dead writer's swap that arrives late can only fail.
	if err := c.drop(ctx, c.beside(generation)); err != nil {
		return "", err
	}
	return "the old documents are deleted", nil
}

func (c *client) swap(ctx context.Context, generation string) error {
	if err := c.create(ctx, c.live); except(err, "index_already_exists") != nil {
		return err
	}
	pair := fmt.Appendf(nil, `[{"indexes":[%q,%q]}]`, c.live, c.beside(generation))
	accepted, err := c.call(ctx, http.MethodPost, swapPath, pair)
	if err != nil {
		return fmt.Errorf("swap indexes: %w", err)
	}
	if index, err := c.settle(ctx, generation); err != nil || index == c.live {
		return err
	}
	return fmt.Errorf("the indexes are not swapped; see the server's task %s", accepted.Get("taskUid").Raw)
}

// Discard deletes a generation that has not been swapped in, or else what is left
// of the old index.
func (s *Sink) Discard(ctx context.Context, generation string) error {
	if err := sink.CheckGeneration(generation); err != nil {
		return err
	}
	return s.client.drop(ctx, s.client.beside(generation))
}
