package database

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked is TryLock's error when the lock is taken.
var ErrLocked = errors.New("another process holds the lock")

// lockPatience is how long the server keeps the lock of a silent holder. It
// exceeds heartbeat plus answerLimit, so that the holder finds out first.
const lockPatience = 10 * time.Second

// A Lock is some names that one holder at a time has in a database. It ends with
// the process that holds it.
type Lock struct {
	check   func(context.Context) error
	release func()
	lost    <-chan struct{} // nil if only Check can tell
}

// TryLock takes all of the names or none, without waiting, on one connection.
// The lock lasts until Release, however ctx ends.
func (db *DB) TryLock(ctx context.Context, names ...string) (*Lock, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	forEach := func(separator string, term func(name string) string) string {
		terms := make([]string, len(names))
		for i, name := range names {
			terms[i] = term(name)
		}
		return strings.Join(terms, separator)
	}
	switch db.Dialect {
	case Postgres:
		// A lock of the transaction, not of the session, holds behind a pooler.
		// Between statements, READ COMMITTED does not hold back vacuum.
		return db.serverLock(ctx,
			postgresScript("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; "+postgresNoDeadline, lockPatience),
			"SELECT "+forEach(" AND ", func(name string) string {
				return fmt.Sprintf("pg_try_advisory_xact_lock(%d)", int64(binary.BigEndian.Uint64(lockID(name))>>1))
			}),
			"SELECT true")
	case MySQL:
		// MySQL's locks belong to the whole server, and their names are short.
		var schema sql.NullString
		if err := one(ctx, db, Statement{SQL: "SELECT DATABASE()"}, &schema); err != nil {
			return nil, err
		}
		call := func(format string) func(string) string {
			return func(name string) string {
				return fmt.Sprintf(format, fmt.Sprintf("'tablefeed-%x'", lockID(schema.String+"\x00"+name)))
			}
		}
		return db.serverLock(ctx,
			script{
				begin:    []string{fmt.Sprintf("SET wait_timeout = %d", int(lockPatience.Seconds()))},
				rollback: "DO " + forEach(", ", call("RELEASE_LOCK(%s)")),
				restore:  "SET wait_timeout = DEFAULT",
			},
			"SELECT "+forEach(" AND ", call("GET_LOCK(%s, 0)")),
			"SELECT "+call("IS_USED_LOCK(%s) <=> CONNECTION_ID()")(names[0]))
	}
	return db.fileLocks(names)
}

// Check proves, by a round trip, that the lock is still held. Once it has failed
// for any reason but the end of ctx, the lock is lost for good. It is safe for
// concurrent use.
func (l *Lock) Check(ctx context.Context) error {
	err := l.check(ctx)
	if err == nil || ctx.Err() != nil {
		return preferCancel(ctx, err)
	}
	return faultError{Outage, fmt.Errorf("the lock is lost: %w", err)}
}

// Lost reports, without a round trip, whether a heartbeat has found the lock gone.
func (l *Lock) Lost() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

// Release gives the lock up. Further calls do nothing.
func (l *Lock) Release() { l.release() }

func lockID(name string) []byte {
	sum := sha256.Sum256([]byte("tablefeed\x00" + name))
	return sum[:16]
}

// serverLock takes a lock and watches it, with two queries that answer true or false.
func (db *DB) serverLock(ctx context.Context, s script, take, held string) (*Lock, error) {
	ask := func(tx *Tx, query string, otherwise error) error {
		var yes bool
		if err := one(tx.ctx, tx, Statement{SQL: query}, &yes); err != nil || yes {
			return err
		}
		return otherwise
	}
	k, err := db.keep(ctx, s,
		func(tx *Tx) error { return ask(tx, take, ErrLocked) },
		func(tx *Tx) error {
			defer time.AfterFunc(answerLimit, func() { tx.abort(fmt.Errorf("no answer for %s", answerLimit)) }).Stop()
			return tx.note(ask(tx, held, errors.New("the server has released it")))
		})
	if err != nil {
		return nil, err
	}
	return &Lock{k.check, k.close, k.done}, nil
}

func (db *DB) fileLocks(names []string) (*Lock, error) {
	first, err := db.fileLock(names[0])
	if err != nil || len(names) == 1 {
		return first, err
	}
	rest, err := db.fileLocks(names[1:])
	if err != nil {
		first.release()
		return nil, err
	}
	return &Lock{
		check:   func(ctx context.Context) error { return cmp.Or(first.check(ctx), rest.check(ctx)) },
		release: func() { rest.release(); first.release() },
	}, nil
}

// fileLock locks a file beside a SQLite database. The file stays: removing it
// would let two processes lock two files of one name.
func (db *DB) fileLock(name string) (*Lock, error) {
	path, err := filepath.EvalSymlinks(db.Target.database)
	if err != nil {
		return nil, faultError{Denied, fmt.Errorf("find %s: %w; check its path", db.Target, err)}
	}
	file := flock.New(fmt.Sprintf("%s-tablefeed-%x.lock", path, lockID(name)[:8]), flock.SetPermissions(0o644))
	switch taken, err := file.TryLock(); {
	case errors.Is(err, fs.ErrPermission):
		return nil, faultError{Denied, fmt.Errorf("%w; the database's folder must be writable", err)}
	case err != nil:
		return nil, err
	case !taken:
		return nil, ErrLocked
	}
	release := func() { _ = file.Unlock() }
	locked, err := file.Stat()
	if err != nil {
		release()
		return nil, err
	}
	check := func(context.Context) error {
		if !file.Locked() {
			return errors.New("it was released")
		}
		if current, err := os.Stat(file.Path()); err != nil || !os.SameFile(locked, current) {
			release()
			return fmt.Errorf("%s was removed", file.Path())
		}
		return nil
	}
	return &Lock{check: check, release: release}, nil
}
