package database

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// A Fault is a kind of error, by what would mend it.
type Fault int

const (
	// Outage passes with time. An error of unknown kind counts as one.
	Outage Fault = iota
	// Denied is a refused sign-in, an unknown database, or a SQLite file that
	// is missing or is no database.
	Denied
	// Rejected is a fault of the statement: its syntax, an unknown table or
	// column, a missing privilege, or a write in a read-only transaction.
	Rejected
	// Contention is a clash with another transaction: a lock that was not
	// granted in time, a deadlock, or a row that changed since the snapshot.
	Contention
)

func (f Fault) String() string { return [...]string{"outage", "denied", "rejected", "contention"}[f] }

// A faultError is an error whose kind is known where it arises.
type faultError struct {
	fault Fault
	error
}

func (e faultError) Unwrap() error { return e.error }

// Classify tells the kind of an error from this package or from a driver.
func Classify(err error) Fault {
	if e, ok := errors.AsType[faultError](err); ok {
		return e.fault
	}
	if e, ok := errors.AsType[*pq.Error](err); ok {
		return classifyState(string(e.Code))
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return classifyMySQL(e)
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return classifySQLite(e.Code())
	}
	return Outage
}

// classifyState goes by SQLSTATE, whose first two characters are its class.
func classifyState(state string) Fault {
	switch state {
	case "40001", "40P01", "55P03":
		return Contention
	case "25006", "55000":
		return Rejected
	}
	switch state[:min(2, len(state))] {
	case "28", "3D":
		return Denied
	case "09", "0A", "21", "22", "23", "27", "2F", "38", "39", "3F", "42", "44", "45", "54", "P0":
		return Rejected
	}
	return Outage
}

const mysqlDeadlock = 1213

// classifyMySQL lists the errors whose SQLSTATE is vague or misleading.
func classifyMySQL(e *mysql.MySQLError) Fault {
	switch e.Number {
	case 1020, 1205, mysqlDeadlock, 3572: // row changed, lock wait, NOWAIT
		return Contention
	case 1044, 1049, 1130, 1251, 1820, 1862, 3118, 3159, 4151: // database, host, plugin, expired, locked, TLS
		return Denied
	case 1203, 1226, 1461: // too many connections, queries or statements
		return Outage
	case 1046, // no database selected
		1093, 1111, 1175, 1191, 1221, 1390, 1525, // misused clause, function or value
		1267, 1270, 1271, 1366, 3854, 3988, // collations and character sets
		1288, 1356, 1395, 1442, 1449, // views and triggers
		1665,             // READ COMMITTED under binlog_format=STATEMENT
		3065, 3819, 4025: // ORDER BY under DISTINCT, CHECK constraints
		return Rejected
	}
	return classifyState(string(e.SQLState[:]))
}

func classifySQLite(code int) Fault {
	switch code & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return Contention
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_PERM:
		return Denied
	case sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CONSTRAINT,
		sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_RANGE, sqlite3.SQLITE_AUTH:
		return Rejected
	}
	return Outage
}

// poolerRefusal matches PgBouncer's refusals, which share a code with its outages.
var poolerRefusal = regexp.MustCompile(`authentication failed|no such (database|user)|does not exist|unsupported startup parameter`)

// refusedSignIn reports whether an error from connecting needs other settings.
func refusedSignIn(err error) bool {
	if e, ok := errors.AsType[*pq.Error](err); ok && poolerRefusal.MatchString(e.Message) {
		return true
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	fault := Classify(err)
	return fault == Denied || fault == Rejected || unverified || unknownAuthority ||
		errors.Is(err, pq.ErrSSLNotSupported) || errors.Is(err, mysql.ErrNoTLS) || errors.Is(err, mysql.ErrCleartextPassword)
}

// explainSilence adds to the drivers' terse words for a time-out.
func explainSilence(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the database was silent for longer than Timeout: %w", err)
	case errors.Is(err, mysql.ErrInvalidConn):
		return fmt.Errorf("the database hung up, or was silent for longer than Timeout: %w", err)
	}
	return err
}

// preferCancel returns why ctx ended in place of the error that its end caused.
func preferCancel(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
