package eventtable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/database"
)

// rolledBack is the error of an attempt that found its delete to be wrong.
type rolledBack struct{ why hold }

func (r rolledBack) Error() string { return r.why.String() }

// attempt deletes, in one transaction, those claims that are still true. It
// returns the ones that it did not hold: settled, or after an error still open.
//
// PostgreSQL deletes in the snapshot of the read, where newer rows are invisible
// and a rewritten one is an error. The others lock the rows, compare them with
// what was read, and by the count notice any that arrive in between.
func (p *Pass) attempt(ctx context.Context, claims []claim, wait bool) ([]claim, error) {
	if claims = p.holds.sift(claims); len(claims) == 0 {
		return nil, nil
	}
	first := claims[0].stream
	tx, err := p.beginWrite(ctx)
	if err != nil {
		return claims, first.blame("DeleteEventSql", err)
	}
	defer tx.Rollback()

	if p.snapshot == nil {
		for _, share := range shares(claims) {
			if err := share.lockAndCompare(ctx, tx, wait); err != nil {
				return claims, share.blame("DeleteEventSql", err)
			}
		}
		claims = p.holds.sift(claims)
	}
	for _, share := range shares(claims) {
		if err := share.execute(ctx, tx, wait); err != nil {
			return claims, share.blame("DeleteEventSql", err)
		}
	}
	if err := tx.Commit(); err != nil {
		return claims, first.blame("DeleteEventSql", err)
	}
	p.holds.countSettled(len(claims))
	return claims, nil
}

func (p *Pass) beginWrite(ctx context.Context) (*database.Tx, error) {
	if p.snapshot != nil {
		return p.snapshot.BeginWrite(ctx)
	}
	return p.db.BeginWrite(ctx)
}

// A share is the claims of a batch that belong to one table.
type share struct {
	*plan
	claims []*claim
}

func shares(claims []claim) (list []share) {
	for i := range claims {
		c, at := &claims[i], 0
		for at < len(list) && list[at].plan != c.stream.plan {
			at++
		}
		if at == len(list) {
			list = append(list, share{c.stream.plan, make([]*claim, 0, len(claims)-i)})
		}
		list[at].claims = append(list[at].claims, c)
	}
	return list
}

// statements puts the share's keys into a statement.
func (s share) statements(parts []string, match database.Match) []database.Statement {
	match.Keys, match.Which = s.claims[0].key.Rows, make([]int, len(s.claims))
	for i, c := range s.claims {
		match.Which[i] = c.key.Index
	}
	return s.db.Dialect.Expand(parts, match)
}

// tallies runs a probe for the share's keys.
func (s share) tallies(ctx context.Context, q database.Querier, p *probe, suffix string) (map[keyID]tally, error) {
	found := make(map[keyID]tally, len(s.claims))
	for _, statement := range s.statements(p.parts, p.match) {
		statement.SQL += suffix
		err := p.each(ctx, s.db, q, statement, func(id keyID, hash uint64) error {
			t := found[id]
			t.add(hash)
			found[id] = t
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// lockAndCompare holds each claim whose rows are no longer as they were read.
func (s share) lockAndCompare(ctx context.Context, tx *database.Tx, wait bool) error {
	lock := "" // SQLite's transaction has the only lock there is
	if s.db.Dialect == database.MySQL {
		if lock = " FOR UPDATE"; !wait {
			lock += " NOWAIT"
		}
	}
	victims, err := s.tallies(ctx, tx, s.victims, lock)
	if err != nil {
		return err
	}
	// An event that is replaced by an identical one shows only in what it is joined to.
	var results map[keyID]tally
	if !s.plain && s.replaceable() {
		if results, err = s.tallies(ctx, tx, s.result, ""); err != nil {
			return err
		}
	}
	completions, err := s.completions(ctx, tx)
	if err != nil {
		return err
	}
	for i, c := range s.claims {
		switch id := idOf(c.key); {
		case victims[id] != c.victims, completions != nil && c.completion != 0 && completions[i]|1 != c.completion:
			c.hold = rewritten
		case results[id].sum != c.result:
			c.hold = unsteady
		}
	}
	return nil
}

// completions returns nil where the guard does not need them.
func (s share) completions(ctx context.Context, q database.Querier) ([]uint64, error) {
	// A sync task's event has the document's key, so any other unique key is its own.
	ownKey := s.unique && s.Task.OnlyRemoves() && !slices.ContainsFunc(s.keys, func(key string) bool { return slices.Contains(s.Task.ReferenceColumns(), key) })
	if s.settings.Fingerprints == nil || !s.replaceable() || ownKey {
		return nil, nil
	}
	rows := make([]document.Row, len(s.claims))
	for i, c := range s.claims {
		rows[i] = c.event.Row
	}
	return s.settings.Fingerprints(ctx, q, rows)
}

// execute runs DeleteEventSql, and returns a rolledBack unless it did just what
// the claims say.
func (s share) execute(ctx context.Context, tx *database.Tx, wait bool) error {
	var expected, affected uint64
	for _, c := range s.claims {
		expected += c.victims.rows
	}
	for _, statement := range s.statements(s.deleteParts(wait), s.match) {
		result, err := tx.ExecContext(ctx, statement.SQL, statement.Args...)
		if err != nil {
			return err
		}
		n, err := result.RowsAffected()
		if err != nil {
			return fmt.Errorf("counting the deleted rows: %w", err)
		}
		affected += uint64(n)
	}
	switch {
	case s.counts() && affected == 0:
		return rolledBack{missed}
	case s.counts() && affected != expected:
		return rolledBack{uneven}
	case s.plain && !s.delete.Update:
		return nil
	}

	left, err := s.tallies(ctx, tx, s.result, "")
	switch {
	case err != nil || len(left) == 0:
		return err
	case len(left) == len(s.claims):
		return rolledBack{remains}
	default:
		return rolledBack{uneven}
	}
}

// deleteParts keeps InnoDB's delete from waiting for rows that are not ours. It
// would hold its own meanwhile, and a deadlock ends the smaller transaction,
// which is the application's. MariaDB can be told not to wait, and MySQL not to
// scan a table that is small.
func (p *plan) deleteParts(wait bool) []string {
	if p.db.Dialect != database.MySQL || wait {
		return p.delete.Parts
	}
	parts := slices.Clone(p.delete.Parts)
	const verb = len("DELETE") // or UPDATE
	if first := parts[0]; p.indexed && !p.delete.Nested && !strings.HasPrefix(strings.ToUpper(first), "WITH") && !strings.Contains(first, "/*+") {
		table := cmp.Or(p.delete.Table.Alias, p.db.Dialect.Quote(p.delete.Table.Name[len(p.delete.Table.Name)-1]))
		if hint := "INDEX(" + table + " " + p.db.Dialect.Quote(p.index) + ")"; !strings.Contains(hint, "*/") {
			parts[0] = first[:verb] + " /*+ " + hint + " */" + first[verb:]
		}
	}
	parts[0] = "/*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */ " + parts[0]
	return parts
}

// markRewritten holds the claims whose rows differ between the snapshot and
// now. It only saves PostgreSQL the search for them; attempt is the guard.
func (p *Pass) markRewritten(ctx context.Context, claims []claim) error {
	for _, share := range shares(claims) {
		var seen [2]map[keyID]tally
		for i, begin := range []func(context.Context) (*database.Tx, error){p.snapshot.BeginRead, p.db.BeginRead} {
			tx, err := begin(ctx)
			if err != nil {
				return share.blame("SQL", err)
			}
			seen[i], err = share.tallies(ctx, tx, share.victims, "")
			_ = tx.Rollback()
			if err != nil {
				return share.blame("SQL", err)
			}
		}
		for _, c := range share.claims {
			// A key that only gained rows can still be deleted in the snapshot.
			if id := idOf(c.key); seen[0][id] != seen[1][id] && seen[0][id].rows >= seen[1][id].rows {
				c.hold = rewritten
			}
		}
	}
	return nil
}
