package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var minimalSync = edited("=add", "=sync") + "ReferenceColumns=id\nDocumentSQL=SELECT id FROM t\n"

// tags ends a task's section, and ends inside that of its sub-table.
const tags = "SubTables=Tags\n[Tags]\nSQL=SELECT * FROM tags\nJoinOn=product_id=id\n"

// levels ends a task's section with sub-tables, each of which holds all of the next level.
func levels(depth int, names ...string) string {
	var text strings.Builder
	list := func(level int) string {
		if level == depth {
			return ""
		}
		return fmt.Sprintf("SubTables=%s%d\n", strings.Join(names, fmt.Sprint(level, ",")), level)
	}
	text.WriteString(list(0))
	for level := range depth {
		for _, name := range names {
			fmt.Fprintf(&text, "[%s%d]\nSQL=x\nJoinOn=a=b\n%s", name, level, list(level+1))
		}
	}
	return text.String()
}

const nested = `[FetchTasks]
0=Sync
1=Add
2=Remove
3=Bare
ConnectionString=sqlite:shop.db
SQL=SELECT id FROM e
DeleteEventSql=DELETE FROM e WHERE @Clause
PrimaryKeys=id
ReferenceColumns=id
OperationColumn=op
OrderColumn=n
DocumentSQL=SELECT * FROM orders
SubTables=lines
[Sync]
EventTableType=SYNC
SubTables=LINES, Notes
[Add]
EventTableType=add
[Remove]
EventTableType=remove
[Bare]
SubTables=
[Lines]
SQL=SELECT * FROM lines
JoinOn=order_id=id
Template=line.tmpl
SubTables=notes
[Notes]
SQL=SELECT * FROM notes
JoinOn=Owner = id, "line no"="No"
[Retired]
JoinOn=not read
`

func TestSyncAndSubTablesAreInheritedWhereTheyFit(t *testing.T) {
	dir := t.TempDir()
	notes := SubTable{Name: "Notes", SQL: "SELECT * FROM notes", JoinOn: []Join{{"Owner", "id"}, {"line no", "No"}}}
	lines := SubTable{
		Name: "Lines", SQL: "SELECT * FROM lines", JoinOn: []Join{{"order_id", "id"}},
		Template: Path(filepath.Join(dir, "line.tmpl")), SubTables: []SubTable{notes},
	}
	type settings struct {
		Type, Operation, Order, DocumentSQL string
		SubTables                           []SubTable
	}
	var got []settings
	for _, task := range mustLoad(t, dir, nested).Tasks {
		got = append(got, settings{task.EventTableType, task.OperationColumn, task.OrderColumn, task.DocumentSQL, task.SubTables})
	}
	want := []settings{
		{"sync", "", "", "SELECT * FROM orders", []SubTable{lines, notes}},
		{"add", "", "n", "", []SubTable{lines}},
		{"remove", "", "n", "", nil},
		{"", "op", "n", "", nil},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASharedSubTableIsReportedOnceAndBreaksItsUsers(t *testing.T) {
	c, err := loadIn(t, t.TempDir(), strings.Replace(nested, "SQL=SELECT * FROM notes\n", "", 1))
	var problems Problems
	if !errors.As(err, &problems) || len(problems) != 1 || problems[0].Section != "Notes" {
		t.Fatal(err)
	}
	for i, want := range []bool{true, true, false, false} {
		if c.Tasks[i].Broken != want {
			t.Errorf("%s: Broken is %v", c.Tasks[i].Name, !want)
		}
	}
}

func TestSubTablesNestToTheLimit(t *testing.T) {
	depth := 0
	for tables := mustLoad(t, t.TempDir(), minimalSync+levels(maxSubTableDepth, "L")).Tasks[0].SubTables; tables != nil; tables = tables[0].SubTables {
		depth++
	}
	if depth != maxSubTableDepth {
		t.Errorf("got %d levels", depth)
	}
}
