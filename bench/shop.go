package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

// A shop is the tables products, tags, variants and products_events, on PostgreSQL.
// The product with id n is like products[(n-1) % len(products)].
type shop struct {
	*table
	rows     int
	products []product
}

// create has the server copy the sample products, as table.fill does the articles.
// The three tables are only read afterwards, so it changes no measurement that they are
// unlogged and their foreign keys not validated.
func (s *shop) create(ctx context.Context) error {
	samples, err := json.Marshal(s.products)
	if err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `CREATE TABLE samples AS SELECT * FROM jsonb_to_recordset($1::text::jsonb)
		AS p("ID" bigint, "Name" text, "Description" text, "Tags" jsonb, "Variants" jsonb)`, string(samples)); err != nil {
		return err
	}
	db, err := testserver.Connect(s.url)
	if err != nil {
		return err
	}
	defer db.Close()
	group, filling := errgroup.WithContext(ctx)
	for _, t := range []struct{ name, key, columns, sample, index string }{
		{
			"products", "id", "name, description, price, updated, true AS published",
			`"Name" AS name, "Description" AS description, price, updated FROM samples JOIN articles ON id = "ID"`,
			"ALTER TABLE products ADD PRIMARY KEY (id)",
		},
		{
			"tags", "product_id", "tag",
			`"Tag" AS tag FROM samples, jsonb_to_recordset("Tags") AS t("Tag" text)`,
			"CREATE INDEX ON tags (product_id)",
		},
		{
			"variants", "product_id", "sku, stock",
			`"SKU" AS sku, "Stock" AS stock FROM samples, jsonb_to_recordset("Variants") AS v("SKU" text, "Stock" int)`,
			"CREATE INDEX ON variants (product_id)",
		},
	} {
		group.Go(func() error {
			// OFFSET 0 keeps the loop over the copies outermost, and so the rows in key order.
			return (&table{db: db}).exec(filling,
				fmt.Sprintf(`CREATE TABLE sample_%s AS SELECT "ID", %s ORDER BY 1`, t.name, t.sample),
				fmt.Sprintf(`CREATE UNLOGGED TABLE %[1]s AS SELECT copy.* FROM generate_series(0, %[4]d - 1, %[5]d) AS done,
					LATERAL (SELECT "ID" + done AS %[2]s, %[3]s FROM sample_%[1]s WHERE "ID" <= %[4]d - done OFFSET 0) AS copy`,
					t.name, t.key, t.columns, s.rows, len(s.products)),
				"VACUUM (FREEZE, ANALYZE) "+t.name, t.index)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.exec(ctx,
		"ALTER TABLE tags ADD FOREIGN KEY (product_id) REFERENCES products NOT VALID",
		"ALTER TABLE variants ADD FOREIGN KEY (product_id) REFERENCES products NOT VALID",
		"CREATE TABLE products_events (event_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id bigint NOT NULL)",
		"CHECKPOINT")
}

// fillEvents adds one event for each product, in the order of their ids.
func (s *shop) fillEvents(ctx context.Context) error {
	return s.exec(ctx,
		fmt.Sprintf("INSERT INTO products_events OVERRIDING SYSTEM VALUE SELECT n, n FROM generate_series(1, %d) AS n", s.rows),
		"VACUUM ANALYZE products_events", "CHECKPOINT")
}

func (s *shop) noEvents(ctx context.Context) (bool, error) {
	var last sql.NullInt64
	err := s.db.QueryRowContext(ctx, "SELECT max(event_id) FROM products_events").Scan(&last)
	return !last.Valid, err
}
