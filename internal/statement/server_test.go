package statement

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// A server has the events 1 to 5, and products for the first three.
type server struct {
	*testing.T
	db *testserver.Database
	d  *database.Dialect
}

func eachServer(t *testing.T, test func(s server, letter string)) {
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		d := dialects[rune(db.Server[0])]
		db.Exec(t,
			"CREATE TABLE e (id INT PRIMARY KEY, op VARCHAR(9), "+d.Quote("order")+" INT, day DATE)",
			`INSERT INTO e VALUES (1, 'add', 10, '2020-01-01'), (2, 'add', 20, '2020-01-02'), (3, 'del', 30, '2020-01-03'),
				(4, 'add', NULL, '2999-01-04'), (5, NULL, 50, '2020-01-05')`,
			"CREATE TABLE p (id INT PRIMARY KEY, name VARCHAR(9))",
			"INSERT INTO p VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		test(server{t, db, d}, db.Server[:1])
	})
}

// rows returns the result's rows, sorted, with their cells joined by commas.
func (s server) rows(query string) (all []string) {
	s.Helper()
	rows, err := s.db.DB.QueryContext(s.Context(), query)
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, pointers := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			pointers[i] = &cells[i]
		}
		err = rows.Scan(pointers...)
		var row strings.Builder
		for _, cell := range cells {
			row.WriteString(cell.String + ",")
		}
		all = append(all, row.String())
	}
	if err != nil || rows.Err() != nil {
		s.Fatalf("%s: %v, %v", query, err, rows.Err())
	}
	slices.Sort(all)
	return all
}

// expect compares the first column of the result, a digit in each row.
func (s server) expect(query, want string) {
	s.Helper()
	var got strings.Builder
	for _, row := range s.rows(query) {
		got.WriteString(row[:1])
	}
	if got.String() != want {
		s.Errorf("%s\ngives %q, want %q", query, got.String(), want)
	}
}

func TestDerivedQueriesOnServers(t *testing.T) {
	eachServer(t, func(s server, letter string) {
		for _, c := range []struct {
			in, sql        string
			plain          bool
			rows, filtered string
		}{
			{"pms", "SELECT * FROM e ORDER BY id LIMIT 2; -- all", true, "12345", "12345"},
			{"pms", "SELECT id -- key\nFROM e -- table\nWHERE op = 'del' OR id = 2 -- which", true, "23", "23"},
			{"pm", "SELECT x.id, upper(op) u FROM e x WHERE x.order BETWEEN 10 AND 30 AND op <> 'del'", true, "12", "12"},
			{"s", "SELECT x.id, upper(op) u FROM e x WHERE x.[ORDER] BETWEEN 10 AND 30 AND op <> 'del'", true, "12", "12"},
			{"pms", "SELECT id FROM e WHERE op = 'add' AND day < CURRENT_DATE", true, "12", "12"},
			{"pms", "SELECT id FROM e WHERE CASE WHEN op = 'add' AND id > 1 THEN 0 ELSE 1 END = 1", true, "135", "135"},
			{"pm", "(SELECT id FROM e WHERE EXTRACT(day FROM day) > 3 LIMIT 1 FOR UPDATE)", true, "45", "45"},
			{"p", "SELECT id FROM ONLY e WHERE op IS DISTINCT FROM $$add$$ AND day::text <> E'\\''", true, "35", "35"},
			{"m", "SELECT id FROM e USE INDEX (PRIMARY) WHERE op = \"add\" && id > 3--0 || id = 3 # x", true, "34", "34"},
			{"s", "SELECT id, id * 2 AS twice, 'x' AS op FROM [e] WHERE twice > 2 AND op = 'add'", true, "24", "124"},
			{"pms", "SELECT e.id, name FROM e JOIN p ON p.id = e.id WHERE op = 'add' AND name <> 'a'", false, "2", "124"},
			{"pms", "SELECT max(id) AS id FROM e WHERE op IS NOT NULL GROUP BY op ORDER BY 1", false, "34", "1234"},
			{"pms", "WITH c AS (SELECT CURRENT_DATE AS due) SELECT id FROM e, c WHERE day < due", false, "1235", "12345"},
			{"p", "SELECT DISTINCT ON (op) id, random() FROM e WHERE id < 5 ORDER BY op, id DESC", false, "34", "1234"},
			{"p", "SELECT id, date_trunc('day', now()) - day, 'now'::timestamp, x.now FROM e, (SELECT now()) x", false, "12345", "12345"},
			{"m", "SELECT id, NOW(6), SYSDATE(6), NOW() - INTERVAL 1 DAY FROM e WHERE id = 1", false, "1", "1"},
			{"s", "SELECT id, strftime('%f', 'now'), julianday('now') - julianday(day) FROM e WHERE id = 1", false, "1", "1"},
		} {
			if !strings.Contains(c.in, letter) {
				continue
			}
			q, err := ParseQuery(s.d, c.sql)
			if err != nil || q.Plain != c.plain {
				s.Fatalf("%s: %+v, %v", c.sql, q, err)
			}
			s.expect(q.SQL, c.rows)
			s.expect("SELECT * FROM ("+q.Unordered+") q", c.rows)
			stable := "SELECT * FROM (" + q.Stable + ") q WHERE id > 0"
			if s.expect(stable, c.rows); !slices.Equal(s.rows(stable), s.rows(stable)) {
				s.Errorf("%s differs on every read", stable)
			}
			for qualifier, table := range map[string]string{"": "e", "z": "e z"} {
				query := "SELECT id FROM " + table
				if filter := q.Filter(q.Tables[0], []string{"id", "op", "order", "day"}, qualifier); filter != "" {
					query += " WHERE " + filter
				}
				s.expect(query, c.filtered)
			}
			if q.Plain {
				extra := []string{"id + 100 AS extra"}
				with := s.rows(q.With(extra))
				if len(with) != len(c.rows) || !strings.HasSuffix(with[0], ",10"+c.rows[:1]+",") {
					s.Errorf("%s gives %q", q.With(extra), with)
				}
				s.expect(strings.Join(q.Around(extra), "(id <> 3)")+s.lock(), strings.ReplaceAll(c.rows, "3", ""))
			}
		}
	})
}

func (s server) lock() string {
	if s.d == database.MySQL {
		return " FOR UPDATE NOWAIT"
	}
	return ""
}

func TestConstantsHaveTheTypesOfTheirFunctions(t *testing.T) {
	db := testserver.Postgres(t)
	s, v := server{t, db, database.Postgres}, vocabularies[database.Postgres]
	builtIn := s.rows("SELECT DISTINCT upper(proname) FROM pg_proc")
	for _, functions := range []map[string]string{v.clocks, v.volatile} {
		for name, constant := range functions {
			call := name
			if !v.bareClocks[name] {
				if call += "()"; !slices.Contains(builtIn, name+",") {
					continue // from an extension or a later version
				}
			}
			s.expect("SELECT 1 WHERE pg_typeof("+call+") = pg_typeof("+constant+")", "1")
		}
	}
	for _, row := range s.rows("SELECT DISTINCT upper(proname) FROM pg_proc WHERE proretset OR prokind <> 'f' OR provolatile = 'v'") {
		if v.pure[strings.TrimSuffix(row, ",")] {
			t.Errorf("%s is listed as pure", row)
		}
	}
}

func TestVictimsOnServers(t *testing.T) {
	eachServer(t, func(s server, letter string) {
		for _, c := range []textCase{
			{"pms", "DELETE FROM e WHERE @Clause -- all", "234"},
			{"pms", "DELETE FROM e WHERE op = 'add' AND @Clause;", "24"},
			{"pms", "DELETE FROM e WHERE (op = 'del' AND @Clause) OR (e.id = 2 AND @Clause)", "23"},
			{"pms", "DELETE FROM e WHERE id IN (SELECT id FROM p WHERE @Clause)", "23"},
			{"pms", "UPDATE e AS x SET op = 'done' WHERE x.op = 'add' AND @Clause", "24"},
			{"ps", "WITH k AS (SELECT id FROM p WHERE @Clause) DELETE FROM e WHERE id IN (SELECT id FROM k) RETURNING id", "23"},
			{"m", "DELETE x FROM e x WHERE x.op = 'del' && @Clause", "3"},
		} {
			if !strings.Contains(c.in, letter) {
				continue
			}
			del, err := ParseDelete(s.d, c.sql)
			if err != nil {
				s.Fatalf("%s: %v", c.sql, err)
			}
			const clause = "(id IN (2, 3, 4))"
			s.expect(strings.Join(del.Victims, clause)+s.lock(), c.want)
			s.db.Exec(s, "CREATE TABLE saved AS SELECT * FROM e", strings.Join(del.Parts, clause))
			s.expect("SELECT id FROM saved WHERE id NOT IN (SELECT id FROM e WHERE coalesce(op, '') <> 'done')", c.want)
			s.db.Exec(s, "DELETE FROM e", "INSERT INTO e SELECT * FROM saved", "DROP TABLE saved")
		}
	})
}
