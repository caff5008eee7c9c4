package statement

import (
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
)

var filterColumns = []string{"id", "op", "n", "order", "day", "date", "end", "user"}

// filterCases follow SELECT * FROM. What they want has a column's quotes as “ ”.
var filterCases = []textCase{
	{"pms", "e", ""},
	{"pms", "e WHERE op = 'add'", "(t.“op” = 'add')"},
	{"pms", "e WHERE OP IN ('a', 'op') AND (e.order > 1 AND other = 2) AND 1 = 1", "(t.“op” IN ('a', 'op')) AND (t.“order” > 1)"},
	{"pms", "e WHERE op = 'a' AND n = 1 OR id = 2", "(t.“op” = 'a' AND t.“n” = 1 OR t.“id” = 2)"},
	{"pms", "e WHERE op = 'a' AND n = 1 OR other", ""},
	{"pms", "e WHERE n NOT BETWEEN 1 AND 5 AND op IS NOT NULL", "(t.“n” NOT BETWEEN 1 AND 5) AND (t.“op” IS NOT NULL)"},
	{"pms", "e WHERE other BETWEEN 1 AND n", ""},
	{"pms", "e WHERE CASE WHEN other AND n = 1 AND other THEN 0 ELSE 1 END = 1", ""},
	{"pms", "e WHERE CASE op WHEN 'a' THEN n ELSE 0 END = 1", "(CASE t.“op” WHEN 'a' THEN t.“n” ELSE 0 END = 1)"},
	{"pms", "e WHERE NOT (op = 'a' AND other)", ""},
	{"pms", "e WHERE lower(op) NOT LIKE 'a!%' ESCAPE '!'", "(lower(t.“op”) NOT LIKE 'a!%' ESCAPE '!')"},
	{"pms", "e WHERE CAST(day AS date) = date(date)", "(CAST(t.“day” AS date) = date(t.“date”))"},
	{"pms", "e WHERE mine(op) AND n IN (SELECT n FROM f) AND date < CURRENT_DATE", ""},
	{"ps", `e WHERE NOT"n" IS DISTINCT FROM 1`, "(NOT t.“n” IS DISTINCT FROM 1)"},
	{"pm", "e WHERE EXTRACT(day FROM date) = day", "(EXTRACT(day FROM t.“date”) = t.“day”)"},
	{"pm", "e WHERE date > DATE '2020-01-01' + INTERVAL '1' day", "(t.“date” > DATE '2020-01-01' + INTERVAL '1' day)"},
	{"p", "e WHERE op::date = ANY (ARRAY[date]) AND op || 'x' = 'ax'", "(t.“op”::date = ANY (ARRAY[t.“date”])) AND (t.“op” || 'x' = 'ax')"},
	{"p", `e WHERE user = 'a' AND "OP" = 'a' AND (op).n = 1 AND op IS date`, ""},
	{"m", "e WHERE op = 'a' AND n = 1 || other", ""},
	{"m", "e WHERE op = 'a' AND n = 1 XOR other", ""},
	{"m", `e WHERE op = "n" && other AND CONVERT(n, date)`, `(t.“op” = "n")`},
	{"s", "e WHERE CASE WHEN end THEN end END", "(CASE WHEN t.“end” THEN t.“end” END)"},

	{"pms", "s.e WHERE s.e.n = 1 AND e.id = 2 AND z.e.n = 3", "(t.“n” = 1) AND (t.“id” = 2)"},
	{"pms", "e x JOIN f e ON x.id = e.id WHERE x.op = 'a' AND e.op = 'b' AND x.n = e.n", "(t.“op” = 'a')"},
	{"pms", "e LEFT JOIN f USING (id) WHERE id = 1 AND n = 2", "(t.“n” = 2)"},
	{"pms", "e NATURAL JOIN f WHERE id = 1 AND e.n = 2", "(t.“n” = 2)"},
	{"pms", "f RIGHT JOIN e ON true WHERE e.n = 1 GROUP BY id", "(t.“n” = 1)"},
	{"pms", "f LEFT JOIN e ON true WHERE e.n IS NULL", ""},
	{"pms", "f LEFT JOIN (g JOIN e ON true) ON true WHERE e.n IS NULL", ""},
	{"pm", "f LEFT JOIN g JOIN e ON true ON true WHERE e.n IS NULL", ""},
	{"pms", "e JOIN g ON true RIGHT OUTER JOIN f ON true WHERE e.n IS NULL", ""},
	{"ps", "e FULL JOIN f ON true WHERE e.n IS NULL", ""},
	{"pms", "e, e x WHERE e.n = 1", ""},
	{"pms", "e WHERE n = 1 UNION ALL SELECT * FROM e WHERE n = 2", ""},
	{"pms", "(SELECT id AS n FROM e) e WHERE n = 1", ""},
	{"p", "e AS e (n, id) WHERE n = 1", ""},
}

func TestFilter(t *testing.T) {
	run(t, filterCases, func(d *database.Dialect, sql string) (string, error) {
		q, err := ParseQuery(d, "SELECT * FROM "+sql)
		if err != nil {
			return "", err
		}
		e := slices.IndexFunc(q.Tables, func(t TableRef) bool { return slices.Contains(t.Name, "e") })
		filter := q.Filter(q.Tables[e], filterColumns, "t")
		for _, column := range filterColumns {
			filter = strings.ReplaceAll(filter, "t."+d.Quote(column), "t.“"+column+"”")
		}
		return filter, nil
	})
}

func TestFilterOfOtherSelectLists(t *testing.T) {
	runQueries(t, []textCase{
		{"s", "SELECT n + 1 AS m FROM e WHERE m = 2 AND e.order = 1", `("order" = 1)`},
		{"pm", "WITH e AS (SELECT id AS n FROM e) SELECT * FROM e WHERE n = 1", ""},
	}, func(q *Query) string { return q.Filter(q.Tables[0], filterColumns, "") })
}
