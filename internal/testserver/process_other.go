//go:build !unix

package testserver

import (
	"fmt"
	"runtime"
	"syscall"
)

// A process never exists here: tests can only use servers that already run.
type process struct {
	done chan struct{}
	err  error
}

func (s *Server) spawn([]string, syscall.Signal) (*process, error) {
	return nil, fmt.Errorf("%w in a form that tests can start on %s; set %s", ErrNotInstalled, runtime.GOOS, Variable(s.Name))
}

func (*process) stop()  {}
func (*process) crash() {}

func handOver(string) error { return nil }
