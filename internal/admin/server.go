// Package admin serves the page, its API, /metrics and /healthz for a running connector.
package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/tablefeed/tablefeed/connector"
	"github.com/tablefeed/tablefeed/internal/config"
)

// transferTime is how long a client may take to send a request, and to read the answer.
const transferTime = 30 * time.Second

// A Server holds the address of Listen.
type Server struct {
	settings config.Connector
	version  string
	log      *slog.Logger
	listener net.Listener
	http     *http.Server
}

// Listen takes the address and reads the certificate, so that neither can go wrong
// once tasks run. Requests wait until Serve, and those under way end with ctx.
func Listen(ctx context.Context, settings config.Connector, version string, log *slog.Logger) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return nil, usagef("[Connector] Listen: %w; choose another address, or stop what has this one", err)
	}
	if settings.TLSCertificate != "" {
		pair := &keyPair{certificateFile: string(settings.TLSCertificate), keyFile: string(settings.TLSKey), log: log}
		if err := pair.refresh(); err != nil {
			_ = listener.Close()
			return nil, usagef("[Connector] TLSCertificate and TLSKey: %w; they must be a matching pair of PEM files", err)
		}
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: pair.get})
	}
	return &Server{settings, version, log, listener, &http.Server{
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTime, WriteTimeout: transferTime, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}, nil
}

// Serve answers for the service in the background, until Close. It makes the token if there is none.
func (s *Server) Serve(service *connector.Service) error {
	token, err := ensureToken(s.settings, s.log)
	if err != nil {
		return err
	}
	a := &api{service: service, token: token, version: s.version, unhealthyAfter: s.settings.UnhealthyAfter, log: s.log}
	s.http.Handler = a.handler()
	go func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("no longer listening", "error", err)
		}
	}()
	s.log.Info("listening; tablefeed token --link signs in to the page", "url", s.URL(), "token_file", tokenFile(s.settings))
	if address := s.listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() && s.settings.TLSCertificate == "" {
		s.log.Warn("the token and rows cross the network unencrypted; set TLSCertificate and TLSKey, or put a proxy with TLS in front")
	}
	return nil
}

// URL is the address of the page.
func (s *Server) URL() string { return pageURL(s.settings, s.listener.Addr().String()) }

// Close gives the requests under way a moment to end.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.http.Shutdown(ctx)
	_ = s.http.Close()
	_ = s.listener.Close() // in case Serve was not called
}

// Link signs in to the page. Browsers send a fragment to no server.
func Link(settings config.Connector, token string) string {
	return pageURL(settings, settings.Listen) + "#token=" + url.QueryEscape(token)
}

func pageURL(settings config.Connector, address string) string {
	page := url.URL{Scheme: "http", Host: address, Path: "/"}
	if settings.TLSCertificate != "" {
		page.Scheme = "https"
	}
	if host, port, _ := net.SplitHostPort(address); host == "" || net.ParseIP(host).IsUnspecified() {
		page.Host = net.JoinHostPort("localhost", port)
	}
	return page.String()
}

func usagef(format string, args ...any) error {
	return &connector.UsageError{Err: fmt.Errorf(format, args...)}
}
