package statement

import (
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
)

func runDeletes(t *testing.T, cases []textCase, describe func(*Delete) string) {
	t.Helper()
	run(t, cases, func(d *database.Dialect, sql string) (string, error) {
		del, err := ParseDelete(d, sql)
		if err != nil {
			return "", err
		}
		return describe(del), nil
	})
}

func TestParts(t *testing.T) {
	runDeletes(t, []textCase{
		{"pms", "DELETE FROM e WHERE @CLAUSE; -- @Clause", "DELETE FROM e WHERE •"},
		{"pms", "DELETE FROM e WHERE a = '@Clause' AND/* @Clause */@clause RETURNING a", "DELETE FROM e WHERE a = '@Clause' AND • RETURNING a"},
		{"pms", "DELETE FROM e WHERE (a AND @Clause) OR (@Clause AND b)", "DELETE FROM e WHERE (a AND •) OR (• AND b)"},
	}, func(del *Delete) string { return strings.Join(del.Parts, "•") })
}

var deleteCases = []textCase{
	{"pms", "DELETE FROM e WHERE (@Clause)", "e:: SELECT * FROM e WHERE (•)"},
	{"pms", "delete from s.e as x where (a or b) and n between 1 and 2 and @Clause returning *", "s/e x:: SELECT * FROM s.e as x WHERE (a or b) and n between 1 and 2 and •"},
	{"pms", "DELETE FROM e WHERE a AND @Clause OR NOT b AND @Clause", "e:: SELECT * FROM e WHERE a AND • OR NOT b AND •"},
	{"pms", "DELETE FROM e WHERE @Clause AND a IN (SELECT a FROM f LIMIT 1)", "e:: SELECT * FROM e WHERE • AND a IN (SELECT a FROM f LIMIT 1)"},
	{"pms", "UPDATE e x SET a = b IS DISTINCT FROM c, d = (SELECT 1 FROM f WHERE g) WHERE @Clause", "e x:update: SELECT * FROM e x WHERE •"},
	{"p", `DELETE FROM ONLY "E" WHERE @Clause`, `E:: SELECT * FROM ONLY "E" WHERE •`},
	{"m", "DELETE LOW_PRIORITY QUICK FROM `E` WHERE a && @Clause ORDER BY a", "E:: SELECT * FROM `E` WHERE a && •"},
	{"m", "DELETE x FROM e x WHERE @Clause AND returning = 1", "e x:: SELECT * FROM e x WHERE • AND returning = 1"},
	{"s", "UPDATE OR IGNORE [E] SET a = 1 WHERE @Clause", "e:update: SELECT * FROM [E] WHERE •"},

	{"pms", "DELETE FROM e WHERE id IN (SELECT id FROM f WHERE @Clause)", "e:nested: SELECT * FROM e WHERE id IN (SELECT id FROM f WHERE •)"},
	{"pms", "DELETE FROM e WHERE (a, b) IN (SELECT * FROM (SELECT a, b FROM e WHERE @Clause) x)", "e:nested: SELECT * FROM e WHERE (a, b) IN (SELECT * FROM (SELECT a, b FROM e WHERE •) x)"},
	{"pms", "DELETE FROM e WHERE EXISTS (SELECT 1 FROM f WHERE f.a = e.a AND @Clause)", "e:nested: SELECT * FROM e WHERE EXISTS (SELECT 1 FROM f WHERE f.a = e.a AND •)"},
	{"pms", "WITH x AS (SELECT id FROM e WHERE @Clause) DELETE FROM e WHERE id IN (SELECT id FROM x)", "e:nested: WITH x AS (SELECT id FROM e WHERE •) SELECT * FROM e WHERE id IN (SELECT id FROM x)"},
	{"p", "DELETE FROM e WHERE ctid = ANY (ARRAY(SELECT ctid FROM e WHERE @Clause))", "e:nested: SELECT * FROM e WHERE ctid = ANY (ARRAY(SELECT ctid FROM e WHERE •))"},

	{"p", "DELETE FROM e x USING f WHERE f.a = x.a AND @Clause", "e x:opaque: SELECT * FROM e x WHERE •"},
	{"p", "UPDATE e SET a = f.a FROM f WHERE f.id = e.id AND @Clause", "e:update opaque: SELECT * FROM e WHERE •"},
	{"p", "WITH gone AS (DELETE FROM e WHERE a AND @Clause RETURNING *) INSERT INTO log SELECT * FROM gone ON CONFLICT DO NOTHING", "e:opaque: SELECT * FROM e WHERE a AND •"},
	{"p", "WITH gone AS (DELETE FROM e WHERE @Clause RETURNING *) UPDATE totals SET n = n + (SELECT count(*) FROM gone)", "e:opaque: SELECT * FROM e WHERE •"},
	{"p", "WITH kept AS (INSERT INTO log SELECT * FROM e WHERE @Clause) DELETE FROM e WHERE @Clause", "e:opaque nested: SELECT * FROM e WHERE •"},
}

func TestADeleteWhoseRowsCannotBeKnownIsRefused(t *testing.T) {
	for _, sql := range []string{
		"DELETE FROM e USING (SELECT id FROM e WHERE @Clause) x WHERE e.id = x.id",
		"INSERT INTO done (id) SELECT id FROM e WHERE @Clause",
		"SELECT settle(id) FROM e WHERE @Clause",
	} {
		if _, err := ParseDelete(database.Postgres, sql); err == nil || !strings.Contains(err.Error(), "not plain which rows") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestUnmarked(t *testing.T) {
	runDeletes(t, []textCase{
		{"pms", "UPDATE e SET done = TRUE, at = now(), e.state = 'sent' WHERE @Clause", "(done = TRUE) IS NOT TRUE OR (state = 'sent') IS NOT TRUE"},
		{"pms", "UPDATE e SET at = now() WHERE @Clause", "at IS NULL"},
		{"pms", "UPDATE e SET due = NULL WHERE @Clause", "due IS NOT NULL"},
		{"ps", "UPDATE e SET (a, b) = (1, 2) WHERE @Clause", ""},
	}, func(del *Delete) string { return del.Unmarked })
}

func TestDelete(t *testing.T) {
	runDeletes(t, deleteCases, func(del *Delete) string {
		return del.Table.describe() + ":" + flags("update opaque nested", del.Update, del.Opaque, del.Nested) + ": " + strings.Join(del.Victims, "•")
	})
}

func TestDeletesThatAreRefused(t *testing.T) {
	const loose = "does not restrict"
	refuses(t, []textCase{
		{"pms", "DELETE FROM e -- WHERE @Clause", "no @Clause"},
		{"pms", "DELETE FROM e WHERE a = '@Clause'", "no @Clause"},
		{"pm", "DELETE FROM e WHERE @Clauses", "no @Clause"},
		{"pms", "DELETE FROM e; DELETE FROM e WHERE @Clause", "several statements"},
		{"pms", "DELETE FROM e WHERE @Clause LIMIT 5", "LIMIT"},
		{"pms", "DELETE FROM e WHERE id IN (SELECT id FROM e WHERE @Clause LIMIT 5)", "LIMIT"},
		{"ms", "DELETE FROM e WHERE @Clause AND a = ?", "placeholder"},
		{"pms", "DELETE e WHERE @Clause", "not understood"},
		{"pms", "TRUNCATE e WHERE @Clause", "expected DELETE or UPDATE"},
		{"pms", "SELECT * FROM e WHERE @Clause", "removes no events"},
		{"pm", "CALL settle(@Clause)", "make the procedure a function"},
		{"m", "DELETE e FROM e JOIN f USING (id) WHERE @Clause", "one table"},
		{"m", "UPDATE e, f SET a = 1 WHERE @Clause", "one table"},
		{"s", "UPDATE e SET a = 1 FROM f WHERE @Clause", "one table"},
		{"ms", "INSERT INTO done SELECT id FROM e WHERE @Clause", "one table"},

		{"pms", "DELETE FROM e WHERE a OR @Clause", loose},
		{"pms", "DELETE FROM e WHERE @Clause AND a OR b", loose},
		{"pms", "DELETE FROM e WHERE a AND (b OR @Clause)", loose},
		{"pms", "DELETE FROM e WHERE NOT @Clause", loose},
		{"pms", "DELETE FROM e WHERE NOT (a AND @Clause)", loose},
		{"pms", "DELETE FROM e WHERE @Clause IS NOT NULL", loose},
		{"pms", "DELETE FROM e WHERE a BETWEEN b AND @Clause", loose},
		{"pms", "DELETE FROM e WHERE CASE WHEN a AND @Clause AND b THEN 0 ELSE 1 END", loose},
		{"pms", "DELETE FROM e RETURNING @Clause", loose},
		{"pms", "UPDATE e SET done = @Clause", loose},
		{"pms", "UPDATE e SET done = @Clause WHERE @Clause", loose},
		{"m", "DELETE FROM e WHERE @Clause AND a || b", loose},
		{"m", "DELETE FROM e WHERE @Clause AND a XOR b", loose},
		{"m", "DELETE FROM e WHERE @Clause AND returning = 1 OR b", loose},
		{"m", "DELETE FROM e WHERE @Clause AND a = 1--1 OR b", loose},
		{"m", "DELETE FROM e WHERE @Clause AND a = 1e0OR b", loose},
		{"pms", "DELETE FROM e WHERE id NOT IN (SELECT id FROM e WHERE @Clause)", loose},
		{"pms", "DELETE FROM e WHERE id <= (SELECT max(id) FROM e WHERE @Clause)", loose},
		{"pms", "DELETE FROM e WHERE 1 IN (SELECT 1 FROM e WHERE @Clause)", loose},
		{"pms", "DELETE FROM e WHERE id IN (SELECT id FROM e WHERE @Clause UNION SELECT id FROM f)", loose},
		{"pms", "DELETE FROM e WHERE EXISTS (SELECT 1 FROM f WHERE @Clause)", loose},
		{"pms", "DELETE FROM e WHERE EXISTS (SELECT 1 FROM e WHERE e.a = b AND @Clause)", loose},
		{"pms", "WITH x AS (SELECT id FROM e WHERE @Clause) UPDATE e SET a = 1", loose},
		{"p", "DELETE FROM e USING (SELECT id FROM e WHERE @Clause) x", loose},
		{"p", "WITH x AS (DELETE FROM e WHERE @Clause) DELETE FROM f", loose},
		{"p", "WITH x AS (DELETE FROM e) INSERT INTO log SELECT * FROM e WHERE @Clause", loose},
	}, ParseDelete)
}
