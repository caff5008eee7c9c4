package documents

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/template"
)

func TestKeysBecomeAddsAndRemoves(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int, shown int)", "INSERT INTO p VALUES (1, 1), (2, 0), (3, 1), (3, 1), (42, 1), (NULL, 1), (0, 1)")
		reader := r.reader(newTask(), syncing("SELECT id FROM p WHERE shown = 1 ORDER BY shown", "id"))
		r.want(r.drain(reader.Keys(texts("id", "1", "2", "1", "3", "9", "042", "ghost", "1180591620717411303424", "4294967297", "1.5", "NULL"))),
			"+1 {id:1}", "-2", "!3 DocumentSQL gives several rows", "-9", "+42 {id:42}", "-042", "-ghost", "-1180591620717411303424", "-4294967297", "-1.5",
			`! column "id" is NULL,`)
		if n := must(reader.Estimate(r.Context()))(r); n != 6 {
			r.Errorf("Estimate is %d, want 6", n)
		}
	})
}

func TestCompositeKeyWithNull(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (a int, b varchar(9))", "INSERT INTO p VALUES (1, 'x'), (1, NULL), (2, 'y')")
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "a,b"))
		r.want(r.drain(reader.Keys(texts("b,a", "x", "1", "NULL", "1", "y", "1", "NULL", "2"))), "+1/x {a:1,b:x}", "+1/%null {a:1,b:null}", "-1/y", "-2/%null")
	})
}

func TestNoRemoveOfAnAddedReference(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id varchar(9))", "INSERT INTO p VALUES ('a'), ('b'), ('B')")
		task := newTask()
		task.Template = must(template.Parse("t", `{"_id": "{{lower .id}}", "n": 1}`))(r)
		reader := r.reader(task, syncing("SELECT id FROM p", "id"))
		r.want(r.drain(reader.Keys(texts("id", "A", "a", "b", "B", "C"))), "+a {n:1}", "!b DocumentSQL gives several rows", "-c")
	})
}

func TestKeysThatTieAcrossStatements(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id "+r.caseless()+")", "INSERT INTO p VALUES ('a')")
		keys := texts("id", "a")
		for i := range 600 {
			keys.Append(document.TextValue(fmt.Sprintf("%01000d", i)))
		}
		keys.Append(document.TextValue("A"))
		lines := r.drain(r.reader(newTask(), syncing("SELECT id FROM p", "id")).Keys(keys))
		r.want([]string{lines[0], lines[len(lines)-1], fmt.Sprint(len(lines))}, "+a {id:a}", "-A", "602")
	})
}

func TestSchemaChanges(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int)", "CREATE TABLE c (p int)", "INSERT INTO p VALUES (1)", "INSERT INTO c VALUES (1)")
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "id", sub("C", "SELECT * FROM c", "p", "id")))
		r.want(r.drain(reader.Keys(texts("id", "1"))), "+1 {id:1,C:[{p:1}]}")
		r.exec("ALTER TABLE c ADD x int DEFAULT 7")
		r.want(r.drain(reader.Keys(texts("id", "1"))), "+1 {id:1,C:[{p:1,x:7}]}")
		r.exec("ALTER TABLE p ADD y int DEFAULT 8")
		r.want(r.scan(reader, 0), "+1 {id:1,y:8,C:[{p:1,x:7}]}")
		r.exec("DROP TABLE p", "CREATE TABLE p (id varchar(9), y int)", "INSERT INTO p VALUES ('new', 9)")
		r.want(r.drain(reader.Keys(texts("id", "new"))), "+new {id:new,y:9,C:[]}")
	})
}

func TestLostColumnIsTheTasksFault(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int)", "CREATE TABLE c (p int, x int)", "INSERT INTO p VALUES (1)", "INSERT INTO c VALUES (1, 2)")
		task := newTask()
		task.Template = must(template.Parse("t", `{"x": "{{range .C}}{{.x}}{{end}}"}`))(r)
		reader := r.reader(task, syncing("SELECT * FROM p", "id", sub("C", "SELECT * FROM c", "p", "id")))
		r.want(r.scan(reader, 0), "+1 {x:2}")
		r.exec("ALTER TABLE c DROP COLUMN x")
		_, err := reader.Keys(texts("id", "1")).Read(r.Context())
		if e, ok := errors.AsType[*fetchtask.TaskError](err); !ok || e.Setting != "Template" {
			r.Errorf("got %v, want a fault of the template", err)
		}
	})
}

func TestLargeBatchIsSplit(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int, body text)", "CREATE TABLE c (p int, n int)",
			"INSERT INTO p VALUES "+series(60, "#, '"+strings.Repeat("x", 200)+"'"), "INSERT INTO c VALUES "+series(3000, "7, #")+", "+series(300, "8, #"),
			"UPDATE p SET body = '"+strings.Repeat("y", 30_000)+"' WHERE id = 40")
		task, settings := newTask(), syncing("SELECT * FROM p", "id", sub("C", "SELECT * FROM c", "p", "id"))
		task.Options.MaxDocumentSize, settings.BatchBytes = 20_000, 2000
		reader, keys := r.reader(task, settings), texts("id")
		for i := range 61 {
			keys.Append(document.TextValue(fmt.Sprint(i + 1)))
		}
		events := eventsOf(reader.Remover(), keys)
		source := reader.Complete(events)
		var lines []string
		for events.settled == 0 {
			batch := must(source.Read(r.Context()))(r)
			rows := &batch.(*page).Rows
			if size := rows.Size() + rows.SubTables[0].Rows.Size(); size > 2000 && rows.Len() > 1 || size > 20_000 {
				r.Errorf("a batch of %d documents has %d bytes", rows.Len(), size)
			}
			lines = append(lines, render(r, batch.Events())...)
			must(0, batch.Settle(r.Context()))(r)
		}
		var others []string
		for _, line := range lines {
			if line[0] != '+' {
				others = append(others, line)
			}
		}
		r.want(others, "!7 the document's rows take", "!40 the document's rows take", "-61")
		r.want(append(r.scan(reader, 0), "-61"), lines...)
		if len(lines) != 61 {
			r.Errorf("the batch was settled after %d of 61 events", len(lines))
		}
	})
}

func TestProblemsNameTheirSetting(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int, name varchar(9), j json)", "CREATE TABLE c (p int)")
		children := func(sql, child, parent string) Settings {
			return syncing("SELECT * FROM p", "id", sub("C", sql, child, parent))
		}
		for _, c := range []struct {
			settings       Settings
			template, want string
		}{
			{syncing("SELECT * FROM p LIMIT 5", "id"), "", "[Docs] DocumentSQL: a LIMIT"},
			{children("(SELECT * FROM c LIMIT 5)", "p", "id"), "", "[C] SQL: a LIMIT"},
			{syncing("SELECT * FROM nothing_here", "id"), "", "[Docs] DocumentSQL: the database rejects it"},
			{children("SELECT * FROM c ORDER BY nope", "p", "id"), "", "[C] SQL: the database rejects it"},
			{syncing("SELECT * FROM p", "ID"), "", `[Docs] ReferenceColumns: column "ID" is not in the result of DocumentSQL`},
			{syncing("SELECT * FROM p", "name"), "", `[Docs] ReferenceColumns: column "name" is not in the result of SQL`},
			{syncing("SELECT * FROM p", "j"), "", `[Docs] ReferenceColumns: column "j" is of type JSON`},
			{children("SELECT * FROM c", "q", "id"), "", `[C] JoinOn: column "q" is not in the result`},
			{children("SELECT * FROM c", "p", "q"), "", `[C] JoinOn: column "q" is not in the rows of [Docs]`},
			{syncing("SELECT * FROM p", "id"), `{"_id": "{{.name}}"}`, `[Docs] Template: the reference uses the column "name"`},
		} {
			task := newTask()
			if c.template != "" {
				task.Template = must(template.Parse("t", c.template))(r)
			}
			reader, err := New(r.db, task, c.settings)
			if err == nil {
				_, err = reader.Check(r.Context(), []string{"id"})
			}
			if err == nil || !strings.HasPrefix(err.Error(), c.want) {
				r.Errorf("got %v, want %s", err, c.want)
			}
		}
	})
}

func TestIndexWarningsGiveTheRemedy(t *testing.T) {
	eachDatabase(t, func(r rig) {
		r.exec("CREATE TABLE p (id int)", "CREATE TABLE c (p text, l int)", "CREATE TABLE l (id int)")
		reader := r.reader(newTask(), syncing("SELECT * FROM p", "id", sub("C", "SELECT c.p AS owner FROM l JOIN c ON c.l = l.id", "owner", "id")))
		for _, want := range []int{2, 0} {
			warnings := must(reader.Check(r.Context(), nil))(r)
			if len(warnings) != want {
				r.Fatalf("got %v, want %d warnings", warnings, want)
			}
			for _, warning := range warnings {
				_, remedy, _ := strings.Cut(warning.Error(), "; run ")
				r.exec(remedy)
			}
		}
	})
}

func TestFingerprints(t *testing.T) {
	eachDatabase(t, func(r rig) {
		random := "random()"
		if r.db.Dialect == database.MySQL {
			random = "rand()"
		}
		r.exec("CREATE TABLE p (id int, k varchar(9), x int)", "CREATE TABLE c (p int, tag varchar(9), place int)",
			"INSERT INTO p VALUES (1, 'k', 0), (2, 'k', 0), (3, NULL, 0)", "INSERT INTO c VALUES (1, 'a', 1), (1, 'b', 2), (2, 'a', 1)")
		settings := syncing("SELECT id, k, x, "+random+" AS luck FROM p", "id,k", sub("C", "SELECT p, tag, "+random+" AS luck FROM c ORDER BY place", "p", "id"))
		settings.BatchBytes = 100
		reader, keys := r.reader(newTask(), settings), texts("id,k", "1", "k", "2", "k", "3", "NULL", "4", "k", "ghost", "k")
		read := func() []uint64 {
			tx := must(r.db.BeginRead(r.Context()))(r)
			defer tx.Rollback()
			return must(reader.Fingerprints(r.Context(), tx, []document.Row{keys.Row(0), keys.Row(1), keys.Row(2), keys.Row(3), keys.Row(4)}))(r)
		}
		before := read()
		for _, step := range [][2]string{
			{"UPDATE c SET place = place + 10", ""},
			{"UPDATE c SET place = -place", "1"},
			{"UPDATE p SET x = 1 WHERE id > 1", "23"},
			{"DELETE FROM c WHERE p = 2", "2"},
			{"INSERT INTO p VALUES (4, 'k', 0)", "4"},
		} {
			r.exec(step[0])
			after, changed := read(), ""
			for i := range after {
				if after[i] != before[i] {
					changed += fmt.Sprint(i + 1)
				}
			}
			if before = after; changed != step[1] {
				r.Errorf("%s changed the fingerprints of %q, want %q", step[0], changed, step[1])
			}
		}
	})
}
