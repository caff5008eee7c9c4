package capture

import (
	"flag"
	"fmt"
	"testing"
)

var bulkRows = flag.Int("rows", 100_000, "the size of a bulk write in BenchmarkTriggers")

// BenchmarkTriggers times the application's writes, each one statement and one
// commit, without and with triggers on products and a child table.
func BenchmarkTriggers(b *testing.B) {
	for _, server := range []string{"postgres", "mariadb", "mysql", "sqlite"} {
		b.Run(server, func(b *testing.B) {
			for _, rows := range []int{1, *bulkRows} {
				for _, write := range []string{"insert", "update", "update-child", "delete"} {
					for _, triggers := range []bool{false, true} {
						b.Run(fmt.Sprintf("rows=%d/%s/triggers=%t", rows, write, triggers), func(b *testing.B) {
							benchmarkWrite(b, newRig(b, server), write, rows, triggers)
						})
					}
				}
			}
		})
	}
}

func benchmarkWrite(b *testing.B, r *rig, write string, rows int, triggers bool) {
	r.DB.SetMaxOpenConns(1)
	key := "int"
	if r.Server == "sqlite" {
		key = "INTEGER" // the rowid
	}
	r.exec("CREATE TABLE products (id "+key+" PRIMARY KEY, name varchar(50), description text, price int)",
		"CREATE TABLE tags (product_id int, tag varchar(50), weight int, PRIMARY KEY (product_id, tag), FOREIGN KEY (product_id) REFERENCES products (id))",
		"CREATE TABLE numbers (n "+key+" PRIMARY KEY)")
	values := fmt.Sprintf("'a cast iron pan', '%0200d', 1", 0)
	// fill adds the products from first on.
	fill := func(first, count int) string {
		if count == 1 {
			return fmt.Sprintf("INSERT INTO products VALUES (%d, %s)", first, values)
		}
		return fmt.Sprintf("INSERT INTO products SELECT n + %d, %s FROM numbers WHERE n <= %d", first-1, values, count)
	}
	stock := max(rows, 1000)
	r.exec("INSERT INTO numbers "+numbers(stock), fill(1, stock))
	if write == "update-child" {
		r.exec("INSERT INTO tags SELECT id, 'iron', 1 FROM products")
	}
	if triggers {
		r.install("products", "tags")
	}
	done := 0
	for ; b.Loop(); done++ {
		first := 1 + done*rows%stock
		switch write {
		case "insert":
			r.Exec(b, fill(1+stock+done*rows, rows))
		case "update":
			r.Exec(b, fmt.Sprintf("UPDATE products SET price = price + 1 WHERE id BETWEEN %d AND %d", first, first+rows-1))
		case "update-child":
			r.Exec(b, fmt.Sprintf("UPDATE tags SET weight = weight + 1 WHERE product_id BETWEEN %d AND %d", first, first+rows-1))
		case "delete":
			if first == 1 && done > 0 {
				b.StopTimer()
				r.exec(fill(1, stock))
				b.StartTimer()
			}
			r.Exec(b, fmt.Sprintf("DELETE FROM products WHERE id BETWEEN %d AND %d", first, first+rows-1))
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(done*rows), "µs/row")
	if triggers && r.rows("SELECT COUNT(*) FROM products_events")[0] == "0" {
		b.Fatal("the triggers did not fire")
	}
}
