package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// The values of Probe.
const (
	probeEmpty   = "empty"
	probeOptions = "options"
	probeConnect = "connect"
)

func (c Config) probe() string {
	switch {
	case c.Probe != "":
		return strings.ToLower(c.Probe)
	case c.isSingle(), c.isText():
		// Such a receiver may take any body for a document.
		return probeOptions
	}
	return probeEmpty
}

// Check tries the address and the credentials with a request that holds no event.
func Check(ctx context.Context, c Config) error { return CheckAs(ctx, c, document.User{}) }

// CheckAs is Check for a service, in the name of one of its users.
func CheckAs(ctx context.Context, c Config, user document.User) error {
	s, err := Open(c)
	if err != nil {
		return err
	}
	defer s.receiver.client.Close()
	if s.probe == probeEmpty {
		err := s.sendEmpty(ctx, caller{user: user})
		if answer, ok := errors.AsType[*statusError](err); ok && answer.ofContent() {
			return fmt.Errorf("%w; that was to an empty batch: check URL and the credentials, or set Probe=options if it takes none", err)
		}
		return err
	}
	err = s.receiver.send(ctx, http.MethodOptions, caller{user: user}, &message{header: http.Header{}})
	answer, answered := errors.AsType[*statusError](err)
	switch {
	case !answered:
		return err
	case s.probe == probeConnect, answer.ofContent(), answer.status == http.StatusMethodNotAllowed,
		answer.status == http.StatusUnsupportedMediaType, answer.status == http.StatusNotImplemented:
		// These object only to the probe itself.
		return nil
	}
	return fmt.Errorf("%w; if it answers so to every OPTIONS request, set Probe=connect", err)
}

func (s *Sink) sendEmpty(ctx context.Context, c caller) error {
	m := &message{header: http.Header{}}
	if err := batchJSON(m, nil); err != nil {
		return err
	}
	return s.receiver.send(ctx, s.method, c, m)
}
