package statement

import "testing"

func TestSorted(t *testing.T) {
	runQueries(t, []textCase{
		{"pms", "SELECT a FROM e WHERE b LIMIT 1", "SELECT a, x FROM e WHERE b ORDER BY f, l | SELECT a FROM e WHERE b"},
		{"pms", "SELECT a FROM e ORDER BY b DESC", "SELECT a, x FROM e ORDER BY f, b DESC, l | SELECT a FROM e ORDER BY b DESC"},
		{"pms", "SELECT a FROM e, g ORDER BY b", "SELECT a FROM e, g ORDER BY f, b, l | SELECT a FROM e, g ORDER BY b"},
		{
			"p", "SELECT DISTINCT ON (a) f FROM e ORDER BY a",
			"SELECT * FROM (SELECT DISTINCT ON (a) f FROM e ORDER BY a) AS q ORDER BY f, l | SELECT DISTINCT ON (a) f FROM e ORDER BY a",
		},
	}, func(q *Query) string { return q.Sorted([]string{"x"}, "f", "l") + " | " + q.Sorted(nil, "", "") })
}

func TestLimitsTable(t *testing.T) {
	runQueries(t, []textCase{
		{"pms", "SELECT * FROM e LIMIT 5", ""},
		{"pms", "SELECT * FROM (SELECT * FROM e LIMIT 5) x", "limited"},
		{"pm", "(SELECT * FROM e LIMIT 5) UNION ALL SELECT * FROM p", "limited"},
		{"pms", "SELECT * FROM e WHERE id IN (SELECT id FROM e ORDER BY id LIMIT 5)", "limited"},
		{"pms", "SELECT * FROM (SELECT * FROM p WHERE id IN (SELECT id FROM e) LIMIT 5) x", "limited"},
		{"pms", "WITH x AS (SELECT * FROM e), y AS (SELECT * FROM x LIMIT 5) SELECT * FROM y", "limited"},
		{"pms", "WITH x AS (SELECT * FROM e) SELECT * FROM x WHERE id IN (SELECT id FROM x LIMIT 5)", "limited"},
		{"pms", "SELECT (SELECT a FROM e n WHERE n.id = e.id LIMIT 1) FROM e", ""},
		{"pm", "SELECT * FROM e, LATERAL (SELECT * FROM p WHERE p.id = e.id LIMIT 1) x", ""},
	}, func(q *Query) string { return flags("limited", q.LimitsTable(TableRef{Name: []string{"e"}})) })
}
