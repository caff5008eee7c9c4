package meilisearch

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A Reader reads an index back.
type Reader struct {
	client     *client
	generation string
}

// OpenReader reads a generation, or the live index if that is empty. It does not connect.
func OpenReader(c Config, generation string) (*Reader, error) {
	if generation != "" {
		if err := sink.CheckGeneration(generation); err != nil {
			return nil, err
		}
	}
	cl, err := newClient(c)
	if err != nil {
		return nil, err
	}
	return &Reader{cl, generation}, nil
}

// Close drops the connections.
func (r *Reader) Close() error {
	r.client.http.Close()
	return nil
}

// RoundsNumbers tells a verifier that the server keeps decimals as 64-bit floats.
func (*Reader) RoundsNumbers() {}

// Get returns the fields of each reference, or nil for none.
func (r *Reader) Get(ctx context.Context, references []string) ([][]byte, error) {
	index, err := r.client.locate(ctx, r.generation)
	if err != nil {
		return nil, err
	}
	return r.client.documents(ctx, index, references)
}

// documents asks for each by itself, since version 1.5 has no request for several ids.
func (c *client) documents(ctx context.Context, index string, references []string) ([][]byte, error) {
	found := make([][]byte, len(references))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, reference := range references {
		group.Go(func() error {
			stored, err := c.call(ctx, http.MethodGet, indexPath(index)+"/documents/"+idOf(reference), nil)
			if err == nil {
				_, found[i] = split(nil, stored)
			}
			return except(err, noDocument, noIndex)
		})
	}
	return found, group.Wait()
}
