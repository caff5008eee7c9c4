package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
)

// A Selection says what to keep of each row of a query.
type Selection struct {
	Columns []Column // from Describe, of this query
	Keys    []string // columns to copy into Chunk.Keys, by exact name
	Hidden  int      // so many last columns are hashed, but left out of Chunk.Rows
	Hash    bool     // fill Chunk.Hashes
	NoRows  bool     // leave Chunk.Rows empty
}

// A Chunk is a run of rows from a Cursor.
type Chunk struct {
	Rows document.Rows
	// Keys holds cells for Expand, not for show. The same key always has the same cells.
	Keys document.Rows
	// Hashes has, for each row, a hash of all its columns as the driver gave them.
	Hashes []uint64
}

func (c *Chunk) size() int { return c.Rows.Size() + c.Keys.Size() + 8*len(c.Hashes) }

func (c *Chunk) reset() {
	c.Rows.Reset()
	c.Keys.Reset()
	c.Hashes = c.Hashes[:0]
}

// ErrColumnsChanged is Select's error when a table was altered after Describe.
var ErrColumnsChanged = errors.New("the query's columns have changed")

const (
	// maxChunkBytes leaves room in a document.Rows for the row that crosses it.
	maxChunkBytes = 1 << 30
	// drainLimit is how long Close reads on in order to save a transaction.
	drainLimit = 250 * time.Millisecond
)

var errRowTooLarge = faultError{Rejected, errors.New("a row is larger than 3 GiB; leave its largest column out of the query")}

// A Cursor streams the result of a query. It serves one goroutine.
type Cursor struct {
	dialect *Dialect
	rows    *sql.Rows
	stmt    *sql.Stmt
	ctx     context.Context
	cancel  context.CancelFunc
	tx      *Tx // nil outside a transaction

	shown, keyNames []string
	scanners        []any
	keys            []*scanner
	hash            bool

	ahead bool // rows is on a row that has not been read
	into  *Chunk
	raw   []byte // the row, as it is hashed
}

// Select runs a query. The caller must close the Cursor.
func (db *DB) Select(ctx context.Context, q Querier, s Statement, sel Selection) (*Cursor, error) {
	c := &Cursor{dialect: db.Dialect, keyNames: sel.Keys, hash: sel.Hash}
	if c.tx, _ = q.(*Tx); c.tx != nil {
		ctx = c.tx.within(ctx)
	}
	c.ctx, c.cancel = context.WithCancel(ctx)
	err := c.start(q, s, sel.Columns)
	if err == nil {
		if c.tx != nil {
			c.tx.rows.Store(c.rows)
		}
		err = c.plan(sel)
	}
	if err != nil {
		err = c.explain(err)
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cursor) start(q Querier, s Statement, described []Column) (err error) {
	ctx := c.ctx
	switch c.dialect {
	case Postgres:
		ctx = context.WithValue(ctx, wireRowKey{}, &c.raw)
	case MySQL: // only the binary protocol gives a FLOAT exactly
		if c.stmt, err = q.PrepareContext(ctx, s.SQL); err == nil {
			c.rows, err = c.stmt.QueryContext(ctx, s.Args...) //nolint:rowserrcheck,sqlclosecheck // Read and Close do
		}
		return err
	case SQLite:
		if s.SQL, err = wrapSQLite(ctx, q, s, described); err != nil {
			return err
		}
	}
	c.rows, err = q.QueryContext(ctx, s.SQL, s.Args...) //nolint:rowserrcheck,sqlclosecheck // Read and Close do
	return err
}

// wrapSQLite makes the query a subquery, as Describe does, since that changes
// how SQLite names columns. The driver turns text into time.Time where the
// declared type is a date; a unary + hides the type and keeps the value.
func wrapSQLite(ctx context.Context, q Querier, s Statement, described []Column) (string, error) {
	list := "*"
	if slices.ContainsFunc(described, func(c Column) bool { return sqliteTraits(c.Type).form == asDateTime }) {
		actual, err := resultColumns(ctx, q, Statement{withoutRows(s.SQL), s.Args})
		if err != nil {
			return "", err
		}
		items := make([]string, len(actual))
		for i, c := range actual {
			items[i] = fmt.Sprintf("+%s AS %[1]s", SQLite.Quote(c.Name))
		}
		list = strings.Join(items, ", ")
	}
	return "SELECT " + list + " FROM (" + s.SQL + "\n)", nil
}

// plan makes a scanner for each column.
func (c *Cursor) plan(sel Selection) error {
	actual, err := columnsOf(c.rows)
	if err != nil {
		return err
	}
	names := columnNames(sel.Columns)
	if found := columnNames(actual); !slices.Equal(found, names) {
		return fmt.Errorf("%w from %s to %s", ErrColumnsChanged, strings.Join(names, ", "), strings.Join(found, ", "))
	}
	c.shown = names[:len(names)-sel.Hidden]
	for i, column := range sel.Columns {
		if !column.hasLearned && actual[i].Type != "" {
			column = actual[i] // a type that was altered is read as what it is now
		}
		c.scanners = append(c.scanners, &scanner{cursor: c, traits: c.dialect.traitsOf(column), shown: i < len(c.shown) && !sel.NoRows})
	}
	for _, key := range sel.Keys {
		i := slices.Index(names, key)
		if i < 0 {
			return faultError{Rejected, fmt.Errorf("key column %q is not in the result (found %s); names are case-sensitive", key, strings.Join(names, ", "))}
		}
		s := c.scanners[i].(*scanner)
		s.isKey, c.keys = true, append(c.keys, s)
	}
	return nil
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Read replaces the contents of into with the next rows, reusing its memory. It
// stops after maxRows, or after the row that reaches maxBytes; zero means no
// limit. When it reports more, the next Read has at least one row.
func (c *Cursor) Read(into *Chunk, maxRows, maxBytes int) (more bool, err error) {
	into.reset()
	into.Rows.Columns, into.Keys.Columns, c.into = c.shown, c.keyNames, into
	if maxBytes <= 0 || maxBytes > maxChunkBytes {
		maxBytes = maxChunkBytes
	}
	for n := 0; err == nil && (c.ahead || c.rows.Next()); n++ {
		if c.ahead = n > 0 && (n == maxRows || into.size() >= maxBytes); c.ahead {
			return true, nil
		}
		err = c.scanRow()
	}
	if err == nil {
		err = c.rows.Err()
	}
	if err != nil {
		into.reset()
	}
	return false, c.explain(err)
}

func (c *Cursor) scanRow() error {
	if err := c.scanCells(); err != nil {
		return err
	}
	for _, s := range c.keys {
		c.into.Keys.Append(s.key)
	}
	if c.hash {
		c.into.Hashes = append(c.into.Hashes, xxh3.Hash(c.raw))
	}
	if uint64(len(c.into.Rows.Buffer())) > math.MaxUint32 || uint64(len(c.into.Keys.Buffer())) > math.MaxUint32 {
		return errRowTooLarge
	}
	return nil
}

func (c *Cursor) scanCells() error {
	if c.dialect != Postgres {
		c.raw = c.raw[:0]
		return c.rows.Scan(c.scanners...)
	}
	row := c.raw
	for _, s := range c.scanners {
		text, rest, ok := cutCell(row)
		if !ok {
			return errors.New("the server sent a malformed row")
		}
		s.(*scanner).scanText(text)
		row = rest
	}
	return nil
}

func (c *Cursor) explain(err error) error {
	if err = preferCancel(c.ctx, err); c.tx != nil {
		return c.tx.note(err)
	}
	return explainSilence(err)
}

// Close ends the query, and may be called again. Where much of a server's result
// is unread, it closes the connection rather than read it all, and a transaction
// on that connection can then only be rolled back.
func (c *Cursor) Close() error {
	defer c.cancel()
	var err error
	if c.rows != nil {
		if c.dialect != SQLite {
			limit := time.AfterFunc(drainLimit, c.cancel)
			for c.rows.Next() {
			}
			limit.Stop()
		}
		err = c.rows.Close()
	}
	if c.stmt != nil {
		err = errors.Join(err, c.stmt.Close())
	}
	if c.ahead = false; c.ctx.Err() != nil {
		return nil
	}
	return err
}

// A scanner copies one column out of the driver's buffer, which is only safe to
// read during Scan.
type scanner struct {
	cursor       *Cursor
	traits       traits
	shown, isKey bool
	key          document.Value
}

func (s *scanner) Scan(src any) error {
	c := s.cursor
	if s.shown {
		rows := &c.into.Rows
		rows.EndCell(c.dialect.appendValue(rows.Buffer(), s.traits, src))
	}
	if s.isKey {
		s.key.Kind, s.key.Data = c.dialect.appendKey(s.key.Data[:0], s.traits, src)
	}
	if c.hash {
		c.raw = appendRaw(c.raw, src)
	}
	return nil
}

func (s *scanner) scanText(text []byte) {
	if s.shown {
		rows := &s.cursor.into.Rows
		rows.EndCell(appendPostgres(rows.Buffer(), s.traits, text))
	}
	if s.isKey {
		s.key.Kind, s.key.Data = appendPostgresKey(s.key.Data[:0], s.traits, text)
	}
}
