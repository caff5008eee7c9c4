package database

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDataSources(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"mine.ini": "\ufeff[Shop]\r\n; Port=1\r\nDriver = Ours\r\nServername = db\r\nPort=\r\nDatabase=shop\r\nUsername=feed\r\nPassword=\"a;b#c\"\r\n",
		"odbc.ini": "[shop]\nDriver=MySQL\nPort=9\n[stock]\nDriver=/opt/postgres/libmaodbc.so\nSERVER=m\nDATABASE=stock\nUSER=u\n" +
			"[file]\nDriver=SQLite3\nDatabase=shop.db\n[other]\nDriver=FreeTDS\n[bare]\nServer=x\n" +
			"[schema]\nDriver=PostgreSQL\nConnSettings=SET search_path=b\n",
		"odbcinst.ini": "[Ours]\nDriver=psqlodbcw.so\n[FreeTDS]\nDriver=libtdsodbc.so\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", dir)
	t.Setenv("ODBCINI", filepath.Join(dir, "mine.ini"))
	t.Setenv("ODBCSYSINI", dir)
	t.Setenv("ODBCINSTINI", "")

	for _, c := range [][3]string{
		{"DSN=SHOP", "postgres://feed@db:5432/shop", `"a;b#c"`},
		{"dsn=shop;Driver=MySQL;UID=me;PWD=pw;Server=b", "postgres://me@b:5432/shop", "pw"},
		{"Driver=MySQL;DSN=shop;Server=b;Database=d;UID=me", "mysql://me@b:3306/d", ""},
		{"DSN=stock;PWD=pw", "mysql://u@m:3306/stock", "pw"},
		{"DSN=file", "sqlite:" + filepath.Join(dir, "shop.db"), ""},
	} {
		if got := must(Parse(c[0], dir))(t); got.String() != c[1] || passwordOf(t, got) != c[2] {
			t.Errorf("%s: got %s with %q", c[0], got, passwordOf(t, got))
		}
	}
	for written, want := range map[string]string{
		"DSN=other": "another database", "DSN=bare": "has no Driver", "DSN=schema": "ConnSettings", "DSN=hunter2": "DSN=", "FILEDSN=x": "FILEDSN",
	} {
		if _, err := Parse(written, dir); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", written, err, want)
		}
	}
}
