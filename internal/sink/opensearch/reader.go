package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A Reader reads an index back.
type Reader struct {
	client     *client
	index      string
	generation bool // it is an error if the index is missing
}

// OpenReader returns a reader of a generation, or with "" of the live index. It
// does not connect.
func OpenReader(c Config, generation string) (*Reader, error) {
	cl, err := newClient(c)
	if err != nil {
		return nil, err
	}
	r := &Reader{client: cl, index: c.Index}
	if generation != "" {
		if err := checkNames(c.Index, generation); err != nil {
			return nil, err
		}
		r.index, r.generation = generationIndex(c.Index, generation), true
	}
	return r, nil
}

// Close drops the connections.
func (r *Reader) Close() error {
	r.client.http.Close()
	return nil
}

var errNoSource = errors.New("the index keeps no _source, so its documents cannot be read back; enable _source in the mapping, and reindex")

// pagesAhead is how many pages may wait for their visit: about one reply's worth,
// so that the server works on the next one meanwhile.
const pagesAhead = 4

// Scan visits one snapshot of the index. It is an error unless every document of
// that snapshot arrives.
func (r *Reader) Scan(ctx context.Context, visit func(reference string, fields []byte) error) error {
	switch err := r.prepare(ctx); {
	case failedWith(err, indexNotFound) && !r.generation:
		return nil
	case err != nil:
		return fmt.Errorf("read index %s: %w", r.index, err)
	}
	var stop error
	err := r.client.search(ctx, r.index, matchAll, func(reference string, fields []byte) error {
		stop = visit(reference, fields)
		return stop
	})
	if err != nil && stop == nil {
		return fmt.Errorf("read index %s: %w", r.index, err)
	}
	return err
}

// search visits the hits of a query in one snapshot of the index.
func (c *client) search(ctx context.Context, index, query string, visit func(reference string, fields []byte) error) error {
	full, free := make(chan *sink.Page, pagesAhead), make(chan *sink.Page, pagesAhead)
	for range pagesAhead {
		free <- new(sink.Page)
	}
	ctx, cancel := context.WithCancel(ctx)
	var fetcher errgroup.Group
	defer func() { cancel(); _ = fetcher.Wait() }()
	fetcher.Go(func() error {
		defer close(full)
		s := scroll{client: c, index: index, query: query, page: new(sink.Page), full: full, free: free}
		return s.run(ctx)
	})
	for page := range full {
		if err := page.Visit(ctx, visit); err != nil {
			return err
		}
		page.Reset()
		free <- page
	}
	return fetcher.Wait()
}

func (r *Reader) prepare(ctx context.Context) error {
	if r.generation {
		if _, err := r.client.marker(ctx, r.index); err != nil {
			return err
		}
	}
	return r.client.refresh(ctx, r.index)
}

// refresh lets searches see every confirmed write.
func (c *client) refresh(ctx context.Context, index string) error {
	reply, err := c.call(ctx, http.MethodPost, indexPath(index)+"/_refresh", nil)
	if err != nil {
		return err
	}
	// Replicas with no node count in the total, so only failures tell.
	if shards := reply.Get("_shards"); shards.Get("failed").Raw != "0" {
		return shardError(shards)
	}
	return nil
}

// Get returns the fields of each reference, or nil for none.
func (r *Reader) Get(ctx context.Context, references []string) ([][]byte, error) {
	found := make([][]byte, len(references))
	size := 1000
	for start := 0; start < len(references); {
		n := min(size, len(references)-start)
		switch err := r.get(ctx, references[start:start+n], found[start:]); {
		case n > 1 && tooLarge(err):
			size = n / 2
		case err != nil:
			return nil, fmt.Errorf("read index %s: %w", r.index, err)
		default:
			start += n
		}
	}
	return found, nil
}

func (r *Reader) get(ctx context.Context, references []string, found [][]byte) error {
	entries, err := r.client.mget(ctx, r.index, references, maxReply(len(references)))
	for i, e := range entries {
		switch {
		case e.noIndex && r.generation:
			return noGeneration(r.index)
		case e.found && e.source == "":
			return errNoSource
		case e.found:
			found[i] = []byte(e.source)
		}
	}
	return err
}
