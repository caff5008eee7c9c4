package eventtable

import (
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/database"
	"github.com/tablefeed/tablefeed/internal/testserver"
	"github.com/tablefeed/tablefeed/template"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestOnlyBatchesWhoseOrderCannotMatterAreAloof(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	app := testserver.New(t, "mariadb")
	app.Exec(t, "CREATE TABLE e (seq int PRIMARY KEY, id int)", "INSERT INTO e VALUES (1, 1), (2, 1)")
	target, err := database.Parse(app.URL, "")
	must(err)
	db, err := database.Open(target, database.Options{})
	must(err)
	defer func() { _ = db.Close() }()
	halved, err := template.Parse("t", `{"_id": "{{div .seq 2}}"}`)
	must(err)

	for name, c := range map[string]struct {
		key, reference, order string
		op                    document.Op
		template              *template.Template
		tables                int
		want                  bool
	}{
		"the key names the document": {"seq", "seq", " ORDER BY seq", document.Add, nil, 1, true},
		"removes":                    {"seq", "id", "", document.Remove, nil, 1, true},
		"a document has two events":  {"seq", "id", "", document.Add, nil, 1, false},
		"a key has two rows":         {"id", "id", "", document.Remove, nil, 1, false},
		"a template merges keys":     {"seq", "seq", " ORDER BY seq", document.Add, halved, 1, false},
		"another table follows":      {"seq", "seq", "", document.Add, nil, 2, false},
	} {
		var stages []Stage
		for range c.tables {
			task := &fetchtask.Task{Op: c.op, Template: c.template, Options: template.Options{ReferenceColumns: []string{c.reference}}}
			table, err := New(db, task, Settings{SQL: "SELECT seq, id FROM e" + c.order, DeleteEventSql: "DELETE FROM e WHERE @Clause", PrimaryKeys: []string{c.key}})
			must(err)
			stages = append(stages, Stage{table})
		}
		pass, err := Open(t.Context(), stages, t.TempDir(), nil)
		must(err)
		batch, err := pass.Read(t.Context())
		must(err)
		if fetchtask.IsAloof(batch) != c.want {
			t.Errorf("%s: aloof is %t", name, !c.want)
		}
		_, err = pass.Close(nil)
		must(err)
	}
}
