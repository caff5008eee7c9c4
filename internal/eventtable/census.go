package eventtable

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"

	"github.com/zeebo/xxh3"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/spill"
)

// A keyID stands for a key of any length.
type keyID = xxh3.Uint128

func idOf(key document.Row) keyID {
	buf := make([]byte, 0, 128)
	for c := range key.Rows.Columns {
		value := key.Value(c)
		buf = append(binary.AppendUvarint(append(buf, byte(value.Kind)), uint64(len(value.Data))), value.Data...)
	}
	return xxh3.Hash128(buf)
}

// A tally sums up some rows, in any order.
type tally struct{ rows, sum uint64 }

func (t *tally) add(hash uint64) { t.rows, t.sum = t.rows+1, t.sum+hash }

// A standing is what the snapshot held for one key.
type standing struct {
	rows     uint64 // in the query's result
	victims  tally  // the rows that the delete would touch
	unmarked uint64 // how many of those an UPDATE would change
	result   uint64 // sums the result as plan.result gives it
}

// A census finds each key's last row and standing, in flat memory, for a query
// in whose result a key may repeat.
type census struct {
	complete bool

	byKey   *spill.Sorter // key, key, kind, position, hash
	byRow   *spill.Sorter // last position, rows, victims, their sum, unmarked, result
	keys    document.Rows // of the first rows, up to censusKeyBytes
	added   uint64
	covered uint64 // waiting rows of the table that are known to have a key that was read

	taken uint64
	ahead spill.Record
	next  func() (spill.Record, error, bool)
	stop  func()
}

const censusKeyBytes = 1 << 20

// The kinds of record in byKey.
const (
	ofRow = iota
	ofVictim
	ofUnmarked
	ofResult
)

func newCensus(spoolDir string) *census {
	return &census{byKey: spill.NewSorter(spoolDir), byRow: spill.NewSorter(spoolDir), stop: func() {}}
}

func (c *census) addRows(chunk *database.Chunk) error {
	for i := range chunk.Keys.Len() {
		if c.added++; c.keys.Size() < censusKeyBytes {
			c.keys.Columns = chunk.Keys.Columns
			c.keys.AppendRow(chunk.Keys.Row(i))
		}
		id := idOf(chunk.Keys.Row(i))
		record := spill.Record{id.Hi, id.Lo, ofRow, c.added}
		if len(chunk.Hashes) > 0 {
			record[4] = chunk.Hashes[i]
		}
		if err := c.byKey.Add(record); err != nil {
			return err
		}
	}
	return nil
}

// witness reads, in the snapshot of the rows, what settling will compare with.
// A plain query's rows are their own witness.
func (c *census) witness(ctx context.Context, q database.Querier, p *plan) error {
	if p.plain || c.added == 0 {
		return nil
	}
	for kind, probe := range map[uint64]*probe{ofVictim: p.victims, ofUnmarked: p.unmarked} {
		if probe == nil {
			continue
		}
		if err := c.record(ctx, q, p, probe, c.narrow(p, probe), kind); err != nil {
			return p.blame("DeleteEventSql", err)
		}
	}
	if p.replaceable() {
		return p.blame("SQL", c.record(ctx, q, p, p.result, nil, ofResult))
	}
	return nil
}

// narrow keeps a probe to the keys that were read, where they are few. The table
// may hold much more: a backlog behind a LIMIT, or events marked as done.
func (c *census) narrow(p *plan, probe *probe) []database.Statement {
	if !p.indexed || uint64(c.keys.Len()) < c.added {
		return nil
	}
	match := probe.match
	match.Keys, match.Which = &c.keys, make([]int, c.keys.Len())
	for i := range match.Which {
		match.Which[i] = i
	}
	return p.db.Dialect.Expand(probe.parts, match)
}

// record runs the statements, or without any the whole probe.
func (c *census) record(ctx context.Context, q database.Querier, p *plan, probe *probe, statements []database.Statement, kind uint64) error {
	narrowed := statements != nil
	if !narrowed {
		statements = []database.Statement{probe.whole()}
	}
	for _, statement := range statements {
		err := probe.each(ctx, p.db, q, statement, func(id keyID, hash uint64) error {
			if narrowed && probe == cmp.Or(p.unmarked, p.victims) {
				c.covered++
			}
			return c.byKey.Add(spill.Record{id.Hi, id.Lo, kind, 0, hash})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// take moves on by one row, and returns its key's standing if it is the last.
func (c *census) take(plain bool) (s standing, last bool, err error) {
	if c.next == nil {
		if err := c.sumUp(plain); err != nil {
			return s, false, err
		}
		c.next, c.stop = iter.Pull2(c.byRow.Sorted())
	}
	if c.taken++; c.ahead[0] < c.taken {
		if c.ahead, err, _ = c.next(); err != nil {
			return s, false, err
		}
	}
	return standing{c.ahead[1], tally{c.ahead[2], c.ahead[3]}, c.ahead[4], c.ahead[5]}, c.ahead[0] == c.taken, nil
}

func (c *census) sumUp(plain bool) error {
	var key keyID
	var s standing
	var last uint64
	flush := func() error {
		if s.rows == 0 {
			return nil
		}
		return c.byRow.Add(spill.Record{last, s.rows, s.victims.rows, s.victims.sum, s.unmarked, s.result})
	}
	for record, err := range c.byKey.Sorted() {
		if id := (keyID{Hi: record[0], Lo: record[1]}); err == nil && id != key {
			err = flush()
			key, s = id, standing{}
		}
		if err != nil {
			return err
		}
		kind, hash := record[2], record[4]
		if kind == ofRow {
			s.rows, last = s.rows+1, record[3]
		}
		if kind == ofVictim || plain {
			s.victims.add(hash)
		}
		if kind == ofUnmarked {
			s.unmarked++
		}
		if kind == ofResult {
			s.result += hash
		}
	}
	return flush()
}

func (c *census) close() {
	c.stop()
	c.byKey.Close()
	c.byRow.Close()
}
