package statement

import (
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
)

var sqlCases = []textCase{
	{"pms", "SELECT * FROM e; -- done\n;", "SELECT * FROM e"},
	{"pms", "/* a */ SELECT a -- it's; LIMIT\nFROM e -- end", "SELECT a  \nFROM e"},
	{"pms", "SELECT ';', '--', 'it''s LIMIT 1' FROM e LIMIT 5", "SELECT ';', '--', 'it''s LIMIT 1' FROM e"},
	{"pms", "SELECT a FROM e ORDER BY a LIMIT 10 OFFSET 0", "SELECT a FROM e ORDER BY a"},
	{"pms", "((SELECT a FROM e LIMIT 3)) LIMIT 2", "SELECT a FROM e"},
	{"pms", "SELECT a FROM (SELECT a FROM e LIMIT 3) x LIMIT 2", "SELECT a FROM (SELECT a FROM e LIMIT 3) x"},
	{"pms", "SELECT a FROM e UNION SELECT a FROM f LIMIT 2", "SELECT a FROM e UNION SELECT a FROM f"},
	{"pms", "SELECT e.limit, e.order, a AS offset FROM e", "SELECT e.limit, e.order, a AS offset FROM e"},
	{"pm", "SELECT a FROM e FETCH FIRST 5 ROWS ONLY", "SELECT a FROM e"},
	{"pm", "SELECT a FROM e LIMIT 5 FOR UPDATE OF e, f SKIP LOCKED", "SELECT a FROM e"},
	{"p", "SELECT a FROM e FOR NO KEY UPDATE LIMIT ALL", "SELECT a FROM e"},
	{"p", "SELECT 1 /* a /* b */ ; */", "SELECT 1"},
	{"p", "SELECT $$;$$, $x$ $$ ? $x$, E'\\';', '\\', a$1 LIMIT 1", "SELECT $$;$$, $x$ $$ ? $x$, E'\\';', '\\', a$1"},
	{"p", "SELECT E'a'\n'\\';' LIMIT 1", "SELECT E'a'\n'\\';'"},
	{"p", "SELECT @ a, j ? 'k', j @> '{}', j #>> '{a}', v[1:2] FROM e", "SELECT @ a, j ? 'k', j @> '{}', j #>> '{a}', v[1:2] FROM e"},
	{"p", "SELECT 1 -- a\rFROM e", "SELECT 1  \rFROM e"},
	{"ms", "SELECT offset FROM e WHERE offset > 1 LIMIT 0, 5", "SELECT offset FROM e WHERE offset > 1"},
	{"ms", "SELECT 1 /* a /* b */", "SELECT 1"},
	{"m", "SELECT 'a\\';', \"b\\\";\", `c;``` FROM e # it's", "SELECT 'a\\';', \"b\\\";\", `c;``` FROM e"},
	{"m", "SELECT 1--2, 1--/**/2 --", "SELECT 1- -2, 1- - 2"},
	{"m", "SELECT /*+ NO_ICP(e) */ a FROM e LOCK IN SHARE MODE", "SELECT /*+ NO_ICP(e) */ a FROM e"},
	{"s", "SELECT [a;'], `b`, '\\' FROM e --x", "SELECT [a;'], `b`, '\\' FROM e"},
}

func TestSQL(t *testing.T) { runQueries(t, sqlCases, func(q *Query) string { return q.SQL }) }

func TestQueriesThatAreRefused(t *testing.T) {
	refuses(t, []textCase{
		{"pms", " -- nothing\n;", "no statement"},
		{"pms", "SELECT 1; SELECT 2", "several statements"},
		{"pms", "DELETE FROM e RETURNING *", "DELETE changes data"},
		{"pms", "WITH x AS (SELECT 1) UPDATE e SET a = 1", "UPDATE changes data"},
		{"p", "WITH x AS (DELETE FROM e RETURNING *) SELECT * FROM x", "DELETE changes data"},
		{"pms", "CALL p()", "begin it with SELECT"},
		{"pms", "WITH x SELECT 1", "WITH name AS"},
		{"pm", "SELECT a INTO b FROM e", "remove the INTO"},
		{"m", "SELECT a FROM e LIMIT 1 INTO @a", "remove the INTO"},
		{"pms", "SELECT a FROM e LIMIT 5 OFFSET 5", "offset"},
		{"pm", "SELECT a FROM e OFFSET 5 ROWS", "offset"},
		{"ms", "SELECT a FROM e LIMIT 5, 5", "offset"},
		{"pms", "SELECT a FROM e LIMIT 0", "reads nothing"},
		{"pms", "SELECT a FROM e LIMIT 5 WHERE op = 'add'", "out of place"},
		{"pms", "SELECT a WHERE b FROM e", "out of place"},
		{"pms", "SELECT a FROM e WHERE @Clause", "@Clause has no meaning"},
		{"p", "SELECT a FROM e WHERE a > $1", `placeholder "$1"`},
		{"ms", "SELECT a FROM e WHERE a > ?", "placeholder"},
		{"s", "SELECT :last", `placeholder ":last"`},
		{"s", "SELECT @last", `placeholder "@last"`},
		{"m", "SELECT a FROM e /*!50000 WHERE a */", "plain SQL"},
		{"m", "SELECT a FROM e /*M! WHERE a */", "plain SQL"},
		{"pms", "SELECT 'a", "never ends"},
		{"pms", "SELECT 1 /* a", "never ends"},
		{"p", "SELECT $a$ b $$", "close it with $a$"},
		{"s", "SELECT [a", "close it with ]"},
		{"pms", "SELECT (1", "add its )"},
		{"pms", "SELECT (CASE WHEN a THEN b)", "add its END"},
		{"pms", "SELECT 1) UNION (SELECT 2", "closes nothing"},
		{"pms", "SELECT a FROM e\x00 WHERE b", "NUL"},
		{"pms", "SELECT " + strings.Repeat("(", 101) + "1" + strings.Repeat(")", 101), "more than 100 deep"},
		{"pms", "SELECT 1" + strings.Repeat(" ", maxLength), "limit is 262144"},
	}, ParseQuery)
}

var shapeCases = []textCase{
	{"pms", "SELECT * FROM e", "plain"},
	{"pms", "(select e.*, lower(a) b from s.e e where a in (1, 2) and not (b) order by a limit 3)", "plain ordered"},
	{"pms", "SELECT CAST(a AS DECIMAL(9,2)), CASE WHEN a THEN (b) END FROM e WHERE a IS DISTINCT FROM b", "plain"},
	{"pms", "SELECT a IS NOT DISTINCT FROM b, count, max FROM e", "plain"},
	{"pm", "SELECT EXTRACT(YEAR FROM at), substring(a FROM 1 FOR 2) FROM e", "plain"},
	{"p", "SELECT a::character varying(9), pg_catalog.lower(a), 'now' AS b FROM ONLY e", "plain"},
	{"m", "SELECT SQL_NO_CACHE a FROM e PARTITION (p) x USE INDEX FOR ORDER BY (i) FORCE KEY FOR JOIN (j)", "plain"},
	{"ms", "SELECT CASE WHEN end > 1 THEN end ELSE 1 + end END, window FROM e WHERE end", "plain"},
	{"s", "SELECT max(a, b), date(at), strftime('%Y', at) FROM e INDEXED BY i", "plain"},
	{"pms", "SELECT a FROM e WHERE at < CURRENT_TIMESTAMP", "plain partial"},
	{"pm", "SELECT a FROM e WHERE at < now() - INTERVAL '5' SECOND", "plain partial"},
	{"p", "SELECT a FROM e WHERE age(at) > '1 day'", "plain partial"},
	{"p", "SELECT a FROM e WHERE at < 'today'", "plain partial"},
	{"m", "SELECT UNIX_TIMESTAMP(at) FROM e WHERE n < UNIX_TIMESTAMP()", "plain partial"},
	{"s", "SELECT a FROM e WHERE at < datetime('now', '-5 seconds')", "plain partial"},

	{"pms", "SELECT 1", ""},
	{"pms", "VALUES (1)", ""},
	{"pms", "SELECT CURRENT_TIMESTAMP FROM e", ""},
	{"pms", "SELECT mine(a) FROM e", ""},
	{"pms", "SELECT s.lower(a) FROM e", ""},
	{"pms", "SELECT a FROM e WHERE mine(a)", ""},
	{"ps", "SELECT a FROM e WHERE random() > 0", ""},
	{"pms", "SELECT a FROM e, f", ""},
	{"pms", "SELECT a FROM e JOIN f USING (id)", ""},
	{"pms", "SELECT a FROM (SELECT a FROM e) x", ""},
	{"pms", "SELECT a FROM e WHERE a IN (SELECT 1)", ""},
	{"pms", "WITH x AS (SELECT 1) SELECT a FROM e", ""},
	{"pms", "SELECT a FROM each(1)", ""},
	{"p", "SELECT unnest(a) FROM e", ""},
	{"p", "SELECT a FROM e ORDER BY generate_series(1, 2)", "ordered"},
	{"p", "SELECT a FROM e x (b, a)", ""},
	{"p", "SELECT a FROM e TABLESAMPLE SYSTEM (5)", ""},
	{"p", "SELECT 'now'::timestamp FROM e", ""},
	{"m", "SELECT @n := @n + 1 FROM e", ""},
	{"m", "SELECT NEXT VALUE FOR s FROM e", ""},
	{"m", "SELECT a FROM e FOR SYSTEM_TIME ALL", ""},
	{"m", "SELECT a FROM e HAVING a > 1", ""},
	{"s", "SELECT a FROM e WHERE a IN f", ""},

	{"pms", "SELECT DISTINCT a FROM e", "collapses"},
	{"pms", "SELECT a FROM e GROUP BY a", "collapses"},
	{"pms", "SELECT max(a) FROM e", "collapses"},
	{"pms", "SELECT rank() OVER w FROM e WINDOW w AS (ORDER BY a)", "collapses"},
	{"pms", "SELECT a FROM e UNION SELECT a FROM f", "collapses"},
	{"pms", "SELECT * FROM (SELECT DISTINCT a FROM e) x JOIN f ON x.a = f.a", "collapses"},
	{"pms", "WITH x AS (SELECT * FROM e), y AS (SELECT a FROM x GROUP BY a) SELECT * FROM y", "collapses"},
	{"pms", "WITH x AS (SELECT * FROM e) SELECT * FROM x JOIN x y ON x.a = y.a", "collapses"},
	{"pms", "SELECT a FROM e WHERE NOT EXISTS (SELECT 1 FROM e n WHERE n.seq > e.seq)", "collapses"},
	{"pms", "SELECT a FROM e WHERE b UNION ALL SELECT a FROM e WHERE c", ""},
	{"pms", "SELECT a, (SELECT count(*) FROM f) FROM e", ""},
	{"pms", "SELECT * FROM e JOIN (SELECT a, count(*) FROM f GROUP BY a) x ON x.a = e.a", ""},
	{"pms", "SELECT * FROM e JOIN f x ON x.a = e.a JOIN f y ON y.a = e.b", ""},

	{"pms", "SELECT * FROM (SELECT a FROM e ORDER BY a LIMIT 5) x", "partial"},
	{"pm", "(SELECT a FROM e LIMIT 5) ORDER BY a", "ordered partial"},
	{"pms", "SELECT a FROM e JOIN f ON f.at < CURRENT_DATE", "partial"},
	{"pms", "SELECT a FROM e WHERE at < (SELECT CURRENT_DATE)", "partial"},
	{"pms", "WITH p AS (SELECT CURRENT_DATE AS cutoff) SELECT a FROM e, p WHERE at < p.cutoff", "partial"},
	{"s", "SELECT date() AS today FROM e WHERE at < today", "partial"},
}

func TestShape(t *testing.T) {
	runQueries(t, shapeCases, func(q *Query) string {
		return flags("plain ordered collapses partial", q.Plain, q.Ordered, q.Collapses, q.Partial)
	})
}

func TestTables(t *testing.T) {
	runQueries(t, []textCase{
		{"p", `SELECT 1 FROM ONLY App."My ""E""" AS X, Éa *`, `app/My "E" X, Éa`},
		{"m", "SELECT 1 FROM App.`My``E` `x` STRAIGHT_JOIN 2nd USE INDEX (a, b)", "App/My`E `x`, 2nd"},
		{"s", `SELECT 1 FROM Main.[My E] x WHERE a IN "F"`, "main/my e x, f*"},
		{"m", "SELECT 1 FROM DUAL", ""},
		{"pms", "SELECT (SELECT 1 FROM a) FROM (b LEFT OUTER JOIN c ON left(x, 1) = y) WHERE x IN (SELECT 1 FROM d)", "a*, b, c, d*"},
		{"pms", "SELECT 1 FROM p JOIN (SELECT DISTINCT id FROM e) x USING (id)", "p, e*"},
		{"pm", "WITH e AS (SELECT * FROM e) SELECT * FROM e, s.e", "e, s/e"},
		{"pms", "SELECT 1 FROM (WITH x AS (SELECT 1) SELECT * FROM x) y, x", "x"},
		{"pms", "WITH RECURSIVE r(n) AS (SELECT a FROM e UNION ALL SELECT n FROM r) SELECT * FROM r", "e"},
		{"p", "WITH RECURSIVE r AS NOT MATERIALIZED (TABLE e) SEARCH DEPTH FIRST BY a, b SET o, s AS (TABLE f) TABLE r", "e, f"},
		{"p", "SELECT 1 FROM e, LATERAL unnest(e.a) WITH ORDINALITY u, LATERAL (TABLE f) x, ROWS FROM (g(1)) y", "e, f"},
	}, func(q *Query) string {
		var tables []string
		for _, table := range q.Tables {
			tables = append(tables, table.describe()+flags("*", q.CollapsesTable(table)))
		}
		return strings.Join(tables, ", ")
	})
}

func TestUnordered(t *testing.T) {
	runQueries(t, []textCase{
		{"pms", "SELECT a FROM e ORDER BY a, b DESC LIMIT 1", "SELECT a FROM e"},
		{"pms", "SELECT rank() OVER (ORDER BY a) FROM e UNION SELECT 1 ORDER BY 1", "SELECT rank() OVER (ORDER BY a) FROM e UNION SELECT 1"},
		{"p", "SELECT DISTINCT ON (a) b FROM e ORDER BY a, c", "SELECT DISTINCT ON (a) b FROM e ORDER BY a, c"},
	}, func(q *Query) string { return q.Unordered })
}

var stableCases = []textCase{
	{"p", "SELECT now(), pg_catalog.random() r FROM e ORDER BY a", `SELECT (TIMESTAMPTZ '2000-01-01 00:00:00+00') AS "now", (1::float8) r FROM e`},
	{"m", "SELECT NOW(3), UNIX_TIMESTAMP(a) FROM e", "SELECT (TIMESTAMP '2000-01-01 00:00:00') AS `NOW(3)`, UNIX_TIMESTAMP(a) FROM e"},
	{"s", "SELECT date('NOW', d), date(a), unixepoch() u, 'now' FROM e", "SELECT date('2000-01-01 00:00:00', d), date(a), (946684800) u, 'now' FROM e"},
	{"s", "SELECT * FROM (SELECT CURRENT_DATE AS d FROM e WHERE a < CURRENT_DATE)", "SELECT * FROM (SELECT ('2000-01-01') AS d FROM e WHERE a < CURRENT_DATE)"},
	{"pm", "SELECT CURRENT_DATE - a FROM e GROUP BY CURRENT_DATE - a", "SELECT (DATE '2000-01-01') - a FROM e GROUP BY (DATE '2000-01-01') - a"},
	{"pm", "SELECT CURRENT_DATE AS d FROM e WHERE d > 1", "SELECT (DATE '2000-01-01') AS d FROM e WHERE d > 1"},
	{"s", "SELECT CURRENT_DATE AS d FROM e WHERE e.d > 1", "SELECT ('2000-01-01') AS d FROM e WHERE e.d > 1"},
	// A constant in these would select other rows.
	{"pms", "SELECT a FROM e WHERE a < (SELECT CURRENT_DATE)", "unchanged"},
	{"pms", "WITH p(c) AS (SELECT CURRENT_DATE), q AS (SELECT c AS d FROM p) SELECT a FROM e, q WHERE a < d", "unchanged"},
	{"ms", "SELECT CURRENT_DATE AS d FROM e GROUP BY a HAVING a < d", "unchanged"},
	{"pms", "SELECT e.current_date, now FROM e", "unchanged"},
}

func TestStable(t *testing.T) {
	runQueries(t, stableCases, func(q *Query) string {
		if q.Stable == q.Unordered {
			return "unchanged"
		}
		return q.Stable
	})
}

func TestSource(t *testing.T) {
	// Each case selects a column called id from e.
	run(t, []textCase{
		{"pms", "id", "id"},
		{"pms", "*", "id"},
		{"pms", "e.*, id + 1, 2 * id, lower(id)", "id"},
		{"pms", "e.seq AS id, id AS seq", "seq"},
		{"pms", "*, (seq) id", "seq"},
		{"p", `"Seq" AS ID, x AS "ID"`, "Seq"},
		{"ms", "Seq 'ID'", "Seq"},
		{"pms", "seq", "none"},
		{"pms", "id AS seq", "none"},
		{"pms", "*, id + 1 AS id", "none"},
		{"pms", "*, -id id", "none"},
		{"pms", "CAST(id AS CHAR) id", "none"},
		{"pms", "NULL AS id", "none"},
		{"pms", "a AS id, b AS id", "none"},
		{"pms", "NOT id", "none"},
		{"pms", "id, mine(id) x", "none"},
		{"p", "id::text", "none"},
		{"m", "BINARY id", "none"},
		{"m", "N'id'", "none"},
		{"m", `*, "id"`, "none"},
	}, func(d *database.Dialect, list string) (string, error) {
		q, err := ParseQuery(d, "SELECT "+list+" FROM e")
		if err != nil {
			return "", err
		}
		if source, ok := q.Source("id"); ok {
			return source, nil
		}
		return "none", nil
	})
}

func TestWithAndAround(t *testing.T) {
	runQueries(t, []textCase{
		{"pms", "SELECT*FROM e", "SELECT*, x, y FROM e | SELECT*, x FROM e WHERE @"},
		{
			"pms", "SELECT a -- one\nFROM e -- two\nWHERE a OR b -- three\nORDER BY a LIMIT 1",
			"SELECT a, x, y FROM e  \nWHERE a OR b  \nORDER BY a | SELECT a, x FROM e WHERE (a OR b) AND @",
		},
		{"pms", "SELECT DISTINCT a FROM e", " | "},
	}, func(q *Query) string {
		return q.With([]string{"x", "y"}) + " | " + strings.Join(q.Around([]string{"x"}), "@")
	})
}
