package state

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/tablefeed/tablefeed/internal/database"
)

const (
	// maxList is the most keys or rows in one statement.
	maxList = 1000
	// maxStatementBytes keeps a statement under a max_allowed_packet of 1 MiB,
	// even if the driver escapes every byte.
	maxStatementBytes = 384 << 10
)

// A session runs statements whose placeholders are question marks.
type session struct {
	querier database.Querier
	dialect *database.Dialect
}

func (s session) bind(query string) string {
	if s.dialect == database.Postgres {
		return sqlx.Rebind(sqlx.DOLLAR, query)
	}
	return query
}

func (s session) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.querier.ExecContext(ctx, s.bind(query), args...)
	return err
}

// each calls scan for every row of a query.
func (s session) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := s.querier.QueryContext(ctx, s.bind(query), args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// exists reports whether a query has a row.
func (s session) exists(ctx context.Context, query string, args ...any) (found bool, err error) {
	err = s.each(ctx, query+" LIMIT 1", args, func(*sql.Rows) error {
		found = true
		return nil
	})
	return found, err
}

// insert adds rows to "table (columns)" in as few statements as the limits allow.
func (s session) insert(ctx context.Context, into string, rows [][]any) error {
	for len(rows) > 0 {
		var args []any
		count := 0
		for size := 0; count < min(len(rows), maxList); count++ {
			if size += sizeOf(rows[count]); size > maxStatementBytes && count > 0 {
				break
			}
			args = append(args, rows[count]...)
		}
		values := strings.Repeat(","+placeholders(len(rows[0])), count)[1:]
		if err := s.exec(ctx, "INSERT INTO "+into+" VALUES "+values, args...); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

func sizeOf(row []any) int {
	size := 16 * len(row)
	for _, value := range row {
		if data, ok := value.([]byte); ok {
			size += len(data)
		}
	}
	return size
}

// placeholders returns "(?,?,?)" for a count above zero.
func placeholders(count int) string { return "(" + strings.Repeat(",?", count)[1:] + ")" }

// idList returns "(1,2,3)" for at least one ID.
func idList(ids []int64) string {
	var list []byte
	for _, id := range ids {
		list = strconv.AppendInt(append(list, ','), id, 10)
	}
	return "(" + string(list[1:]) + ")"
}

// hash gives different results for different lists of texts.
func hash(texts ...string) []byte {
	h := sha256.New()
	for _, text := range texts {
		h.Write(binary.AppendUvarint(nil, uint64(len(text))))
		h.Write([]byte(text))
	}
	return h.Sum(nil)
}

// Times are stored as nanoseconds since 1970, and the zero time as 0.
func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
