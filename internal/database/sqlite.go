package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"modernc.org/sqlite"
)

// SQLiteFile returns the Target for the SQLite database at path.
func SQLiteFile(path string) Target { return Target{Dialect: SQLite, database: resolve(path, "")} }

func sqliteTarget(path, dir string) (Target, error) {
	if path == "" || path == ":memory:" {
		return Target{}, errors.New("no SQLite file is named; write sqlite:path")
	}
	return SQLiteFile(resolve(path, dir)), nil
}

// keptPragma matches the pragmas that change only our own connection. An
// application's string often holds others, such as journal_mode.
var keptPragma = regexp.MustCompile(`(?i)^(foreign_keys|synchronous|cache_size|mmap_size|temp_store|secure_delete|recursive_triggers)\s*[(=]\s*[\w-]+\)?$`)

// parseSQLite reads sqlite:path, and the driver's file: URI.
func parseSQLite(s, dir string) (Target, error) {
	form := sqliteForm.FindStringSubmatch(s)
	path, query, _ := strings.Cut(s[len(form[0]):], "?")
	if strings.EqualFold(form[1], "file") {
		path = unescape(path)
	}
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		path = drive
	}
	given, err := url.ParseQuery(query)
	if err != nil {
		return Target{}, errors.New("malformed parameters after the ?; write name=value&name=value")
	}
	if given.Get("mode") == "memory" {
		path = ""
	}
	kept := url.Values{}
	for _, pragma := range given["_pragma"] {
		if keptPragma.MatchString(pragma) {
			kept.Add("_pragma", pragma)
		}
	}
	for _, name := range []string{"_foreign_keys", "_fk"} {
		if given.Has(name) {
			kept.Set(name, given.Get(name))
		}
	}
	if given.Get("mode") == "ro" {
		kept.Set("mode", "ro")
	}
	t, err := sqliteTarget(path, dir)
	t.dsn = kept.Encode()
	return t, err
}

// sqliteBusyLimit bounds a wait for the application's locks. Without WAL, a
// COMMIT that waits for a reader keeps new readers out.
const sqliteBusyLimit = 5 * time.Second

type sqliteConnector struct {
	driver.Connector
	path    string
	options Options
}

func newSQLiteConnector(t Target, o Options) (driver.Connector, error) {
	query, err := url.ParseQuery(t.dsn)
	if err != nil {
		return nil, err
	}
	wait := min(o.Timeout, sqliteBusyLimit)
	if o.Create {
		wait = o.Timeout
		query.Set("mode", "rwc")
		query.Set("_journal_mode", "WAL")
		query.Set("_synchronous", "FULL")
	} else if !query.Has("mode") {
		query.Set("mode", "rw")
	}
	query.Set("_busy_timeout", strconv.FormatInt(wait.Milliseconds(), 10))
	query.Set("_txlock", "immediate")
	query.Set("_dqs", "0") // or a misspelt "name" would be a string
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(t.database), "/"), RawQuery: query.Encode()}
	connector, err := sqlite.NewConnector(uri.String())
	return sqliteConnector{connector, t.database, o}, err
}

func (c sqliteConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if !c.options.Create {
		if _, err := os.Stat(c.path); errors.Is(err, fs.ErrNotExist) {
			return nil, faultError{Denied, errors.New("the file does not exist; check its path")}
		}
		return c.Connector.Connect(ctx)
	}
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return nil, faultError{Denied, err}
	}
	// SQLite would make it readable by all, and gives its journal the same mode.
	if file, err := os.OpenFile(c.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
		_ = file.Close()
	}
	// When two processes switch a new file to WAL, one is refused without a wait.
	return backoff.Retry(ctx, func() (driver.Conn, error) {
		conn, err := c.Connector.Connect(ctx)
		if err != nil && Classify(err) != Contention {
			err = backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(c.options.Timeout))
}
