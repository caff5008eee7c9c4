package state

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

// A migration is the statements that take the schema from one version to the
// next. MySQL commits each change to a table by itself, so there they must be safe
// to run again, after a crash or by two processes at once.
type migration []string

// migrations lists every version of the schema, from 1. Stores in use have run
// these very statements: never change one, but append another.
func migrations(d *database.Dialect) []migration {
	return []migration{version1(d), version2(d)}
}

// storeTable has one row: the schema's version, and the last number that was used
// for a letter's ID or ordinal, or for the revision of a job or a subscription.
// Writers take turns by locking that row.
var storeTable = table{
	name:    "tablefeed_store",
	columns: `id INTEGER PRIMARY KEY, version INTEGER NOT NULL, counter BIGINT NOT NULL`,
}

func version1(d *database.Dialect) migration {
	tables := []table{{
		name: "tablefeed_letters",
		columns: `id {key} PRIMARY KEY, ordinal BIGINT NOT NULL,
			status VARCHAR(16) NOT NULL, attempts INTEGER NOT NULL, created BIGINT NOT NULL,
			task {bytes}, task_hash {hash} NOT NULL, folded_task_hash {hash} NOT NULL,
			destination_hash {hash} NOT NULL, reference_hash {hash}, event_hash {hash} NOT NULL,
			body_size BIGINT NOT NULL`,
		indexes: []index{
			{"ordinal", "ordinal"},
			{"status", "status, ordinal"},
			{"destination", "destination_hash, status, ordinal"},
			{"reference", "reference_hash"},
			{"event", "event_hash"},
		},
	}, {
		name: "tablefeed_letter_parts",
		columns: `letter_id BIGINT NOT NULL, body_offset BIGINT NOT NULL, data {bytes} NOT NULL,
			PRIMARY KEY (letter_id, body_offset)`,
	}, {
		name: "tablefeed_progress",
		columns: `task_hash {hash} PRIMARY KEY, task {bytes},
			last_success BIGINT NOT NULL, caught_up BIGINT NOT NULL, last_error {bytes}`,
	}, {
		// A job has one row for each part of its body.
		name: "tablefeed_jobs",
		columns: `folded_task_hash {hash} NOT NULL, kind_hash {hash} NOT NULL, body_offset BIGINT NOT NULL,
			revision BIGINT NOT NULL, data {bytes} NOT NULL, PRIMARY KEY (folded_task_hash, kind_hash, body_offset)`,
	}}
	return createAll(d, tables)
}

func version2(d *database.Dialect) migration {
	return createAll(d, []table{ticketsTable, subscriptionsTable, seenTable, seenPagesTable, messagesTable})
}

func createAll(d *database.Dialect, tables []table) (m migration) {
	for _, t := range tables {
		m = append(m, t.create(d)...)
	}
	return m
}

type table struct {
	name, columns string
	indexes       []index
}

type index struct{ suffix, columns string }

func (t table) create(d *database.Dialect) []string {
	types := map[*database.Dialect]*strings.Replacer{
		database.Postgres: strings.NewReplacer("{key}", "BIGINT", "{bytes}", "BYTEA", "{hash}", "BYTEA", "{text}", "TEXT"),
		database.MySQL:    strings.NewReplacer("{key}", "BIGINT", "{bytes}", "LONGBLOB", "{hash}", "BINARY(32)", "{text}", "LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"),
		database.SQLite:   strings.NewReplacer("{key}", "INTEGER", "{bytes}", "BLOB", "{hash}", "BLOB", "{text}", "TEXT"),
	}
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s", t.name, types[d].Replace(strings.Join(strings.Fields(t.columns), " ")))
	if d == database.MySQL {
		for _, i := range t.indexes {
			create += fmt.Sprintf(", INDEX %s_%s (%s)", t.name, i.suffix, i.columns)
		}
		return []string{create + ") ENGINE=InnoDB"}
	}
	statements := []string{create + ")"}
	for _, i := range t.indexes {
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s_%s ON %[1]s (%[3]s)", t.name, i.suffix, i.columns))
	}
	return statements
}

// ErrNewer means that the store has a schema that this release does not know.
var ErrNewer = errors.New("a newer tablefeed has written the state")

func versionError(found, known int) error {
	return fmt.Errorf("%w (schema version %d, where this one knows %d); upgrade tablefeed", ErrNewer, found, known)
}

func (s *Store) migrate(ctx context.Context, all []migration) error {
	version, _, err := s.reader().header(ctx)
	switch {
	case err != nil && database.Classify(err) != database.Rejected: // as a missing table is
		return err
	case version == len(all):
		return nil
	case version > len(all):
		return versionError(version, len(all))
	}
	err = s.transact(ctx, func(tx session) error { return tx.migrate(ctx, all) })
	if err != nil && database.Classify(err) == database.Rejected {
		return fmt.Errorf("%w; the user must be allowed to create, read and write the tables tablefeed_*", err)
	}
	return err
}

func (s session) migrate(ctx context.Context, all []migration) error {
	const firstRow = `INSERT INTO tablefeed_store (id, version, counter) VALUES (1, 0, 0) `
	prepare := storeTable.create(s.dialect)
	switch s.dialect {
	case database.MySQL:
		prepare = append(prepare, firstRow+`ON DUPLICATE KEY UPDATE id = id`)
	case database.Postgres:
		// Two transactions that create one table collide, even with IF NOT EXISTS.
		prepare = append([]string{`SELECT pg_advisory_xact_lock(hashtext('tablefeed'), hashtext('schema'))`}, prepare...)
		fallthrough
	default:
		prepare = append(prepare, firstRow+`ON CONFLICT (id) DO UPDATE SET id = 1`)
	}
	if err := s.execAll(ctx, prepare); err != nil {
		return err
	}
	version, _, err := s.header(ctx)
	if err != nil {
		return err
	}
	if version > len(all) {
		return versionError(version, len(all))
	}
	for ; version < len(all); version++ {
		if err := s.execAll(ctx, all[version]); err != nil {
			return fmt.Errorf("migrate to version %d: %w", version+1, err)
		}
		if err := s.exec(ctx, `UPDATE tablefeed_store SET version = ? WHERE version = ?`, version+1, version); err != nil {
			return err
		}
	}
	return nil
}

func (s session) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := s.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
