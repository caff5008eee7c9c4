package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

const (
	loopback      = "127.0.0.1"
	administrator = "tablefeed"
	// startTimeout is generous because servers start while the compiler has every core.
	startTimeout = 5 * time.Minute
)

// Options adjust a server.
type Options struct {
	// Durable keeps the server's default settings for flushing to disk. Without it,
	// committed data survives the death of the server but not that of the machine.
	Durable bool
}

// A Server is a running server with a scratch folder of its own.
type Server struct {
	Name string
	URL  string // with the name and password of an administrator

	dir      string
	port     int
	password string
	options  Options
	recipe   recipe
	process  *process

	otherPorts [3]int // free, for a server that needs several
}

// A recipe says how to run one kind of server in its scratch folder.
type recipe struct {
	url     string
	files   map[string]string // written first, by path within the folder
	setup   []string          // a command that is run once, if any
	command []string
	env     []string
	quit    syscall.Signal // ends the server at once, and leaves nothing outside the folder
	ready   func(ctx context.Context, url string) error
}

var recipes = map[string]func(*Server) (recipe, error){
	"postgres":    postgresRecipe,
	"mariadb":     mariadbRecipe,
	"mysql":       mysqlRecipe,
	"opensearch":  opensearchRecipe,
	"meilisearch": meilisearchRecipe,
	"rabbitmq":    rabbitmqRecipe,
	"activemq":    activemqRecipe,
}

// Start starts one of the Shared kinds of server and waits until it answers.
// The error is ErrNotInstalled if its programs cannot be found.
func Start(ctx context.Context, server string, o Options) (*Server, error) {
	plan, ok := recipes[server]
	if !ok {
		return nil, fmt.Errorf("unknown server %q; choose from %q", server, Shared)
	}
	return start(ctx, server, o, plan)
}

func start(ctx context.Context, name string, o Options, plan func(*Server) (recipe, error)) (*Server, error) {
	s := &Server{Name: name, password: rand.Text(), options: o}
	var err error
	if s.port, err = freePort(ctx); err != nil {
		return nil, err
	}
	for i := range s.otherPorts {
		if s.otherPorts[i], err = freePort(ctx); err != nil {
			return nil, err
		}
	}
	if s.dir, err = os.MkdirTemp("", "tablefeed-"+name+"-"); err != nil {
		return nil, err
	}
	if s.recipe, err = plan(s); err == nil {
		s.URL = s.recipe.url
		err = s.prepare(ctx)
	}
	if err == nil {
		err = s.launch(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop ends the server and deletes its data.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.stop()
		s.process = nil
	}
	_ = os.RemoveAll(s.dir) // What is left is in the system's folder for temporary files.
}

// Crash kills the server as kill -9 does, and keeps its data.
func (s *Server) Crash() {
	if s.process != nil {
		s.process.crash()
		s.process = nil
	}
}

// Start starts a crashed server again at the same address, and waits until it answers.
func (s *Server) Start(ctx context.Context) error {
	if s.process != nil {
		return errors.New("only a crashed server can start")
	}
	return s.launch(ctx)
}

// PrivateServer starts a server that the test may Crash, and stops it when the test ends.
func PrivateServer(t testing.TB, server string) *Server {
	t.Helper()
	s, err := Start(t.Context(), server, Options{})
	require(t, err)
	t.Cleanup(s.Stop)
	return s
}

// environment leaves out the caller's PGPORT, JAVA_HOME and the like, which are meant for other servers.
func (s *Server) environment() []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir}, s.recipe.env...)
}

func (s *Server) prepare(ctx context.Context) error {
	for name, text := range s.recipe.files {
		if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if err := handOver(s.dir); err != nil || s.recipe.setup == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	p, err := s.spawn(s.recipe.setup, syscall.SIGKILL)
	if err != nil {
		return s.failure(err)
	}
	defer p.stop()
	select {
	case <-p.done:
		return s.failure(p.err)
	case <-ctx.Done():
		return s.failure(ctx.Err())
	}
}

func (s *Server) launch(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if s.process, err = s.spawn(s.recipe.command, s.recipe.quit); err != nil {
		return s.failure(err)
	}
	for {
		if err = s.recipe.ready(ctx, s.URL); err == nil {
			return nil
		}
		select {
		case <-s.process.done:
			return s.failure(errors.Join(errors.New("it exited"), s.process.err))
		case <-ctx.Done():
			return s.failure(errors.Join(ctx.Err(), err))
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// failure adds the end of the server's log to err, unless err is nil.
func (s *Server) failure(err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(s.logPath())
	return fmt.Errorf("start %s: %w\n%s", s.Name, err, log[max(0, len(log)-4000):])
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }
func (s *Server) logPath() string         { return s.path("server.log") }
func (s *Server) address() string         { return net.JoinHostPort(loopback, strconv.Itoa(s.port)) }

func (s *Server) databaseURL(scheme, database, query string) string {
	u := url.URL{
		Scheme: scheme, User: url.UserPassword(administrator, s.password),
		Host: s.address(), Path: "/" + database, RawQuery: query,
	}
	return u.String()
}

// freePort picks below the range that systems use for outgoing connections, so that
// none of those takes the port before the server binds it, or while it has crashed.
func freePort(ctx context.Context) (port int, err error) {
	for range 100 {
		port = 12000 + mathrand.IntN(20000)
		var l net.Listener
		if l, err = listen(ctx, port); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func listen(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
}
