package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func edited(old, replacement string) string { return strings.Replace(minimal, old, replacement, 1) }

// Each text has one mistake, which must give one problem that starts as want does.
var mistakes = []struct{ text, want string }{
	{"", "[FetchTasks]: the section is missing"},
	{"[FetchTasks]\nNumber=0", "[FetchTasks]: lists no tasks"},
	{"Password=hunter2\n" + minimal, "the setting on line 1 comes before any section"},
	{edited("FetchTasks", "Tasks"), "[Tasks]: unknown section; did you mean [FetchTasks]?"},
	{minimal + "[Conector]\nSchedule=@daily", "[Conector]: unknown section; did you mean [Connector]?"},
	{minimal + "[General]\nStateDirectory=x", "[General]: unknown section; did you mean [Connector]?"},
	{minimal + "[Fetch Task]\nBatchSize=1", "[Fetch Task]: unknown section; did you mean [FetchTasks]?"},
	{minimal + "[Logging]\nLevel=1", "[Logging]: unknown section"},
	{minimal + "[a]\nBatchSize=1", "[A]: the section starts on line 3 and again on line 9"},
	{minimal + "[B", "line 9 starts with ["},
	{minimal + "[B] Password=hunter2", "line 9 starts with ["},

	{edited("0=A", "Number=2\n0=A"), "[FetchTasks] Number: is 2 but the list has 1; write Number=1"},
	{edited("0=A", "Number=one\n0=A"), `[FetchTasks] Number: "one" is not a whole number`},
	{edited("0=A", "Nubmer=1\n0=A"), "[FetchTasks] Nubmer: unknown key; did you mean Number?"},
	{edited("0=A", "1=A"), "[FetchTasks] 1: the list has no task 0"},
	{edited("0=A", "99999999999999999999999=A"), "[FetchTasks] 99999999999999999999999: the list has no task 0"},
	{edited("0=A", "0=A\n0=B"), "[FetchTasks] 0: is set again on line 3"},
	{edited("0=A", "0=A\n1=a"), "[FetchTasks] 1: lists A a second time"},
	{edited("0=A", "0=A\n1="), "[FetchTasks] 1: is empty"},
	{edited("0=A", "0=A\n1=Products"), `[FetchTasks] 1: "Products" names no section; add [Products]`},
	{edited("0=A", "0=A\n1=Prodcts") + "[Products]", `[FetchTasks] 1: "Prodcts" names no section; did you mean Products?`},
	{edited("0=A", "0=A\n1=FetchTasks"), `[FetchTasks] 1: "FetchTasks" is the name of a section with a meaning`},

	{edited("PrimaryKeys", "PrimaryKey"), "[A] PrimaryKey: unknown key; did you mean PrimaryKeys?"},
	{minimal + "batch_size=1", "[A] batch_size: unknown key; did you mean BatchSize?"},
	{minimal + "TemplateFile=x", "[A] TemplateFile: unknown key (the nearest is Template)"},
	{minimal + "StateDirectory=x", "[A] StateDirectory: is not a setting of this section; move it to [Connector]"},
	{minimal + "Password=hunter2", "[A] Password: is not a setting of this section; move it to a sink's section with Type=cluster or server"},
	{minimal + "primarykeys=id", "[A] primarykeys: is set again on line 9"},
	{minimal + "Group=\nGroup=", "[A] Group: is set again on line 10"},
	{edited("FROM e\n", "FROM e\n  WHERE x=1\n"), `[A] WHERE x: unknown key (the nearest is SQL); if line 7 continues the SQL above it, put the whole statement between """`},
	{edited("id FROM e\n", "id\n  FROM e\n  ORDER BY id\n"), "[A]: line 7 is not a setting"},
	{edited("SQL=", `SQL="""`), `[A] SQL: the """ on line 6 is not closed`},
	{edited("SQL=", `SQL="""`) + "Group=\"\"\"\nx\"\"\"", `[A] SQL: the """ on line 6 is not closed`},
	{minimal + `Group="""a""" b`, `[A] Group: the """ on line 9 is not closed`},

	{edited("PrimaryKeys=id", "PrimaryKeys= ,"), "[A] PrimaryKeys: is missing"},
	{edited("PrimaryKeys=id", "PrimaryKeys=id,id"), "[A] PrimaryKeys: names a column twice"},
	{edited("EventTableType=add", ""), "[A] EventTableType: is missing"},
	{edited("=add", "=delete"), `[A] EventTableType: "delete" is not allowed; use add, update, remove or sync`},
	{minimal + "OperationColumn=op", "[A] OperationColumn: cannot be set beside EventTableType"},
	{minimal + "BatchSize=0", `[A] BatchSize: "0" is too small; the least is 1`},
	{minimal + "BatchSize=5 ; rows", `[A] BatchSize: "5 ; rows" is not a whole number, or is far too large; write digits only (a comment needs a line of its own)`},
	{minimal + "BatchBytes=2GiB", `[A] BatchBytes: "2GiB" is too large; the most is 1GiB`},
	{minimal + "BatchBytes=1,5MB", `[A] BatchBytes: "1,5MB" is not a size`},
	{minimal + "Timeout=60", `[A] Timeout: "60" is not a duration`},
	{minimal + "Schedule=0 0 30 2 *", `[A] Schedule: "0 0 30 2 *" never fires`},
	{edited("@db", "@${NO_SUCH_HOST}"), "[A] ConnectionString: the environment has no NO_SUCH_HOST"},
	{edited("@db", "@${HOST:-db}"), "[A] ConnectionString: has a ${ that does not start a variable"},

	{minimal + "Sink=S", `[A] Sink: "S" names no section`},
	{minimal + "Sink=A", "[A] Sink: [A] is a task"},
	{minimal + "Sink=S\n[S]\nPath=x", "[S] Type: is missing; set it to cluster, file or server"},
	{minimal + "Sink=S\n[S]\nType=solr", `[S] Type: "solr" is not allowed`},
	{minimal + "Sink=S\n[S]\nType=file", "[S] Path: is missing"},
	{minimal + "Sink=S\n[S]\nType=server\nURL=x\nCompress=maybe", `[S] Compress: "maybe" is neither true nor false`},
	{minimal + "Sink=S\n[S]\nType=server\nURL=x\nPassword=hunter2", "[S] Username: is needed with Password"},
	{minimal + "Sink=S\n[S]\nType=server\nURL=x\nPassword=hunter2\nUsername=${NO_SUCH_USER}", "[S] Username: the environment has no"},

	{edited("=add", "=sync") + "ReferenceColumns=id", "[A] DocumentSQL: is missing"},
	{edited("=add", "=sync") + "DocumentSQL=x", "[A] ReferenceColumns: is missing"},
	{edited("=add", "=sync") + "ReferenceColumns=id\nDocumentSLQ=x", "[A] DocumentSLQ: unknown key; did you mean DocumentSQL?"},
	{edited("=add", "=snyc") + "DocumentSQL=x", `[A] EventTableType: "snyc" is not allowed`},
	{minimalSync + "OrderColumn=n", "[A] OrderColumn: has no use in a sync task"},
	{minimalSync + "OperationColumn=op", "[A] OperationColumn: cannot be set beside EventTableType; remove it"},
	{minimal + "DocumentSQL=x", "[A] DocumentSQL: is read only by a sync task"},
	{minimal + "JoinOn=a=b", "[A] JoinOn: is not a setting of this section; move it to a sub-table's section"},
	{edited("=add", "=remove") + tags, "[A] SubTables: has no use in a remove task"},
	{minimal + "SubTables=Tgs\n[Tags]\nJoinOn=a=b", `[A] SubTables: "Tgs" names no section; did you mean Tags?`},
	{minimal + "SubTables=A", "[A] SubTables: [A] is a task"},
	{minimal + "SubTables=S\nSink=S\n[S]\nType=file\nPath=x", "[A] SubTables: [S] is a sink"},
	{minimal + "SubTables=T,t\n[T]\nSQL=x\nJoinOn=a=b", "[A] SubTables: names T twice"},
	{minimal + "SubTables=T\n[T]\nSQL=x", "[T] JoinOn: is missing"},
	{minimal + "SubTables=T\n[T]\nJoinOn=a=b", "[T] SQL: is missing"},
	{minimal + "SubTables=T\n[T]\nSQL=x\nJoinOn=a", `[T] JoinOn: "a" is not a pair of columns`},
	{minimal + "SubTables=T\n[T]\nSQL=x\nJoinOn=a=b AND c=d", `[T] JoinOn: "a=b AND c=d" is not a pair of columns`},
	{minimal + "SubTables=T\n[T]\nSQL=x\nJoinOn=a=b,a=c", "[T] JoinOn: names a child column twice"},
	{minimal + tags + "BatchSize=1", "[Tags] BatchSize: is not a setting of this section"},
	{minimal + tags + "SubTables=Tags", "[Tags] SubTables: [Tags] would contain itself"},
	{minimal + tags + "SubTables=U\n[U]\nSQL=x\nJoinOn=a=b\nSubTables=Tags", "[U] SubTables: [Tags] would contain itself"},
	{minimal + levels(maxSubTableDepth+1, "L"), "[A] SubTables: nests 9 levels deep and the limit is 8"},
	{minimal + levels(6, "L", "R"), "[A] SubTables: has 126 sub-tables over all levels and the limit is 100"},

	// Passwords in the wrong place.
	{minimal + "SubTables=${SECRET}", "[A] SubTables: the value of ${SECRET} names no section"},
	{minimal + "postgres://feed:hunter2@db/shop?sslmode=disable", "[A]: line 9 is not a setting"},
	{minimal + "Password: hunter2", "[A]: line 9 is not a setting"},
	{minimal + "hunter2==", "[A]: line 9 is not a setting"},
	{minimal + "Sink=http://feed:hunter2@search", "[A] Sink: the value names no section"},
	{minimal + "Sink=${SECRET}", "[A] Sink: the value of ${SECRET} names no section"},
	{minimal + "BatchSize=${SECRET}", "[A] BatchSize: the value of ${SECRET} is not a whole number"},
	{minimal + "Schedule=${SECRET}", "[A] Schedule: the value of ${SECRET} is not valid"},
}

func TestEachMistakeGivesOneProblem(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	dir := t.TempDir()
	for _, test := range mistakes {
		_, err := loadIn(t, dir, test.text)
		var problems Problems
		if !errors.As(err, &problems) || len(problems) != 1 || !strings.HasPrefix(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got  %v\nwant %s", err, test.want)
		}
	}
}

func TestProblemsComeTogetherAndSpareTheRest(t *testing.T) {
	c, err := loadIn(t, t.TempDir(), `[FetchTasks]
0=Inherits
1=InheritsToo
2=Overrides
3=Misspells
ConnectionString=sqlite:shop.db
EventTableType=add
SQL=SELECT id FROM e
DeleteEventSql=DELETE FROM e WHERE @Clause
PrimaryKeys=id
BatchSize=many
Sink=Out
[Inherits]
[InheritsToo]
[Overrides]
BatchSize=7
[Misspells]
BatchSize=7
Tempalte=x
[Out]
Type=file`)
	var problems Problems
	if !errors.As(err, &problems) {
		t.Fatal(err)
	}
	var got []string
	for _, p := range problems {
		got = append(got, p.Section+"."+p.Key)
	}
	for _, task := range c.Tasks {
		got = append(got, fmt.Sprint(task.Broken, task.BatchSize))
	}
	got = append(got, fmt.Sprint(c.Sinks["Out"].Broken))
	const want = "[FetchTasks.BatchSize Misspells.Tempalte Out.Path true 2000 true 2000 false 7 true 7 true]"
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestLimits(t *testing.T) {
	withTasks := func(count int) string {
		var list, sections strings.Builder
		for i := range count {
			fmt.Fprintf(&list, "%d=T%[1]d\n", i)
			fmt.Fprintf(&sections, "[T%d]\n", i)
		}
		return edited("0=A\n[A]\n", list.String()) + sections.String()
	}
	if c := mustLoad(t, t.TempDir(), withTasks(maxListed)); len(c.Tasks) != maxListed {
		t.Errorf("got %d tasks", len(c.Tasks))
	}
	var unknown strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&unknown, "Key%d=1\n", i)
	}
	for text, want := range map[string]string{
		withTasks(maxListed + 1):                   "the limit is 1000",
		minimal + strings.Repeat(" ", maxFileSize): "larger than the limit of 1MiB",
		minimal + unknown.String():                 "there are more problems",
	} {
		_, err := loadIn(t, t.TempDir(), text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "\n") > maxProblems {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
}
