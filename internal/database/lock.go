package database

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	session *lockSession // nil on SQLite
}

// TryLock takes all of the names or none, without waiting. The lock lasts until
// Release, however ctx ends. All locks of a DB share one connection, and are lost with it.
func (db *DB) TryLock(ctx context.Context, names ...string) (*Lock, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if db.Dialect == SQLite {
		return db.fileLocks(names)
	}
	return db.serverLock(ctx, names)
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
func (l *Lock) Lost() bool { return l.session != nil && l.session.keeper.ended() }

// HeldElsewhere reports for each name whether a connection other than the lock's
// own has it now. SQLite cannot tell.
func (l *Lock) HeldElsewhere(ctx context.Context, names []string) ([]bool, error) {
	if l.session == nil {
		return nil, errors.ErrUnsupported
	}
	return l.session.heldElsewhere(ctx, names)
}

// Release gives the lock up. Further calls do nothing.
func (l *Lock) Release() { l.release() }

func lockID(name string) []byte {
	sum := sha256.Sum256([]byte("tablefeed\x00" + name))
	return sum[:16]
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
