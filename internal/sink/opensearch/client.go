package opensearch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// A client sends requests to the node that last answered.
type client struct {
	nodes   []node
	current atomic.Int32
	http    *sink.HTTPClient
}

func newClient(c Config) (*client, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, problems
	}
	if len(c.URL) == 0 || c.Index == "" {
		return nil, errors.New("both URL and Index must be set")
	}
	transport, err := sink.NewHTTPClient(c.CAFile, c.Timeout)
	if err != nil {
		return nil, err
	}
	cl := &client{http: transport}
	for _, address := range c.URL {
		n, err := c.node(address)
		if err != nil {
			return nil, err
		}
		cl.nodes = append(cl.nodes, n)
	}
	return cl, nil
}

// A request must be safe to repeat, since it may go to several nodes.
type request struct {
	method, path string
	contentType  string
	body         []byte // free for reuse as soon as the call returns
	maxReply     int64
	stream       func(body io.Reader) // as in sink.Request
}

func jsonRequest(method, path string, body []byte) request {
	return request{method: method, path: path, contentType: "application/json", body: body, maxReply: 64 << 20}
}

// call is do for a short reply that must be a JSON object.
func (c *client) call(ctx context.Context, method, path string, body []byte) (gjson.Result, error) {
	reply, err := c.do(ctx, jsonRequest(method, path, body))
	object := gjson.Parse(reply)
	if err == nil && (!gjson.Valid(reply) || !object.IsObject()) {
		err = errUnreadable
	}
	return object, err
}

// do returns the body of a 200 reply, from the first node that gives one. Any
// other status is a *statusError.
func (c *client) do(ctx context.Context, r request) (string, error) {
	var failures []error
	first := int(c.current.Load())
	for i := range c.nodes {
		at := (first + i) % len(c.nodes)
		reply, err := c.ask(ctx, c.nodes[at], r)
		if err == nil {
			c.current.Store(int32(at))
			return reply, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if tooLarge(err) {
			return "", err
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

// ask sends a request to one node.
func (c *client) ask(ctx context.Context, n node, r request) (string, error) {
	header := http.Header{"Accept": {"application/json"}}
	n.credentials.Authorize(header)
	if len(r.body) > 0 {
		header.Set("Content-Type", r.contentType)
	}
	reply, err := c.http.Do(ctx, sink.Request{
		Method: r.method, URL: n.address + r.path, Header: header, Body: r.body,
		MaxReply: r.maxReply, Repeatable: true, Stream: r.stream,
	})
	switch {
	case err != nil:
		return "", err
	case reply.Status != http.StatusOK:
		return "", newStatusError(n, reply.Status, reply.Body)
	}
	return reply.Body, nil
}

func indexPath(index string) string { return "/" + url.PathEscape(index) }
