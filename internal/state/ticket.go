package state

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
)

// A ticket has one row for each part of its body.
var ticketsTable = table{
	name: "tablefeed_tickets",
	columns: `owner_hash {hash} NOT NULL, number BIGINT NOT NULL, body_offset BIGINT NOT NULL,
		data {bytes} NOT NULL, PRIMARY KEY (owner_hash, number, body_offset)`,
}

// Tickets returns the bodies, by number, in which an owner keeps the IDs of the
// events that it has sent but not settled.
func (s *Store) Tickets(ctx context.Context, owner string) (map[int64][]byte, error) {
	bodies := map[int64][]byte{}
	const query = `SELECT number, data FROM tablefeed_tickets WHERE owner_hash = ? ORDER BY number, body_offset`
	err := s.reader().each(ctx, query, []any{foldedHash(owner)}, func(rows *sql.Rows) error {
		var number int64
		var data sql.RawBytes
		err := rows.Scan(&number, &data)
		bodies[number] = append(bodies[number], data...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read event ids: %w", err)
	}
	return bodies, nil
}

// SaveTickets replaces some of an owner's tickets at one stroke. An empty body deletes one.
func (s *Store) SaveTickets(ctx context.Context, owner string, bodies map[int64][]byte) error {
	if len(bodies) == 0 {
		return nil
	}
	var parts [][]any
	for number, body := range bodies {
		for offset := 0; offset < len(body); offset += partSize {
			parts = append(parts, []any{foldedHash(owner), number, offset, body[offset:min(offset+partSize, len(body))]})
		}
	}
	err := s.write(ctx, 0, func(tx session, _ int64) error {
		numbers := idList(slices.Collect(maps.Keys(bodies)))
		if err := tx.exec(ctx, `DELETE FROM tablefeed_tickets WHERE owner_hash = ? AND number IN `+numbers, foldedHash(owner)); err != nil {
			return err
		}
		return tx.insert(ctx, `tablefeed_tickets (owner_hash, number, body_offset, data)`, parts)
	})
	if err != nil {
		return fmt.Errorf("save event ids: %w", err)
	}
	return nil
}
