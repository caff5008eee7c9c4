package sink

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
	"sync"
	"time"

	"github.com/tablefeed/tablefeed/internal/config"
)

var (
	// ErrNoAnswer means that a server could not be reached, or fell silent.
	ErrNoAnswer = errors.New("did not answer")
	// ErrLongReply means that a reply is longer than was allowed for.
	ErrLongReply = errors.New("the reply is too long")
)

// An HTTPClient sends requests, and never follows a redirect. Its errors name
// the settings URL, CAFile and Timeout, and of an address only scheme and host.
type HTTPClient struct {
	timeout   time.Duration
	transport *http.Transport
}

// NewHTTPClient trusts the system's authorities if caFile is empty. The timeout
// covers one request with its reply, and is 30 seconds if zero.
func NewHTTPClient(caFile config.Path, timeout time.Duration) (*HTTPClient, error) {
	settings, err := Trust(caFile)
	if err != nil {
		return nil, err
	}
	timeout = cmp.Or(timeout, 30*time.Second)
	return &HTTPClient{timeout: timeout, transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: min(timeout, 10*time.Second)}).DialContext,
		TLSClientConfig:       settings,
		TLSHandshakeTimeout:   timeout,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       50 * time.Second, // load balancers commonly allow 60
		ExpectContinueTimeout: time.Second,
	}}, nil
}

// Timeout returns the limit for one request.
func (c *HTTPClient) Timeout() time.Duration { return c.timeout }

// Close drops the idle connections. The client can still be used.
func (c *HTTPClient) Close() { c.transport.CloseIdleConnections() }

// A Request is what an HTTPClient sends.
type Request struct {
	Method, URL string
	// Header is only read, so requests may share it.
	Header http.Header
	// Body is free for reuse as soon as Do returns.
	Body []byte
	// MaxReply limits the reply's body, in bytes. Zero means 1 MiB.
	MaxReply int64
	// Repeatable lets the request be sent a second time if its connection breaks.
	Repeatable bool
	// StatusOnly accepts a reply whose body is too long or cut short, whatever its status.
	StatusOnly bool
	// Stream, if set, reads the body of a 200 reply, which is then not returned.
	// It is called once at most, and keeps its own errors.
	Stream func(body io.Reader)
}

// A Reply is a server's answer, of any status.
type Reply struct {
	Status int
	Header http.Header
	// Body is whole if OK. Otherwise the status says enough, and it may be cut short.
	Body string
}

// OK reports whether the status is 2xx.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Do returns an error only if no reply came. That is ctx.Err(), or else names the remedy.
func (c *HTTPClient) Do(ctx context.Context, r Request) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, nil)
	if err != nil {
		// That error would quote the address.
		return Reply{}, errors.New("the request's address or method is malformed; check URL")
	}
	req.Header.Set("User-Agent", "tablefeed")
	for name, values := range r.Header {
		req.Header[name] = values
	}
	reply, err := c.exchange(req, r)
	if err != nil && r.Repeatable && !IsTimeout(err) && !errors.Is(err, ErrLongReply) && ctx.Err() == nil {
		// The connection may have been stale. Or the server closed it on seeing the
		// length, and its 413 was lost in the reset; asking first lets that be heard.
		if req = req.Clone(ctx); len(r.Body) > 0 {
			req.Header.Set("Expect", "100-continue")
		}
		reply, err = c.exchange(req, r)
	}
	if err != nil {
		return Reply{}, cmp.Or(ctx.Err(), c.explain(req.URL.Scheme+"://"+req.URL.Host, err))
	}
	return reply, nil
}

func (c *HTTPClient) exchange(req *http.Request, r Request) (Reply, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	defer cancel(nil)
	limit := time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })
	defer limit.Stop()
	req = req.WithContext(ctx)
	if len(r.Body) > 0 {
		body := &loan{rest: r.Body}
		defer body.recall()
		req.Body, req.ContentLength = io.NopCloser(body), int64(len(r.Body))
	}
	res, err := c.transport.RoundTrip(req)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = res.Body.Close() }()
	reply := Reply{Status: res.StatusCode, Header: res.Header}
	if r.Stream != nil && reply.Status == http.StatusOK {
		r.Stream(timedReader{res.Body, limit, c.timeout})
		return reply, nil
	}

	buffer := replyBuffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= KeptBuffer {
			replyBuffers.Put(buffer)
		}
	}()
	maxReply := cmp.Or(r.MaxReply, 1<<20)
	_, err = buffer.ReadFrom(io.LimitReader(res.Body, maxReply+1))
	switch {
	case r.StatusOnly, !reply.OK():
		err = nil
	case int64(buffer.Len()) > maxReply:
		return Reply{}, ErrLongReply
	}
	reply.Body = buffer.String()
	return reply, err
}

// KeptBuffer is the size of the largest buffer that is worth keeping for reuse.
const KeptBuffer = 8 << 20

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// IsTimeout reports whether the error of a Request's Stream means that the server fell silent.
func IsTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// explain adds the remedy to an error that came with no reply.
func (c *HTTPClient) explain(server string, err error) error {
	if IsTimeout(err) {
		// The other connections have probably gone silent too.
		c.Close()
		return fmt.Errorf("%s %w in time; check the server, or raise Timeout from %s", server, ErrNoAnswer, c.timeout)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w; set CAFile to the authority that signed the certificate, and use a host name that it lists", server, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%s does not speak TLS; try http:// in URL", server)
	}
	if errors.Is(err, ErrLongReply) {
		return fmt.Errorf("%s: %w", server, err)
	}
	return fmt.Errorf("%s %w: %w; check that the server is running, and the host, port and scheme in URL", server, ErrNoAnswer, err)
}
