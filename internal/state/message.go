package state

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"time"
)

const (
	// pruneStep is how many blocks one write may delete beyond those that it adds.
	pruneStep    = 200
	blocksAtOnce = 64
)

// Troubled and untroubled entries are numbered apart, and ordinal is the number
// of a block's first entry.
var messagesTable = table{
	name: "tablefeed_messages",
	columns: `troubled INTEGER NOT NULL, ordinal BIGINT NOT NULL, entries INTEGER NOT NULL,
		newest BIGINT NOT NULL, data {bytes} NOT NULL, PRIMARY KEY (troubled, ordinal)`,
	indexes: []index{{"newest", "newest, troubled, ordinal"}},
}

// A Block is some entries of the message tracker, which gives Data its meaning.
type Block struct {
	Entries int
	Newest  time.Time
	Data    []byte // less than 256 KiB
}

// Retention says which blocks stay: those wholly among the latest Entries of
// their kind, troubled or not, whose newest entry is not before Since.
type Retention struct {
	Entries int
	Since   time.Time
}

// AddBlocks stores blocks of one kind, and deletes some that keep does not cover.
// It reports whether more of those may be left. With nothing to add or to delete
// it writes nothing.
func (s *Store) AddBlocks(ctx context.Context, troubled bool, blocks []Block, keep Retention) (more bool, err error) {
	due := len(blocks) > 0
	if !due {
		var stale []int64
		stale, err = s.reader().staleBlocks(ctx, troubled, keep, 1)
		due = len(stale) > 0
	}
	if err == nil && due {
		err = s.write(ctx, 0, func(tx session, _ int64) error {
			if err := tx.insertBlocks(ctx, troubled, blocks); err != nil {
				return err
			}
			stale, err := tx.staleBlocks(ctx, troubled, keep, len(blocks)+pruneStep)
			if more = len(stale) >= len(blocks)+pruneStep; err != nil || len(stale) == 0 {
				return err
			}
			return tx.exec(ctx, `DELETE FROM tablefeed_messages WHERE troubled = ? AND ordinal IN `+idList(stale), flag(troubled))
		})
	}
	if err != nil {
		return false, fmt.Errorf("track messages: %w", err)
	}
	return more, nil
}

func (s session) nextOrdinal(ctx context.Context, troubled bool) (next int64, err error) {
	const query = `SELECT ordinal + entries FROM tablefeed_messages WHERE troubled = ? ORDER BY ordinal DESC LIMIT 1`
	err = s.each(ctx, query, []any{flag(troubled)}, func(rows *sql.Rows) error { return rows.Scan(&next) })
	return next, err
}

func (s session) insertBlocks(ctx context.Context, troubled bool, blocks []Block) error {
	next, err := s.nextOrdinal(ctx, troubled)
	if err != nil {
		return err
	}
	rows := make([][]any, len(blocks))
	for i, b := range blocks {
		rows[i] = []any{flag(troubled), next, b.Entries, toNanos(b.Newest), b.Data}
		next += int64(b.Entries)
	}
	return s.insert(ctx, `tablefeed_messages (troubled, ordinal, entries, newest, data)`, rows)
}

// staleBlocks returns the ordinals of up to limit blocks that are too many, and as
// many that are too old.
func (s session) staleBlocks(ctx context.Context, troubled bool, keep Retention, limit int) (stale []int64, err error) {
	next, err := s.nextOrdinal(ctx, troubled)
	if err != nil {
		return nil, err
	}
	for column, bound := range map[string]int64{"ordinal": next - int64(keep.Entries), "newest": toNanos(keep.Since)} {
		query := fmt.Sprintf(`SELECT ordinal FROM tablefeed_messages WHERE troubled = ? AND %s < ? ORDER BY %[1]s LIMIT %d`, column, limit)
		err := s.each(ctx, query, []any{flag(troubled), bound}, func(rows *sql.Rows) error {
			stale = append(stale, 0)
			return rows.Scan(&stale[len(stale)-1])
		})
		if err != nil {
			return nil, err
		}
	}
	return stale, nil
}

// Blocks yields the blocks of both kinds by descending Newest, and stops after an
// error. No read is open while the caller has a block.
func (s *Store) Blocks(ctx context.Context) iter.Seq2[Block, error] {
	query := fmt.Sprintf(`SELECT newest, troubled, ordinal, entries, data FROM tablefeed_messages
		WHERE newest <= ? AND (newest, troubled, ordinal) < (?, ?, ?)
		ORDER BY newest DESC, troubled DESC, ordinal DESC LIMIT %d`, blocksAtOnce)
	return func(yield func(Block, error) bool) {
		var newest, troubled, ordinal int64 = math.MaxInt64, 0, 0
		for {
			var blocks []Block
			err := s.reader().each(ctx, query, []any{newest, newest, troubled, ordinal}, func(rows *sql.Rows) error {
				var b Block
				err := rows.Scan(&newest, &troubled, &ordinal, &b.Entries, &b.Data)
				b.Newest = fromNanos(newest)
				blocks = append(blocks, b)
				return err
			})
			if err != nil {
				yield(Block{}, fmt.Errorf("read tracked messages: %w", err))
				return
			}
			for _, b := range blocks {
				if !yield(b, nil) {
					return
				}
			}
			if len(blocks) < blocksAtOnce {
				return
			}
		}
	}
}
