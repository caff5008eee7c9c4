package database

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A lockSession is the connection that holds a DB's locks, for as long as it has any.
//
// On PostgreSQL they are locks of the session, since only those can be released
// singly. An open transaction keeps a pooler from lending that session out. It is
// rolled back only once each lock is known to be released; on any doubt the
// connection is closed, and the pooler then closes its own.
type lockSession struct {
	keeper *keeper
	sql    lockSQL
	held   map[string]bool // the server would grant these to us again; only the keeper uses it
	users  int             // guarded by lockSessions.mu
}

// lockSessions hands out the current session.
type lockSessions struct {
	opening chan struct{} // a mutex whose wait can be given up
	mu      sync.Mutex
	current *lockSession
}

func newLockSessions() *lockSessions { return &lockSessions{opening: make(chan struct{}, 1)} }

func (db *DB) serverLock(ctx context.Context, names []string) (*Lock, error) {
	s, err := db.enterSession(ctx)
	if err != nil {
		return nil, err
	}
	taken := false
	err = s.keeper.do(ctx, func(tx *Tx) (err error) {
		taken, err = s.take(tx, names)
		return err
	})
	if err == nil && !taken {
		err = ErrLocked
	}
	if err != nil {
		db.locks.leave(s)
		return nil, err
	}
	var released atomic.Bool
	return &Lock{
		session: s,
		check: func(ctx context.Context) error {
			if err := s.keeper.check(ctx); err != nil || !released.Load() {
				return err
			}
			return errors.New("it was released")
		},
		release: sync.OnceFunc(func() {
			released.Store(true)
			// An error has closed the connection, which releases it too.
			_ = s.keeper.do(context.Background(), func(tx *Tx) error { return s.release(tx, names) })
			db.locks.leave(s)
		}),
	}, nil
}

func (db *DB) enterSession(ctx context.Context) (*lockSession, error) {
	l := db.locks
	select {
	case l.opening <- struct{}{}:
		defer func() { <-l.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s := l.enter(); s != nil {
		return s, nil
	}
	s, err := db.openSession(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = s
	return s, nil
}

// enter returns nil if there is no live session.
func (l *lockSessions) enter() *lockSession {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.users == 0 || l.current.keeper.ended() {
		return nil
	}
	l.current.users++
	return l.current
}

func (l *lockSessions) leave(s *lockSession) {
	l.mu.Lock()
	s.users--
	last := s.users == 0
	l.mu.Unlock()
	if last {
		s.keeper.close()
	}
}

func (db *DB) openSession(ctx context.Context) (_ *lockSession, err error) {
	s := &lockSession{held: make(map[string]bool), users: 1, sql: postgresLocks}
	// Between statements, READ COMMITTED does not hold back vacuum.
	begin := postgresScript("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; "+postgresNoDeadline, lockPatience)
	prepare := func(*Tx) error { return nil }
	if db.Dialect == MySQL {
		begin = script{
			begin:    []string{fmt.Sprintf("SET wait_timeout = %d", int(lockPatience.Seconds()))},
			rollback: "SET wait_timeout = DEFAULT",
		}
		prepare = func(tx *Tx) error {
			var schema sql.NullString
			err := ask(tx, "SELECT DATABASE()", &schema)
			s.sql = mysqlLocks(schema.String)
			return err
		}
	}
	s.keeper, err = db.keep(ctx, begin, prepare, s.probe)
	return s, err
}

// ask ends the transaction unless the answer comes in time.
func ask(tx *Tx, query string, answer any) error {
	defer time.AfterFunc(answerLimit, func() { tx.abort(fmt.Errorf("no answer for %s", answerLimit)) }).Stop()
	return tx.note(one(tx.ctx, tx, Statement{SQL: query}, answer))
}

// while calls a function for one name after another, and counts until it is not true.
func (s *lockSession) while(tx *Tx, call string, names []string) (count int, err error) {
	if len(names) == 0 {
		return 0, nil
	}
	var cases strings.Builder
	for i, name := range names {
		fmt.Fprintf(&cases, " WHEN (%s) IS NOT TRUE THEN %d", strings.ReplaceAll(call, "?", s.sql.key(name)), i)
	}
	err = ask(tx, fmt.Sprintf("SELECT CASE%s ELSE %d END", &cases, len(names)), &count)
	return count, err
}

func (s *lockSession) take(tx *Tx, names []string) (taken bool, err error) {
	if slices.ContainsFunc(names, func(name string) bool { return s.held[name] }) {
		return false, nil
	}
	count, err := s.while(tx, s.sql.take, names)
	if err != nil {
		return false, err
	}
	if count < len(names) {
		return false, s.release(tx, names[:count])
	}
	for _, name := range names {
		s.held[name] = true
	}
	return true, nil
}

func (s *lockSession) release(tx *Tx, names []string) error {
	for _, name := range names {
		delete(s.held, name)
	}
	return s.require(tx, s.sql.release, names)
}

// probe asks for one lock, since the server ends all or none.
func (s *lockSession) probe(tx *Tx) error {
	for name := range s.held {
		return s.require(tx, s.sql.ours, []string{name})
	}
	return nil
}

func (s *lockSession) require(tx *Tx, call string, names []string) error {
	if count, err := s.while(tx, call, names); err != nil || count == len(names) {
		return err
	}
	return errors.New("the server has released it")
}

func (s *lockSession) heldElsewhere(ctx context.Context, names []string) ([]bool, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = s.sql.key(name)
	}
	var digits string
	if err := s.keeper.do(ctx, func(tx *Tx) error { return ask(tx, s.sql.elsewhere(keys), &digits) }); err != nil {
		return nil, err
	}
	held := make([]bool, len(names))
	for i := range min(len(digits), len(held)) {
		held[i] = digits[i] == '1'
	}
	return held, nil
}

// lockSQL is how a server's locks are spelt.
type lockSQL struct {
	key                 func(name string) string
	take, release, ours string // conditions, with ? for a key
	// elsewhere selects a text with 1 for each key that another connection holds, and 0 for the rest.
	elsewhere func(keys []string) string
}

var postgresLocks = lockSQL{
	key:  func(name string) string { return fmt.Sprint(binary.BigEndian.Uint64(lockID(name)) >> 1) },
	take: "pg_try_advisory_lock(?)", release: "pg_advisory_unlock(?)", ours: "true",
	// Our own locks say which database this is: reading pg_database would keep it locked.
	elsewhere: func(keys []string) string {
		return `WITH l AS (SELECT database, pid = pg_backend_pid() AS ours, classid::bigint << 32 | objid::bigint AS id
				FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted)
			SELECT string_agg((id IN (SELECT id FROM l WHERE NOT ours AND database IN (SELECT database FROM l WHERE ours)))::int::text, '' ORDER BY n)
			FROM unnest('{` + strings.Join(keys, ",") + `}'::bigint[]) WITH ORDINALITY AS asked (id, n)`
	},
}

// mysqlLocks puts the schema in each key: MySQL's locks belong to the whole server, and their names are short.
func mysqlLocks(schema string) lockSQL {
	return lockSQL{
		key:  func(name string) string { return fmt.Sprintf("'tablefeed-%x'", lockID(schema+"\x00"+name)) },
		take: "GET_LOCK(?, 0)", release: "RELEASE_LOCK(?)", ours: "IS_USED_LOCK(?) = CONNECTION_ID()",
		elsewhere: func(keys []string) string {
			const before, after = "(IS_USED_LOCK(", ") <> CONNECTION_ID()) IS TRUE"
			return "SELECT CONCAT(" + before + strings.Join(keys, after+", "+before) + after + ")"
		},
	}
}
