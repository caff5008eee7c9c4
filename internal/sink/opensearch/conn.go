package opensearch

import (
	"context"
	"io"
	"net"
	"time"
)

// A bulkConn sends a body in large writes. net/http would make a system call, and
// wake the server, for every 32 KiB.
type bulkConn struct {
	net.Conn
	buffer []byte
}

func dialer(timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &bulkConn{Conn: conn}, nil
	}
}

func (c *bulkConn) ReadFrom(body io.Reader) (int64, error) {
	if c.buffer == nil {
		c.buffer = make([]byte, 256<<10)
	}
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, c.buffer)
}
