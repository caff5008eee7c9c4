package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// This file binds FTS5's C interface for auxiliary functions, which the driver does not
// wrap. In the driver's translation of C every pointer is a uintptr, and every function
// is a Go function whose first parameter is a thread's state.

// as gives a C pointer its Go type, which is a pointer or a function.
func as[T any](pointer uintptr) T { return *(*T)(unsafe.Pointer(&pointer)) }

// toC is the reverse of as, for a declared function or a pinned pointer.
func toC[T any](value T) uintptr { return *(*uintptr)(unsafe.Pointer(&value)) }

// visitMatches calls visit for the matches of a query in order of id, until it is done.
func visitMatches(ctx context.Context, conn *sql.Conn, query string, visit func(*cursor) (done bool)) error {
	c := &cursor{visit: visit}
	var pin runtime.Pinner
	pin.Pin(c)
	defer pin.Unpin()
	if err := conn.Raw(c.register); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, `SELECT 1 FROM words WHERE words MATCH ? AND visit(words) ORDER BY rowid LIMIT 1`, query)
	return err
}

// register gives a connection the SQL function visit, which is onMatch.
func (c *cursor) register(driverConn any) error {
	handle := reflect.Indirect(reflect.ValueOf(driverConn)).FieldByName("db")
	if handle.Kind() != reflect.Uintptr {
		return errors.New("the SQLite driver hides its connection; build with the version in tablefeed's go.mod")
	}
	tls := libc.NewTLS()
	defer tls.Close()
	type memory struct {
		statement, api   uintptr
		query, tag, name [24]byte
	}
	at := tls.Alloc(int(unsafe.Sizeof(memory{})))
	defer tls.Free(int(unsafe.Sizeof(memory{})))
	m := as[*memory](at)
	*m = memory{}
	copy(m.query[:], "SELECT fts5(?)")
	copy(m.tag[:], "fts5_api_ptr")
	copy(m.name[:], "visit")

	code := sqlite3.Xsqlite3_prepare_v2(tls, uintptr(handle.Uint()), toC(&m.query), -1, toC(&m.statement), 0)
	if code == sqlite3.SQLITE_OK {
		sqlite3.Xsqlite3_bind_pointer(tls, m.statement, 1, toC(&m.api), toC(&m.tag), 0)
		sqlite3.Xsqlite3_step(tls, m.statement)
		code = sqlite3.Xsqlite3_finalize(tls, m.statement)
	}
	if m.api != 0 {
		create := as[func(*libc.TLS, uintptr, uintptr, uintptr, uintptr, uintptr) int32](as[*sqlite3.Tfts5_api](m.api).FxCreateFunction)
		code = create(tls, m.api, toC(&m.name), toC(c), toC(onMatch), 0)
	}
	if code != sqlite3.SQLITE_OK {
		return fmt.Errorf("add a function to FTS5: %s", libc.GoString(sqlite3.Xsqlite3_errstr(tls, code)))
	}
	return nil
}

func onMatch(tls *libc.TLS, api, at, result uintptr, _ int32, _ uintptr) {
	functions := as[*sqlite3.TFts5ExtensionApi](api)
	c := as[*cursor](as[func(*libc.TLS, uintptr) uintptr](functions.FxUserData)(tls, at))
	c.tls, c.api, c.at = tls, functions, at
	c.out = as[*output](tls.Alloc(int(unsafe.Sizeof(output{}))))
	done := c.visit(c)
	c.out = nil
	tls.Free(int(unsafe.Sizeof(output{})))
	switch {
	case c.code != sqlite3.SQLITE_OK:
		sqlite3.Xsqlite3_result_error_code(tls, result, c.code)
	case done:
		sqlite3.Xsqlite3_result_int(tls, result, 1)
	}
}

// A cursor is on one match during a visit. After a failure its answers mean
// nothing, and the query ends with that error.
type cursor struct {
	visit  func(*cursor) (done bool)
	nested func() // the argument of each

	tls  *libc.TLS
	api  *sqlite3.TFts5ExtensionApi
	at   uintptr
	out  *output
	code int32 // of the first failure
}

// output is C memory for FTS5 to answer in.
type output struct {
	documents, words       int64
	iterator               sqlite3.TFts5PhraseIter
	column, offset, length int32
}

func (c *cursor) check(code int32) { c.code = cmp.Or(c.code, code) }

// totals counts the whole index.
func (c *cursor) totals() (documents, words float64) {
	c.check(as[func(*libc.TLS, uintptr, uintptr) int32](c.api.FxRowCount)(c.tls, c.at, toC(&c.out.documents)))
	c.check(as[func(*libc.TLS, uintptr, int32, uintptr) int32](c.api.FxColumnTotalSize)(c.tls, c.at, 0, toC(&c.out.words)))
	return float64(c.out.documents), float64(c.out.words)
}

func (c *cursor) phrases() int32 {
	return as[func(*libc.TLS, uintptr) int32](c.api.FxPhraseCount)(c.tls, c.at)
}

// each moves the cursor through all documents that hold a phrase, in order of id, and
// then back. Meanwhile that phrase is the only one.
func (c *cursor) each(phrase int, visit func()) {
	at := c.at
	c.nested = visit
	query := as[func(*libc.TLS, uintptr, int32, uintptr, uintptr) int32](c.api.FxQueryPhrase)
	c.check(query(c.tls, at, int32(phrase), toC(c), toC(onPhrase)))
	c.at = at
}

func onPhrase(_ *libc.TLS, _, at, data uintptr) int32 {
	c := as[*cursor](data)
	c.at = at
	c.nested()
	return c.code
}

func (c *cursor) id() int64 {
	return as[func(*libc.TLS, uintptr) int64](c.api.FxRowid)(c.tls, c.at)
}

// occurrences says how often the match holds a phrase, and after how many words for the last time.
func (c *cursor) occurrences(phrase int) (count, last int) {
	first := as[func(*libc.TLS, uintptr, int32, uintptr, uintptr, uintptr) int32](c.api.FxPhraseFirst)
	next := as[func(*libc.TLS, uintptr, uintptr, uintptr, uintptr)](c.api.FxPhraseNext)
	iterator, column, offset := toC(&c.out.iterator), toC(&c.out.column), toC(&c.out.offset)
	c.check(first(c.tls, c.at, int32(phrase), iterator, column, offset))
	for ; c.code == sqlite3.SQLITE_OK && c.out.column >= 0; next(c.tls, c.at, iterator, column, offset) {
		count, last = count+1, int(c.out.offset)
	}
	return count, last
}

// length is the match's number of words. It costs a look-up.
func (c *cursor) length() int {
	c.check(as[func(*libc.TLS, uintptr, int32, uintptr) int32](c.api.FxColumnSize)(c.tls, c.at, 0, toC(&c.out.length)))
	return int(c.out.length)
}
