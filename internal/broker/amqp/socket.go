package amqp

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A socket is the TCP connection under a link.
type socket struct {
	net.Conn
	silence time.Duration // after which a read fails
	admit   func()        // if set, is called before each read and may delay it
	closed  atomic.Bool

	mu     sync.Mutex
	out    *bufio.Writer
	corked bool
}

// SetReadDeadline ignores the library, which renews the deadline only between the
// heartbeats that it sends, and so not while a blocked broker holds up a write.
func (*socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) Read(p []byte) (int, error) {
	if s.admit != nil {
		s.admit()
	}
	if err := s.Conn.SetReadDeadline(time.Now().Add(s.silence)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Read(p)
	if err != nil {
		s.Close() // The library would wait for a write that is stuck.
	}
	return n, err
}

func (s *socket) Close() error {
	s.closed.Store(true)
	return s.Conn.Close()
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(p)
	if err == nil && !s.corked {
		err = s.out.Flush()
	}
	return n, err
}

// cork gathers writes until it is lifted. The library alone makes a system call for each message.
func (s *socket) cork(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corked = on; !on && s.out.Flush() != nil {
		s.Close() // which tells the library
	}
}
