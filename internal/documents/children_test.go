package documents

import (
	"slices"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
)

func TestOrderOfChildren(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int)", "INSERT INTO p VALUES (1)", "CREATE TABLE c (p int, code varchar(9), n int, place int)",
			"INSERT INTO c VALUES (1, '1', 10, 1), (1, '1', 9, 2), (1, '1', -2, 1), (1, '1', -10, 3), (2, '2', 0, 0)")
		cases := map[string]string{
			"SELECT p, code, n FROM c":                                                                "-10 -2 9 10",
			"SELECT p, code, n FROM c ORDER BY place":                                                 "-2 10 9 -10",
			"SELECT p, code, n FROM c ORDER BY c.place DESC, 3 DESC":                                  "-10 9 10 -2",
			"SELECT p, code, -n AS n FROM c ORDER BY n DESC":                                          "10 2 -9 -10",
			"SELECT DISTINCT p, code, n FROM c ORDER BY c.n DESC":                                     "10 9 -2 -10",
			"SELECT p, code, max(n) AS n FROM c GROUP BY p, code, place ORDER BY count(*) DESC":       "10 -10 9",
			"WITH w AS (SELECT * FROM c) SELECT p, code, n FROM w ORDER BY abs(n), place DESC":        "-2 9 -10 10",
			"SELECT p, code, n FROM c WHERE n > 0 UNION ALL SELECT 1, '1', 99 FROM p ORDER BY n DESC": "99 10 9",
		}
		if r.db.Dialect == database.Postgres {
			cases["SELECT DISTINCT ON (p, place) p, code, n FROM c ORDER BY p, place DESC NULLS LAST, n"] = "-10 9 -2"
		} else {
			cases["SELECT p, code, n, place AS seat FROM c ORDER BY 0-seat"] = "-10 9 -2 10"
		}
		for sql, want := range cases {
			for _, column := range []string{"p", "code"} {
				reader := r.reader(newTask(), syncing("SELECT id FROM p", "id", sub("C", sql, column, "id")))
				table, got := must(reader.Keys(texts("id", "1")).Read(r.Context()))(r).Events()[0].Row.Rows.SubTables[0], ""
				for _, child := range table.Of[0] {
					got += " " + table.Rows.Row(child).Value(2).String()
				}
				if got != " "+want {
					r.Errorf("%s, joined on %s, gives%s; want %s", sql, column, got, want)
				}
			}
		}
	})
}

func TestChildrenJoinAsInTheDatabase(t *testing.T) {
	eachDatabase(t, func(r rig) {
		text := r.caseless()
		r.exec("CREATE TABLE p (id int, code "+text+", price decimal(5,1))", "INSERT INTO p VALUES (1, 'a', 1.5), (2, 'A', 1.5), (3, NULL, NULL), (5, 'b', 2.5)",
			"CREATE TABLE names (code "+text+", n varchar(9))", "INSERT INTO names VALUES ('a', '7'), ('A', 'ghost'), (NULL, '7')",
			"CREATE TABLE deep (n int, m int)", "INSERT INTO deep VALUES (7, 1), (0, 2)",
			"CREATE TABLE bands (price decimal(6,3), id int)", "INSERT INTO bands VALUES (1.5, 2), (1.501, 2), (2.5, 5), (2.5, 4)")
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "id",
			sub("N", "SELECT * FROM names", "code", "code", sub("D", "SELECT * FROM deep", "n", "n")),
			SubTable{Name: "B", SQL: "SELECT * FROM bands", JoinOn: []Join{{"price", "price"}, {"id", "id"}}},
			sub("I", "SELECT id FROM bands", "id", "id")))
		zeros := "00"
		if r.db.Dialect == database.SQLite {
			zeros = ""
		}
		const names = "N:[{code:A,n:ghost,D:[]},{code:a,n:7,D:[{n:7,m:1}]}]"
		want := []string{
			"+1 {id:1,code:a,price:1.5," + names + ",B:[],I:[]}",
			"+2 {id:2,code:A,price:1.5," + names + ",B:[{price:1.5" + zeros + ",id:2}],I:[{id:2},{id:2}]}",
			"+3 {id:3,code:null,price:null,N:[],B:[],I:[]}",
			"+5 {id:5,code:b,price:2.5,N:[],B:[{price:2.5" + zeros + ",id:5}],I:[{id:5}]}",
		}
		r.want(r.drain(reader.Keys(texts("id", "1", "2", "3", "5"))), want...)
		r.want(r.scan(reader, 1), want...)
		r.want(r.scan(reader, 0), want...)
	})
}

func TestMoreParentsThanOneStatementTakes(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int PRIMARY KEY, code varchar(9) UNIQUE)", "INSERT INTO p VALUES "+series(2500, "#, 'c#'"))
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "id", sub("C", "SELECT * FROM p ORDER BY id", "code", "code")))
		r.want(r.scan(reader, 2500), r.scan(reader, 300)...)
		r.want(r.scan(reader, 2500)[2499:], "+2500 {id:2500,code:c2500,C:[{id:2500,code:c2500}]}")
	})
}

func TestEventsKeepTheirPlaceAndTheirRows(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE c (p int, n int)", "INSERT INTO c VALUES (1, 1), (2, 2), "+series(500, "3, #"))
		task := &fetchtask.Task{Name: "Docs", OperationColumn: "op"}
		other := &fetchtask.Task{Name: "Other", Op: document.Remove}
		task.Options.ReferenceColumns, task.Options.MaxDocumentSize, other.Options.ReferenceColumns = []string{"id"}, 1000, []string{"id"}
		reader := r.reader(task, Settings{SubTables: []SubTable{sub("C", "SELECT * FROM c", "p", "id")}, BatchBytes: 20})
		rows := texts("id,op", "1", "add", "2", "add", "3", "remove", "3", "add", "2", "update")
		events := eventsOf(task, rows)
		events.events = slices.Insert(events.events, 1, fetchtask.Event{Task: other, Row: texts("id", "9").Row(0)})

		got := r.drain(reader.Complete(events))
		want := []string{"+1 {id:1,op:add,C:[{p:1,n:1}]}", "-9", "+2 {id:2,op:add,C:[{p:2,n:2}]}", "-3", "!3 the document's rows take", "+2 {id:2,op:update,C:[{p:2,n:2}]}"}
		if !slices.Equal(got, want) {
			r.Errorf("got %q, want %q", got, want)
		}
		if events.settled != 1 || rows.SubTables != nil || events.events[1].Reference != "9" || events.events[4].Fault == "" {
			r.Errorf("the source was left as %+v", events)
		}
		foreign := eventsOf(other, rows)
		if must(reader.Complete(foreign).Read(r.Context()))(r) != fetchtask.Batch(foreign) {
			r.Error("another task's batch did not pass untouched")
		}
	})
}
