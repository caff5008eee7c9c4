package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A table is event_adds. Its row with id n holds articles[(n-1) % len(articles)].
type table struct {
	db       *sql.DB
	server   string
	version  string
	url      string
	articles []article
}

// newTable stores the articles in a table of their own, from which the server fills
// event_adds much faster than a client could.
func newTable(ctx context.Context, server *testserver.Server) (*table, error) {
	url, err := testserver.CreateDatabase(ctx, server.URL, "bench")
	if err != nil {
		return nil, err
	}
	db, err := testserver.Connect(url)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // FLUSH and UNLOCK must share a session.
	t := &table{db: db, server: server.Name, url: url, articles: articles(10_000)}
	if err := db.QueryRowContext(ctx, "SELECT version()").Scan(&t.version); err != nil {
		return nil, err
	}
	t.version = strings.Fields(strings.TrimPrefix(t.version, "PostgreSQL"))[0]

	var args []any
	for i, a := range t.articles {
		price := fmt.Sprintf("%d.%02d", 1+i*37%900, i%100)
		updated := fmt.Sprintf("2025-%02d-%02d %02d:%02d:%02d", 1+i%12, 1+i%28, i%24, i%59, i%60)
		args = append(args, i+1, a.title, a.content, price, updated)
	}
	insert := "INSERT INTO articles VALUES (?,?,?,?,?)" + strings.Repeat(",(?,?,?,?,?)", len(t.articles)-1)
	if t.server == "postgres" {
		insert = sqlx.Rebind(sqlx.DOLLAR, insert)
	}
	if err := t.exec(ctx, t.create("articles")); err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, insert, args...)
	return t, err
}

func (t *table) create(name string) string {
	instant := "datetime"
	if t.server == "postgres" {
		instant = "timestamptz"
	}
	return fmt.Sprintf(`CREATE TABLE %s (id bigint PRIMARY KEY, title varchar(200) NOT NULL,
		content text NOT NULL, price numeric(10,2) NOT NULL, updated %s NOT NULL)`, name, instant)
}

// fill makes the table anew and has it written to disk, so that no drain pays for
// the filling or for the drain before it.
func (t *table) fill(ctx context.Context, rows int) error {
	statements := []string{"DROP TABLE IF EXISTS event_adds"}
	if t.server == "mysql" {
		statements = append(statements, "FLUSH BINARY LOGS", "PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY")
	}
	statements = append(statements, t.create("event_adds"))
	for done := 0; done < rows; done += len(t.articles) {
		statements = append(statements, fmt.Sprintf(`INSERT INTO event_adds
			SELECT id + %d, title, content, price, updated FROM articles WHERE id <= %d ORDER BY id`, done, rows-done))
	}
	if t.server == "postgres" {
		statements = append(statements, "VACUUM ANALYZE event_adds", "CHECKPOINT")
	} else {
		statements = append(statements, "ANALYZE TABLE event_adds", "FLUSH TABLES event_adds FOR EXPORT", "UNLOCK TABLES")
	}
	return t.exec(ctx, statements...)
}

// empty looks from the end of the key, where it finds a row at once for as long as a drain lasts.
func (t *table) empty(ctx context.Context) (bool, error) {
	var last sql.NullInt64
	err := t.db.QueryRowContext(ctx, "SELECT max(id) FROM event_adds").Scan(&last)
	return !last.Valid, err
}

func (t *table) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}
