package database

import (
	"bufio"
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
)

var (
	keywordEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	parameterName  = regexp.MustCompile(`^[\w.]+$`)
	// pqComplaint matches as much of lib/pq's errors as is free of the user's text.
	pqComplaint = regexp.MustCompile(`^pq: (wrong value for [^:]+|environment variable .*|weak sslmode .*|unsupported \w+|could not match .*)`)
)

func (s settings) postgres(dir string) (Target, error) {
	values := map[string]string{"host": s.host, "port": s.port, "dbname": s.database, "user": s.user, "password": s.password}
	for name := range s.parameters {
		if !parameterName.MatchString(name) {
			return Target{}, errors.New("malformed parameter name; write name=value&name=value")
		}
		value := s.parameters.Get(name)
		isFile := slices.Contains([]string{"sslrootcert", "sslcert", "sslkey", "passfile"}, name)
		if isFile && value != "" && value != "system" && !s.parameters.Has("sslinline") {
			value = resolve(value, dir)
		}
		values[name] = value
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != "" {
			pairs = append(pairs, name+"='"+keywordEscaper.Replace(values[name])+"'")
		}
	}
	return parsePostgres(strings.Join(pairs, " "))
}

// parsePostgres reads the keyword form: host=db user=feed.
func parsePostgres(dsn string) (Target, error) {
	cfg, err := postgresConfig(dsn)
	if err != nil {
		return Target{}, err
	}
	host := cfg.Host
	if cfg.Hostaddr.IsValid() {
		host = cfg.Hostaddr.String()
	}
	return Target{
		Dialect:  Postgres,
		address:  net.JoinHostPort(host, strconv.Itoa(int(cfg.Port))),
		database: cmp.Or(cfg.Database, cfg.User),
		user:     cfg.User,
		dsn:      dsn,
	}, nil
}

func postgresConfig(dsn string) (pq.Config, error) {
	cfg, err := pq.NewConfig(dsn)
	if err != nil {
		if m := pqComplaint.FindStringSubmatch(err.Error()); m != nil {
			return cfg, fmt.Errorf("PostgreSQL settings: %s", m[1])
		}
		return cfg, errors.New(`malformed PostgreSQL settings; write host=… user=… password='…', with \' and \\ inside the quotes, and name only a service that exists`)
	}
	cfg.SSLMode = cmp.Or(cfg.SSLMode, pq.SSLModePrefer)
	if cfg.SSLNegotiation == pq.SSLNegotiationDirect && cfg.SSLMode == pq.SSLModePrefer {
		cfg.SSLMode = pq.SSLModeRequire
	}
	cfg.ApplicationName = cmp.Or(cfg.ApplicationName, "tablefeed")
	// A statement and its values travel together, so a pooler cannot part them.
	// A []byte then goes in binary form, which suits only bytea.
	cfg.BinaryParameters = true
	return cfg, nil
}

type postgresConnector struct {
	config  pq.Config
	timeout time.Duration
}

func newPostgresConnector(t Target, o Options) (driver.Connector, error) {
	cfg, err := postgresConfig(t.dsn)
	return postgresConnector{cfg, o.Timeout}, err
}

func (postgresConnector) Driver() driver.Driver { return pq.Driver{} }

func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	connector, err := pq.NewConnectorConfig(c.config)
	if err != nil {
		return nil, err
	}
	dialer := &postgresDialer{timeout: c.timeout, signIn: ctx, stop: func() {}}
	connector.Dialer(dialer)
	conn, err := connector.Connect(ctx)
	dialer.stop()
	dialer.signedIn.Store(true)
	if err != nil {
		return nil, preferCancel(ctx, err)
	}
	input, err := widenInput(conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &postgresConn{conn.(pqConn), dialer.socket, input}, nil
}

// A postgresDialer serves one connection, and remembers its socket.
type postgresDialer struct {
	timeout  time.Duration
	signIn   context.Context
	signedIn atomic.Bool // later sockets only carry requests to cancel
	socket   *socket
	stop     func()
}

func (d *postgresDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	// lib/pq leaves its first socket open when it falls back from TLS.
	if !d.signedIn.Load() && d.socket != nil {
		d.stop()
		_ = d.socket.Close()
	}
	s, err := dialSocket(ctx, network, address, d.timeout)
	if err != nil {
		return nil, err
	}
	if !d.signedIn.Load() {
		d.socket, d.stop = s, s.closeOn(d.signIn)
	}
	return s, nil
}

func (d *postgresDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (d *postgresDialer) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return d.Dial(network, address)
}

type pqConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// A postgresConn closes its socket when a call is cancelled. On its own, lib/pq
// asks the server to stop and then waits for an answer that may never come.
type postgresConn struct {
	pqConn
	socket *socket
	input  *bufio.Reader
}

func (c *postgresConn) IsValid() bool { return !c.socket.broken.Load() && c.pqConn.IsValid() }

func (c *postgresConn) Ping(ctx context.Context) error {
	_, err := c.ExecContext(ctx, ";", nil)
	return err
}

func (c *postgresConn) BeginTx(ctx context.Context, o driver.TxOptions) (driver.Tx, error) {
	defer c.socket.closeOn(ctx)()
	tx, err := c.pqConn.BeginTx(ctx, o)
	return tx, preferCancel(ctx, err)
}

func (c *postgresConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	defer c.socket.closeOn(ctx)()
	stmt, err := c.pqConn.PrepareContext(ctx, query)
	return stmt, preferCancel(ctx, err)
}

func (c *postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	defer c.socket.closeOn(ctx)()
	result, err := c.pqConn.ExecContext(ctx, query, args)
	return result, preferCancel(ctx, err)
}

func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stop := c.socket.closeOn(ctx)
	rows, err := c.pqConn.QueryContext(ctx, query, args)
	if err != nil {
		stop()
		return nil, preferCancel(ctx, err)
	}
	result := &postgresRows{rows.(driver.RowsColumnTypeDatabaseTypeName), stop}
	if into, ok := ctx.Value(wireRowKey{}).(*[]byte); ok {
		wire, err := newWireRows(result.RowsColumnTypeDatabaseTypeName, c.input, into)
		if err != nil {
			return nil, errors.Join(err, result.Close())
		}
		result.RowsColumnTypeDatabaseTypeName = wire
	}
	return result, nil
}

type postgresRows struct {
	driver.RowsColumnTypeDatabaseTypeName
	stop func()
}

func (r *postgresRows) Close() error {
	defer r.stop()
	return r.RowsColumnTypeDatabaseTypeName.Close()
}
