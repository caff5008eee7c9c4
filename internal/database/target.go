package database

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

// A Target says where a database is and how to sign in. It is comparable.
type Target struct {
	Dialect *Dialect

	address  string // host:port, or a socket; empty for SQLite
	database string // for SQLite, the absolute path
	user     string
	password string // MySQL only: PostgreSQL's is part of dsn
	dsn      string // the driver's own form; for SQLite, only the parameters
	verify   mysqlVerification
	decoded  bool // the password held %XX, which may not have been meant as an escape
}

// String describes t without its password.
func (t Target) String() string {
	switch {
	case t.Dialect == nil:
		return ""
	case t.Dialect == SQLite:
		return "sqlite:" + t.database
	case t.user == "":
		return t.Dialect.scheme + "://" + t.address + "/" + t.database
	}
	return t.Dialect.scheme + "://" + t.user + "@" + t.address + "/" + t.database
}

// GoString keeps the password out of %#v.
func (t Target) GoString() string { return t.String() }

// Identity names the server and the database, whoever signs in and whichever
// form the connection string has.
func (t Target) Identity() string {
	if t.Dialect == SQLite {
		if path, err := filepath.EvalSymlinks(t.database); err == nil {
			t.database = path
		}
	} else if host, port, err := net.SplitHostPort(t.address); err == nil {
		if host = strings.ToLower(host); host == "localhost" {
			host = "127.0.0.1"
		}
		t.address = net.JoinHostPort(host, port)
	}
	t.user = ""
	return t.String()
}

var (
	sqliteForm  = regexp.MustCompile(`(?i)^(sqlite3?|file):(//)?`)
	urlForm     = regexp.MustCompile(`(?i)^([a-z][a-z0-9]*)(\+\w+)?://`)
	odbcForm    = regexp.MustCompile(`(?i)^(\w[\w -]*=(?s:.*);\s*)?(driver|dsn|filedsn|provider|server|data source)\s*=|^\w+=[^\s';]*;\w+=`)
	keywordForm = regexp.MustCompile(`^[a-z_]+\s*=`)
	mysqlForm   = regexp.MustCompile(`(^|@)(tcp[46]?|unix)(\(.*\))?/|@/`)
)

// Parse reads a connection string in any of its forms. Relative paths in it
// start at dir. An error never quotes the string, since any part of a malformed
// one may be a piece of the password.
func Parse(connectionString, dir string) (Target, error) {
	s := strings.TrimPrefix(strings.TrimSpace(connectionString), "jdbc:")
	switch {
	case strings.ContainsRune(s, 0):
		return Target{}, errors.New("the connection string holds a NUL character; remove it")
	case sqliteForm.MatchString(s):
		return parseSQLite(s, dir)
	case urlForm.MatchString(s):
		return parseURL(s, dir)
	case odbcForm.MatchString(s):
		return parseODBC(s, dir)
	case keywordForm.MatchString(s):
		return parsePostgres(s)
	case mysqlForm.MatchString(s):
		return parseMySQL(s)
	}
	return Target{}, errors.New("not a connection string; write postgres://user:password@host/database, " +
		"mysql://user:password@host/database, sqlite:path or Driver={…};Server=…")
}

// settings is what a URL and an ODBC string have in common.
type settings struct {
	host, port, database, user, password string
	parameters                           url.Values
}

var (
	hostList = regexp.MustCompile(`^(\[[\w:.%]+\]|[\pL\pN_.%-]*)(?::(\d{1,5}))?$`)
	// urlWithQuery matches what would be a whole URL if the last @ were part of a parameter.
	urlWithQuery = regexp.MustCompile(`(^|@)(\[[\w:.%]+\]|[\w.%-]*)(:\d+)?(/[^/?@]*)?\?[\w-]+=`)
)

// parseURL is more lenient than url.Parse, because passwords arrive unescaped
// from the environment: the sign-in is everything before the last @.
func parseURL(s, dir string) (Target, error) {
	form := urlForm.FindStringSubmatch(s)
	build := settings.postgres
	switch strings.ToLower(form[1]) {
	case "postgres", "postgresql":
	case "mysql", "mariadb":
		build = settings.mysql
	default:
		return Target{}, errors.New("unknown kind of database; start with postgres://, mysql://, mariadb:// or sqlite:path")
	}

	var set settings
	var decoded bool
	rest := s[len(form[0]):]
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if urlWithQuery.MatchString(rest[:at]) {
			return Target{}, errors.New("cannot tell where the password ends; write @ in a parameter as %40, and ? in a password as %3F")
		}
		user, password, _ := strings.Cut(rest[:at], ":")
		set.user, set.password, rest = unescape(user), unescape(password), rest[at+1:]
		decoded = set.password != password
	}
	rest, query, _ := strings.Cut(rest, "?")
	hosts, name, _ := strings.Cut(rest, "/")
	set.database = unescape(name)

	var err error
	if set.host, set.port, err = splitHosts(hosts); err != nil {
		return Target{}, err
	}
	if set.parameters, err = url.ParseQuery(query); err != nil {
		return Target{}, errors.New("malformed parameters after the ?; write name=value&name=value, with % as %25 and ; as %3B")
	}
	t, err := build(set, dir)
	t.decoded = decoded
	return t, err
}

// splitHosts turns "a:1,b:2" into "a,b" and "1,2".
func splitHosts(list string) (host, port string, err error) {
	var hosts, ports []string
	for item := range strings.SplitSeq(list, ",") {
		m := hostList.FindStringSubmatch(item)
		if m == nil {
			return "", "", errors.New("malformed host or port; write user:password@host:port/database")
		}
		hosts, ports = append(hosts, unescape(strings.Trim(m[1], "[]"))), append(ports, m[2])
	}
	if port = strings.Join(ports, ","); strings.Trim(port, ",") == "" {
		port = ""
	}
	return strings.Join(hosts, ","), port, nil
}

// unescape decodes %XX, unless a stray % shows that s was never escaped.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// resolve returns path as an absolute one.
func resolve(path, dir string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// signInError adds the target, and any doubt about its password, to an error
// from opening a connection.
func (t Target) signInError(err error) error {
	err = fmt.Errorf("connect to %s: %w", t, err)
	if !refusedSignIn(err) {
		return err
	}
	if t.decoded {
		err = fmt.Errorf("%w (%%XX in the password was read as an escape; if it is none, write %% as %%25)", err)
	}
	return faultError{Denied, err}
}
