package main

import (
	"context"
	"database/sql"
	"errors"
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
	key      string // the columns of the primary key, in descending order
}

const storedArticles = 10_000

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
	t := &table{db: db, server: server.Name, url: url, articles: articles(storedArticles), key: "id DESC"}
	if err := db.QueryRowContext(ctx, "SELECT version()").Scan(&t.version); err != nil {
		return nil, err
	}
	t.version = strings.Fields(strings.TrimPrefix(t.version, "PostgreSQL"))[0]
	return t, t.store(ctx, "articles", t.articles)
}

// startTable starts a server of its own for a table, if the disk has room for so many
// rows. stop ends both.
func startTable(ctx context.Context, kind string, rows, bytesPerRow int) (t *table, stop func(), err error) {
	if err := checkSpace(rows, bytesPerRow); err != nil {
		return nil, nil, err
	}
	server, err := testserver.Start(ctx, kind, testserver.Options{Durable: true})
	if err != nil {
		return nil, nil, err
	}
	if t, err = newTable(ctx, server); err != nil {
		server.Stop()
		return nil, nil, err
	}
	return t, func() { _ = t.db.Close(); server.Stop() }, nil
}

func (t *table) store(ctx context.Context, name string, texts []article) error {
	var args []any
	for i, a := range texts {
		price := fmt.Sprintf("%d.%02d", wholePrice(i+1), i%100)
		updated := fmt.Sprintf("2025-%02d-%02d %02d:%02d:%02d", 1+i%12, 1+i%28, i%24, i%59, i%60)
		args = append(args, i+1, a.title, a.content, price, updated)
	}
	insert := "INSERT INTO " + name + " VALUES (?,?,?,?,?)" + strings.Repeat(",(?,?,?,?,?)", len(texts)-1)
	if t.server == "postgres" {
		insert = sqlx.Rebind(sqlx.DOLLAR, insert)
	}
	if err := t.exec(ctx, "DROP TABLE IF EXISTS "+name, t.create(name)); err != nil {
		return err
	}
	_, err := t.db.ExecContext(ctx, insert, args...)
	return err
}

func wholePrice(article int) int { return 1 + (article-1)*37%900 }

// An event lacks the price of one article in noPrice, and the time of one in noTime.
const noPrice, noTime = 11, 13

// payload selects an event's columns, other than its key, from the stored article a.
var payload = fmt.Sprintf(`a.title, a.content, CASE WHEN a.id %% %d > 0 THEN a.price END AS price,
	CASE WHEN a.id %% %d > 0 THEN a.updated END AS updated`, noPrice, noTime)

func (t *table) create(name string) string {
	instant := "datetime"
	if t.server == "postgres" {
		instant = "timestamptz"
	}
	return fmt.Sprintf(`CREATE TABLE %s (id bigint PRIMARY KEY, title varchar(200) NOT NULL,
		content text NOT NULL, price numeric(10,2), updated %s)`, name, instant)
}

var purgeBinaryLogs = []string{"FLUSH BINARY LOGS", "PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY"}

// fill makes the table anew and has it written to disk, so that no drain pays for
// the filling or for the drain before it.
func (t *table) fill(ctx context.Context, rows int) error {
	statements := []string{"DROP TABLE IF EXISTS event_adds"}
	if t.server == "mysql" {
		statements = append(append(statements, purgeBinaryLogs...), "SET sql_log_bin = 0")
	}
	statements = append(statements, t.create("event_adds"))
	for done := 0; done < rows; done += len(t.articles) {
		statements = append(statements, fmt.Sprintf(`INSERT INTO event_adds
			SELECT id + %d, %s FROM articles a WHERE id <= %d ORDER BY id`, done, payload, rows-done))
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
	err := t.db.QueryRowContext(ctx, "SELECT 1 FROM event_adds ORDER BY "+t.key+" LIMIT 1").Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return true, nil
	}
	return false, err
}

func (t *table) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// column returns the values of a query that has one column.
func column[T any](ctx context.Context, t *table, query string) (values []T, err error) {
	err = sqlx.NewDb(t.db, t.server).SelectContext(ctx, &values, query)
	return values, err
}
