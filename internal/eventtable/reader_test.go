package eventtable

import (
	"testing"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
	"github.com/tablefeed/tablefeed/template"
)

// An ALTER TABLE of the earlier table would wait for the read, and not hold up its deletes.
func TestAReadThatHasAnotherTableLockedNeverWaitsForTheSink(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	app := testserver.New(t, "mariadb")
	app.Exec(t, "CREATE TABLE earlier (id int PRIMARY KEY)", "CREATE TABLE later (id int PRIMARY KEY)", "INSERT INTO later VALUES (1)")
	target, err := database.Parse(app.URL, "")
	must(err)
	db, err := database.Open(target, database.Options{})
	must(err)
	defer func() { _ = db.Close() }()
	var stages []Stage
	for _, name := range []string{"earlier", "later"} {
		task := &fetchtask.Task{Options: template.Options{ReferenceColumns: []string{"id"}}}
		table, err := New(db, task, Settings{SQL: "SELECT id FROM " + name, DeleteEventSql: "DELETE FROM " + name + " WHERE @Clause", PrimaryKeys: []string{"id"}})
		must(err)
		stages = append(stages, Stage{table})
	}
	pass, err := Open(t.Context(), stages, t.TempDir(), nil)
	must(err)
	_, err = pass.Read(t.Context())
	must(err)
	if pass.streams[1].spooled != 1 {
		t.Error("the row did not come through the spool")
	}
	_, err = pass.Close(nil)
	must(err)
}
