package database

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func passwordOf(t testing.TB, target Target) string {
	if target.Dialect == Postgres {
		return must(postgresConfig(target.dsn))(t).Password
	}
	return target.password
}

func braced(s string) string { return "{" + strings.ReplaceAll(s, "}", "}}") + "}" }

func TestParse(t *testing.T) {
	dir := t.TempDir()
	file := "sqlite:" + filepath.Join(dir, "shop.db")
	for _, c := range [][3]string{
		{"postgres://feed:pw@db/shop", "postgres://feed@db:5432/shop", "pw"},
		{" PostgreSQL://feed@[::1]:6432/my%20shop?sslmode=require&password=a%26b ", "postgres://feed@[::1]:6432/my shop", "a&b"},
		{"postgres://feed:p%40ss@a:1,b:2/shop", "postgres://feed@a:1/shop", "p@ss"},
		{"postgres://me@corp:a@b:c/d#e%f?g 'h\\@db/shop", "postgres://me@corp@db:5432/shop", "a@b:c/d#e%f?g 'h\\"},
		{"postgres:///shop?host=/run/postgresql&user=feed&password=pw", "postgres://feed@/run/postgresql:5432/shop", "pw"},
		{"jdbc:postgresql://db/shop?user=feed&password=pw", "postgres://feed@db:5432/shop", "pw"},
		{"host=db user=feed password='a b;c=d' dbname=shop", "postgres://feed@db:5432/shop", "a b;c=d"},
		{"Driver={PostgreSQL Unicode};Server=db;Port=1;Database=shop;UID=feed;PWD={a;b}}=c};ReadOnly=0", "postgres://feed@db:1/shop", "a;b}=c"},
		{"mysql://feed:a@b/c#100%@db/shop", "mysql://feed@db:3306/shop", "a@b/c#100%"},
		{"mariadb://feed@db:1/shop?ssl-mode=REQUIRED&password=pw", "mysql://feed@db:1/shop", "pw"},
		{"mysql://feed:pw@/shop?socket=/run/mysqld.sock", "mysql://feed@/run/mysqld.sock/shop", "pw"},
		{"feed:a@b/c@tcp(db)/shop?parseTime=true", "mysql://feed@db:3306/shop", "a@b/c"},
		{"feed:pw@/shop", "mysql://feed@127.0.0.1:3306/shop", "pw"},
		{"server = db; user = feed; password = a=b ; database = shop; DRIVER = {MySQL ODBC 8.0 Driver};", "mysql://feed@db:3306/shop", "a=b"},
		{"sqlite:shop.db", file},
		{"sqlite://" + dir + "/shop.db", file},
		{"file:sh%6Fp.db?_pragma=journal_mode(WAL)", file},
		{"Driver=SQLite3 ODBC Driver;Database=shop.db", file},
	} {
		target, err := Parse(c[0], dir)
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
		} else if got := fmt.Sprintf("%#v", target); got != c[1] || passwordOf(t, target) != c[2] {
			t.Errorf("%s: got %s with the password %q", c[0], got, passwordOf(t, target))
		}
	}
}

func TestParseErrors(t *testing.T) {
	for s, want := range map[string]string{
		"":                                   "not a connection string",
		"shop.db":                            "sqlite:path",
		"sqlite::memory:":                    "no SQLite file",
		"oracle://u:hunter2@db/x":            "unknown kind of database",
		"postgres://u:hunter2/shop":          "malformed host or port",
		"postgres://u:hunter2@db:port/shop":  "malformed host or port",
		"postgres://u:hunter2@db:99999/shop": `wrong value for "port"`,
		"postgres://u:hunter2@db/shop?sslmode=maybe":  `wrong value for "sslmode"`,
		"postgres://u:pw@db/shop?password=hunter2@x":  "%40",
		"postgres://db/shop?password=hunter2%":        "malformed parameters",
		"host=db password=my hunter2":                 "password='…'",
		"mysql://u:hunter2@db:99999/shop":             "port from 1",
		"mysql://u:hunter2@db/shop?ssl-mode=maybe":    "VERIFY_CA",
		"mysql://u:hunter2@db/shop?strict=true":       "obsolete",
		"u:hunter2@tcp(db)/shop?timeout=hunter2":      "malformed MySQL settings",
		"DSN=shop;PWD=hunter2":                        "DSN=",
		"Server=db;PWD=hunter2":                       "no Driver",
		"Driver={SQL Server};PWD=hunter2":             "another database",
		"Driver={MySQL};PWD=my;hunter2;UID=u":         "{braces}",
		"Driver={MySQL};PWD={hunter2":                 "{braces}",
		"Driver={MySQL};PWD={my}hunter2":              "{braces}",
		"Driver={MySQL};PWD=hunter2;SSLCERT=mine.pem": "only TLS settings",
	} {
		if _, err := Parse(s, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", s, err, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.db"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("a.db", filepath.Join(dir, "link.db")); err != nil {
		t.Fatal(err)
	}
	groupOf := map[string]int{}
	for group, spellings := range [][]string{
		{"postgres://a:b@LOCALHOST/shop", "host=127.0.0.1 port=5432 dbname=shop user=c", "Driver=PostgreSQL;Server=localhost;Database=shop"},
		{"postgres://a:b@localhost/other"},
		{"postgres://a:b@localhost:1/shop"},
		{"mysql://a:b@localhost:5432/shop", "c@tcp(127.0.0.1:5432)/shop"},
		{"sqlite:a.db", "file:./a.db", "sqlite:link.db"},
	} {
		for _, s := range spellings {
			groupOf[must(Parse(s, dir))(t).Identity()] = group
		}
		if len(groupOf) != group+1 {
			t.Fatalf("after %v: %v", spellings, groupOf)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range []string{"Driver={MySQL};PWD={a}}b};", "postgres://u:p@h:1/d?a=b", "u:p@tcp(h)/d?tls=true", "host=h password='x'", "file:a?mode=ro", "}}{;= %41@"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if target, err := Parse(s, "/"); err == nil && target.Identity() == "" {
			t.Errorf("%q gives neither a target nor an error", s)
		}
		if strings.ContainsRune(s, 0) {
			return
		}
		for _, form := range []string{"Driver={MySQL};PWD=" + braced(s) + ";UID=u", "mysql://" + url.UserPassword("u", s).String() + "@h/d"} {
			if target, err := Parse(form, "/"); err != nil || target.password != s || target.user != "u" {
				t.Errorf("%q gives the password %q, %v", form, target.password, err)
			}
		}
	})
}

func TestEveryFormConnects(t *testing.T) {
	eachServer(t, func(t *testing.T, app *testserver.Database) {
		const password = "a@b:c/d#e%f;g} h"
		grantee, userURL := app.NewUser(t)
		u := must(url.Parse(userURL))(t)
		user := u.User.Username()
		forms := []string{
			fmt.Sprintf("%s://%s:%s@%s/%s", u.Scheme, user, password, u.Host, app.Name),
			fmt.Sprintf("Driver={%s};Server=%s;Port=%s;Database=%s;UID=%s;PWD=%s", app.Server, u.Hostname(), u.Port(), app.Name, user, braced(password)),
		}
		if app.Server == "postgres" {
			app.Exec(t, "ALTER USER "+grantee+" PASSWORD '"+password+"'")
			forms = append(forms, fmt.Sprintf("host=%s port=%s dbname=%s user=%s password='%s'", u.Hostname(), u.Port(), app.Name, user, password))
		} else {
			app.Exec(t, "ALTER USER "+grantee+" IDENTIFIED BY '"+password+"'", "GRANT SELECT ON "+app.Name+".* TO "+grantee)
			forms = append(forms, fmt.Sprintf("%s:%s@tcp(%s)/%s", user, password, u.Host, app.Name))
		}
		for _, form := range forms {
			if err := open(t, form, Options{}).PingContext(t.Context()); err != nil {
				t.Errorf("%s: %v", form, err)
			}
		}
	})
}
