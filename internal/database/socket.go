package database

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const socketBuffer = 64 << 10

// A socket is a connection that gives up after a time of silence. It also reads
// ahead: both drivers ask for 4 KiB at a time, a system call every few rows.
type socket struct {
	net.Conn
	timeout time.Duration
	reader  *bufio.Reader
	broken  atomic.Bool
}

func dialSocket(ctx context.Context, network, address string, timeout time.Duration) (*socket, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, timeout: timeout, reader: bufio.NewReaderSize(conn, socketBuffer)}, nil
}

func (s *socket) Read(p []byte) (int, error) {
	if s.reader.Buffered() == 0 {
		if err := s.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
			return 0, s.note(err)
		}
	}
	n, err := s.reader.Read(p)
	return n, s.note(err)
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(s.timeout)); err != nil {
		return 0, s.note(err)
	}
	n, err := s.Conn.Write(p)
	return n, s.note(err)
}

func (s *socket) note(err error) error {
	if err != nil {
		s.broken.Store(true)
	}
	return err
}

// SyscallConn lets the MySQL driver notice that an idle connection was closed.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	if conn, ok := s.Conn.(syscall.Conn); ok {
		return conn.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

// closeOn closes s if ctx ends before stop is called.
func (s *socket) closeOn(ctx context.Context) (stop func()) {
	cancel := context.AfterFunc(ctx, func() { _ = s.Close() })
	return func() {
		if !cancel() {
			s.broken.Store(true)
		}
	}
}
