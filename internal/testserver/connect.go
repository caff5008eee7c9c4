package testserver

import (
	"context"
	"database/sql"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"  // registers "postgres"
	_ "modernc.org/sqlite" // registers "sqlite"
)

// Connect opens a postgres://, mysql:// or sqlite: URL of this package through the
// plain driver, as an application would. One Exec may hold several statements.
func Connect(databaseURL string) (*sql.DB, error) {
	if path, ok := strings.CutPrefix(databaseURL, "sqlite:"); ok {
		file := url.URL{Path: path}
		return sql.Open("sqlite", "file:"+file.EscapedPath()+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)")
	}
	u, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "mysql" {
		return sql.Open("postgres", databaseURL)
	}
	c := mysql.NewConfig()
	c.Net, c.Addr, c.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	c.User = u.User.Username()
	c.Passwd, _ = u.User.Password()
	c.MultiStatements = true
	c.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func ping(ctx context.Context, databaseURL string) error {
	return execute(ctx, databaseURL, "SELECT 1")
}

// execute runs the statements on a connection that lasts no longer than they do.
func execute(ctx context.Context, databaseURL string, statements ...string) error {
	db, err := Connect(databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
