// Package demo makes the small shop that `tablefeed demo` indexes.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tablefeed/tablefeed/internal/database"
)

//go:embed all:shop
var files embed.FS

// marker tells a folder that the demo made from one that holds users' own work.
const marker = ".tablefeed-demo"

// Words is a search whose result Change alters in three ways.
const Words = "kettle"

// Change is what happens in the shop between the two searches.
const Change = `  INSERT INTO products VALUES (9, 'Travel kettle', 'Folds flat and boils one mug.', 24.5);
  UPDATE products SET description = 'Now with a whistle. Boils two litres.' WHERE id = 1;
  DELETE FROM products WHERE id = 2;
`

// A Shop is the paths of a demo's files.
type Shop struct{ Config, Database string }

// Create makes the shop in a new or empty folder, or anew in one that it made before.
func Create(ctx context.Context, dir string) (Shop, error) {
	shop := Shop{filepath.Join(dir, "connector.ini"), filepath.Join(dir, "shop.db")}
	if err := makeRoom(dir); err != nil {
		return shop, err
	}
	sub, err := fs.Sub(files, "shop")
	if err == nil {
		err = os.CopyFS(dir, sub)
	}
	if err == nil {
		err = os.WriteFile(shop.Database, nil, 0o600)
	}
	if err != nil {
		return shop, err
	}
	schema, err := fs.ReadFile(sub, "shop.sql")
	if err != nil {
		return shop, err
	}
	return shop, shop.Exec(ctx, string(schema))
}

func makeRoom(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, marker)); err != nil {
		return fmt.Errorf("%s is not empty and holds no earlier demo; name a new folder", dir)
	}
	// The folder may have grown into a real set-up, whose state holds dead letters.
	original, err := files.ReadFile("shop/connector.ini")
	if err != nil {
		return err
	}
	if current, err := os.ReadFile(filepath.Join(dir, "connector.ini")); err == nil && string(current) != string(original) {
		return fmt.Errorf("the demo's configuration in %s has been edited; name a new folder, or remove that one", dir)
	}
	for _, name := range []string{"connector.ini", "product.tmpl", "shop.sql", "shop.db", "shop.db-wal", "shop.db-shm", "state", marker} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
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
