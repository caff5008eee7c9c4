package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"strconv"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// The key tables find documents for patches, and the first patch makes them. Triggers
// note which documents have changed since their keys were taken, so that no writer
// need know of keys, not even an older tablefeed. A swap drops the triggers with
// their table, and the next patch starts again.
const keySchema = `
	DROP TABLE IF EXISTS key_shapes; DROP TABLE IF EXISTS keys; DROP TABLE IF EXISTS keys_stale;
	CREATE TABLE key_shapes (names TEXT PRIMARY KEY) WITHOUT ROWID;
	CREATE TABLE keys (id INTEGER, hash INTEGER, PRIMARY KEY (id, hash)) WITHOUT ROWID;
	CREATE INDEX keys_by_hash ON keys (hash);
	CREATE TABLE keys_stale (id INTEGER PRIMARY KEY);
	CREATE TRIGGER keys_insert AFTER INSERT ON documents BEGIN INSERT OR IGNORE INTO keys_stale VALUES (new.id); END;
	CREATE TRIGGER keys_update AFTER UPDATE ON documents BEGIN INSERT OR IGNORE INTO keys_stale VALUES (new.id); END;
	CREATE TRIGGER keys_delete AFTER DELETE ON documents BEGIN INSERT OR IGNORE INTO keys_stale VALUES (old.id); END;`

// keyPage is how many documents get their keys in one transaction. Apply has a
// turn between two, and a stop loses only the last. A test lowers it.
var keyPage = 20_000

// updateKeys does one page of the work, and reports whether the keys now serve the searches.
// It returns every shape that has keys.
func updateKeys(ctx context.Context, tx *sql.Tx, searches []sink.Search) (shapes []sink.Shape, done bool, err error) {
	if err := addShapes(ctx, tx, searches); err != nil {
		return nil, false, err
	}
	var list []byte
	if err := tx.QueryRowContext(ctx, `SELECT json_group_array(json(names)) FROM key_shapes`).Scan(&list); err != nil {
		return nil, false, err
	}
	if err := json.Unmarshal(list, &shapes); err != nil {
		return nil, false, err
	}
	n, last, err := takeKeys(ctx, tx, shapes)
	if err != nil {
		return nil, false, err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM keys_stale WHERE id <= ?`, last)
	return shapes, n < keyPage, err
}

// addShapes makes every document stale if a search has a new shape.
func addShapes(ctx context.Context, tx *sql.Tx, searches []sink.Search) error {
	var watched bool
	err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'keys_insert')`).Scan(&watched)
	if err == nil && !watched {
		_, err = tx.ExecContext(ctx, keySchema)
	}
	if err != nil {
		return err
	}
	for _, search := range searches {
		names, err := json.Marshal(search.Shape)
		if err != nil {
			return err
		}
		result, err := tx.ExecContext(ctx, `INSERT OR IGNORE INTO key_shapes VALUES (?)`, string(names))
		if err != nil {
			return err
		}
		added, err := result.RowsAffected()
		if added > 0 {
			_, err = tx.ExecContext(ctx, `INSERT OR IGNORE INTO keys_stale SELECT id FROM documents`)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeKeys returns how many stale documents it has dealt with, and the last id. A key
// that is still right is not written.
func takeKeys(ctx context.Context, tx *sql.Tx, shapes []sink.Shape) (n int, id int64, err error) {
	forget, err := tx.PrepareContext(ctx, `DELETE FROM keys WHERE id = ? AND hash NOT IN (SELECT value FROM json_each(?))`)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = forget.Close() }()
	learn, err := tx.PrepareContext(ctx, `INSERT OR IGNORE INTO keys SELECT ?, value FROM json_each(?)`)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = learn.Close() }()
	rows, err := tx.QueryContext(ctx, `SELECT id, fields FROM keys_stale LEFT JOIN documents USING (id) ORDER BY id LIMIT ?`, keyPage)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = rows.Close() }()
	for ; rows.Next(); n++ {
		var fields []byte
		if err := rows.Scan(&id, &fields); err != nil {
			return 0, 0, err
		}
		var keys []sink.Key
		for _, shape := range shapes {
			keys = shape.AppendKeys(keys, fields)
		}
		list := keyList(keys)
		if _, err := forget.ExecContext(ctx, id, list); err != nil {
			return 0, 0, err
		}
		if _, err := learn.ExecContext(ctx, id, list); err != nil {
			return 0, 0, err
		}
	}
	return n, id, rows.Err()
}

// keyList returns a JSON array, which makes any number of keys one parameter.
func keyList(keys []sink.Key) string {
	list := []byte{'['}
	for i, key := range keys {
		if i > 0 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(list, int64(key), 10)
	}
	return string(append(list, ']'))
}
