// Package demo makes the small shop that `tablefeed demo` indexes.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

//go:embed shop.sql
var schema string

// marker tells a folder that the demo made from one that holds users' own work.
// It is a copy of the configuration as the demo left it.
const marker = ".tablefeed-demo"

// Words is a search whose result Change alters in three ways.
const Words = "kettle"

// Change is what happens in the shop between the two searches.
const Change = `  INSERT INTO products VALUES (9, 'Travel kettle', 'Folds flat and boils one mug.', 24.5);
  INSERT INTO tags VALUES (1, 'whistles');
  DELETE FROM products WHERE id = 2;
`

// A Shop is the paths of a demo's files.
type Shop struct{ Config, Database, marker string }

// Create makes the shop's database in a new or empty folder, or anew in one that
// it made before.
func Create(ctx context.Context, dir string) (Shop, error) {
	shop := Shop{filepath.Join(dir, "connector.ini"), filepath.Join(dir, "shop.db"), filepath.Join(dir, marker)}
	if err := shop.makeRoom(dir); err != nil {
		return shop, err
	}
	if err := errors.Join(os.WriteFile(shop.marker, nil, 0o600), os.WriteFile(shop.Database, nil, 0o600)); err != nil {
		return shop, err
	}
	return shop, shop.Exec(ctx, schema)
}

func (s Shop) makeRoom(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return os.MkdirAll(dir, 0o750)
	}
	if err != nil {
		return err
	}
	original, err := os.ReadFile(s.marker)
	if err != nil {
		return fmt.Errorf("%s is not empty and holds no earlier demo; name a new folder", dir)
	}
	// The folder may have grown into a real set-up, whose state holds dead letters.
	if current, err := os.ReadFile(s.Config); err == nil && !bytes.Equal(current, original) {
		return fmt.Errorf("the demo's configuration in %s has been edited; name a new folder, or remove that one", dir)
	}
	for _, name := range []string{"connector.ini", "install.sql", "uninstall.sql", "shop.db", "shop.db-wal", "shop.db-shm", "state"} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Seal turns the page on, and notes the configuration as the demo's own.
func (s Shop) Seal(ctx context.Context) error {
	config, err := os.ReadFile(s.Config)
	if err != nil {
		return err
	}
	const header = "\n[Connector]\n"
	config = bytes.Replace(config, []byte(header), []byte(header+"; The address of the page, the API and the metrics.\nListen="+freeAddress(ctx)+"\n"), 1)
	return errors.Join(os.WriteFile(s.Config, config, 0o600), os.WriteFile(s.marker, config, 0o600))
}

// freeAddress is the usual one, unless something has taken it.
func freeAddress(ctx context.Context) string {
	const usual = "127.0.0.1:7480"
	for _, address := range []string{usual, "127.0.0.1:0"} {
		if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address); err == nil {
			defer listener.Close()
			return listener.Addr().String()
		}
	}
	return usual
}

// Exec runs statements as the shop's application would.
func (s Shop) Exec(ctx context.Context, statements string) error {
	db, err := database.Open(database.SQLiteFile(s.Database), database.Options{Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statements)
	return err
}
