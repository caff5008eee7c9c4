package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrNoIndex means that nothing has created the index yet.
var ErrNoIndex = errors.New("there is no index yet")

const (
	applicationID = 0x54464958 // "TFIX"
	formatVersion = 1
	tokenizer     = `tokenize = 'unicode61 remove_diacritics 2'`
)

var schema = fmt.Sprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT;",
	live.create(), applicationID, formatVersion)

// tables are the quoted names of the pair that makes one index.
type tables struct{ documents, words string }

var live = tables{"documents", "words"}

// The words table keeps no copy of the text, which appendText can make again
// from the fields. Its rowid is the document's id. Merging 16 segments at a time,
// where FTS5 would merge 4, rewrites each word half as often.
func (t tables) create() string {
	return fmt.Sprintf(`
		CREATE TABLE %[1]s (id INTEGER PRIMARY KEY, reference TEXT NOT NULL UNIQUE, fields TEXT NOT NULL);
		CREATE VIRTUAL TABLE %[2]s USING fts5(text, content = '', contentless_delete = 1, %[3]s);
		INSERT INTO %[2]s (%[2]s, rank) VALUES ('hashsize', 4194304);
		INSERT INTO %[2]s (%[2]s, rank) VALUES ('automerge', 16), ('crisismerge', 32);`, t.documents, t.words, tokenizer)
}

func (t tables) drop() string {
	return fmt.Sprintf("DROP TABLE %s; DROP TABLE %s;", t.documents, t.words)
}

func (t tables) rename(to tables) string {
	return fmt.Sprintf("ALTER TABLE %s RENAME TO %s; ALTER TABLE %s RENAME TO %s;", t.documents, to.documents, t.words, to.words)
}

const (
	// The driver rounds each cached page up to twice its size, so the cache is small.
	writerOptions = "_txlock=immediate&_pragma=synchronous(FULL)&_pragma=fullfsync(1)" +
		"&_pragma=cache_size(-3072)&_pragma=journal_size_limit(67108864)"
	// With mode=ro a reader would leave SQLite's -wal and -shm files behind.
	// A reader seldom returns to a page, and reuses a buffer faster than it gets one.
	readerOptions = "_pragma=query_only(1)&_pragma=cache_size(-256)"
)

func connect(path, options string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	name := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=rw&_pragma=busy_timeout(10000)&" + options,
	}
	db, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

func openReader(ctx context.Context, path string) (*sql.DB, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, noIndex(path)
	}
	db, err := connect(path, readerOptions)
	if err != nil {
		return nil, err
	}
	if err := checkFormat(ctx, db, path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func noIndex(path string) error {
	return fmt.Errorf("%w at %s; `tablefeed run` creates it", ErrNoIndex, path)
}

// checkFormat accepts only an index that this program can read. An empty
// database gives ErrNoIndex.
func checkFormat(ctx context.Context, db *sql.DB, path string) error {
	var application, version, objects int
	err := db.QueryRowContext(ctx, `
		SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &objects)
	// SQLite takes a file of one byte for an empty one.
	info, missing := os.Stat(path)
	oneByte := missing == nil && info.Size() == 1
	failure, _ := errors.AsType[*sqlite.Error](err)
	switch {
	case err != nil && (failure == nil || failure.Code() != sqlite3.SQLITE_NOTADB):
		return fmt.Errorf("open index %s: %w", path, err)
	case err == nil && application == 0 && version == 0 && objects == 0 && !oneByte:
		return noIndex(path)
	case application != applicationID:
		return fmt.Errorf("%s is not a tablefeed index; choose another path", path)
	case version != formatVersion:
		return fmt.Errorf("index %s has format version %d, and this program reads version %d; upgrade tablefeed", path, version, formatVersion)
	}
	return nil
}
