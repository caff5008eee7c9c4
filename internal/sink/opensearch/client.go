package opensearch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// A client sends requests to the node that last answered.
type client struct {
	nodes     []node
	current   atomic.Int32
	timeout   time.Duration
	transport *http.Transport // used directly, so no redirect is ever followed
}

func newClient(c Config) (*client, error) {
	if problems := c.Validate(); len(problems) > 0 {
		return nil, problems
	}
	if len(c.URL) == 0 || c.Index == "" {
		return nil, errors.New("both URL and Index must be set")
	}
	settings, err := c.tls()
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	cl := &client{timeout: timeout, transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: min(timeout, 10*time.Second)}).DialContext,
		TLSClientConfig:       settings,
		TLSHandshakeTimeout:   timeout,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       50 * time.Second, // load balancers commonly allow 60
		ExpectContinueTimeout: time.Second,
	}}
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
	askFirst     bool // send the body only once the server wants it
	// stream, if set, reads the body of a 200 reply, which is then not returned.
	// It is called once at most, and keeps its own errors.
	stream func(body io.Reader)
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

var errLongReply = errors.New("the reply is too long")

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

// ask sends a request to one node, and repeats it once if the connection breaks.
// The connection may have been stale. Or the server closed it on seeing the length,
// and its 413 was lost in the reset; asking first lets that be heard.
func (c *client) ask(ctx context.Context, n node, r request) (string, error) {
	status, reply, err := c.exchange(ctx, n, r)
	if err != nil && !isTimeout(err) && !errors.Is(err, errLongReply) && ctx.Err() == nil {
		r.askFirst = true
		status, reply, err = c.exchange(ctx, n, r)
	}
	switch {
	case err == nil && status == http.StatusOK:
		return reply, nil
	case err == nil:
		return "", newStatusError(n, status, reply)
	case isTimeout(err):
		// The other connections have probably gone silent too.
		c.transport.CloseIdleConnections()
		return "", fmt.Errorf("%s %w in time; check the server, or raise Timeout from %s", n.address, errNoAnswer, c.timeout)
	}
	return "", explain(n, err)
}

func (c *client) exchange(ctx context.Context, n node, r request) (status int, reply string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })
	defer limit.Stop()
	req, err := http.NewRequestWithContext(ctx, r.method, n.address+r.path, nil)
	if err != nil {
		return 0, "", err
	}
	req.Header.Set("User-Agent", "tablefeed")
	req.Header.Set("Accept", "application/json")
	if n.authorization != "" {
		req.Header.Set("Authorization", string(n.authorization))
	}
	if len(r.body) > 0 {
		body := &loan{rest: r.body}
		defer body.recall()
		req.Body, req.ContentLength = io.NopCloser(body), int64(len(r.body))
		req.Header.Set("Content-Type", r.contentType)
		if r.askFirst {
			req.Header.Set("Expect", "100-continue")
		}
	}
	res, err := c.transport.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = res.Body.Close() }()
	if r.stream != nil && res.StatusCode == http.StatusOK {
		r.stream(timedReader{res.Body, limit, c.timeout})
		return res.StatusCode, "", nil
	}

	buffer := getBuffer()
	defer putBuffer(buffer)
	_, err = buffer.ReadFrom(io.LimitReader(res.Body, r.maxReply+1))
	switch {
	case res.StatusCode != http.StatusOK:
		// The status says enough, even if its explanation was cut short.
		err = nil
	case int64(buffer.Len()) > r.maxReply:
		return 0, "", errLongReply
	}
	return res.StatusCode, buffer.String(), err
}

// A timedReader limits each wait for the server, and not the time between reads.
type timedReader struct {
	body    io.Reader
	limit   *time.Timer
	timeout time.Duration
}

func (r timedReader) Read(p []byte) (int, error) {
	r.limit.Reset(r.timeout)
	defer r.limit.Stop()
	return r.body.Read(p)
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

var errNoAnswer = errors.New("did not answer")

// explain adds the remedy to an error that came with no reply.
func explain(n node, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w; set CAFile to the authority that signed the certificate, and use a host name that it lists", n.address, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%s does not speak TLS; try http:// in URL", n.address)
	}
	if errors.Is(err, errLongReply) {
		return fmt.Errorf("%s: %w", n.address, err)
	}
	return fmt.Errorf("%s %w: %w; check that the server is running, and the host, port and scheme in URL", n.address, errNoAnswer, err)
}

func indexPath(index string) string { return "/" + url.PathEscape(index) }

// A loan lends a buffer to net/http, which may go on reading a request's body
// after it has returned the reply or an error.
type loan struct {
	mu       sync.Mutex
	rest     []byte
	recalled bool
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.rest) == 0:
		return 0, io.EOF
	case l.recalled:
		return 0, io.ErrClosedPipe
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}

// recall ends all reading of the buffer.
func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recalled = true
}

// keptBuffer is the largest buffer that goes back to a pool.
const keptBuffer = 8 << 20

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer { return replyBuffers.Get().(*bytes.Buffer) }

func putBuffer(b *bytes.Buffer) {
	if b.Reset(); b.Cap() <= keptBuffer {
		replyBuffers.Put(b)
	}
}
