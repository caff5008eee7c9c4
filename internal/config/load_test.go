package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/internal/schedule"
)

type serverSettings struct {
	URL      []Secret      `ini:"URL" required:"true" help:"Address | node."`
	Username string        `ini:"Username"`
	Password Secret        `ini:"Password"`
	Timeout  time.Duration `ini:"Timeout" default:"30s" min:"1s"`
	Compress bool          `ini:"Compress" default:"true"`
}

func (s serverSettings) Validate() Problems {
	if s.Password != "" && s.Username == "" {
		return Problems{{Key: "Username", Message: "is needed with Password"}}
	}
	return nil
}

type fileSettings struct {
	Path Path `ini:"Path" required:"true"`
}

var sinkTypes = map[string]func() any{
	"server":  func() any { return new(serverSettings) },
	"cluster": func() any { return new(serverSettings) },
	"file":    func() any { return new(fileSettings) },
}

// minimal ends inside the section of its one task, A.
const minimal = `[FetchTasks]
0=A
[A]
ConnectionString=postgres://feed:hunter2@db/shop
EventTableType=add
SQL=SELECT id FROM e
DeleteEventSql=DELETE FROM e WHERE @Clause
PrimaryKeys=id
`

const full = `[Connector]
StateDirectory=var/state
Schedule=@every 5s

; The list need not be in order.
[FetchTasks]
Number=3
1=Orders.Remove
0=Orders
2=Mixed
ConnectionString=Driver={PostgreSQL};Server=db;PWD=a#b
EventTableType=add
DeleteEventSql=DELETE FROM e WHERE @Clause
PrimaryKeys=id
Template=order.tmpl
BatchSize=500
Sink=Catalog

[Orders]
SQL="""SELECT id, 'é' AS note
       FROM e
       ; not a comment
       [not a section]
       WHERE a=1
         AND b='%(x)s'"""
PrimaryKeys=Shop, id
ReferencePrefix=order #\
BatchBytes=1.5MiB
Schedule=*/5 * * * *

[Orders.Remove]
EventTableType=remove
SQL=SELECT id FROM e; -- $1 $$
Template=
BatchSize=
Sink=

[Mixed]
OperationColumn=` + "`op`" + `x
SQL=SELECT "id" FROM "e"
Timeout=2m

[Catalog]
Type=server
URL=http://a:9200, http://b:9200
Compress=no

[Retired]
SQL=${NOT_SET_AND_NOT_READ}
[RetiredSink]
Type=file
`

var compareSchedules = cmp.Comparer(func(a, b schedule.Schedule) bool { return a.String() == b.String() })

func loadIn(t testing.TB, dir, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(dir, "connector.ini")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, sinkTypes)
}

func mustLoad(t *testing.T, dir, text string) *Config {
	t.Helper()
	c, err := loadIn(t, dir, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	every5s, _ := schedule.Parse("@every 5s")
	inherited := Task{
		ConnectionString: "Driver={PostgreSQL};Server=db;PWD=a#b", EventTableType: "add",
		DeleteEventSql: "DELETE FROM e WHERE @Clause", PrimaryKeys: []string{"id"},
		Template: Path(filepath.Join(dir, "order.tmpl")), Schedule: every5s, Sinks: []string{"Catalog"},
		BatchSize: 500, BatchBytes: 768 << 10, MaxDocumentSize: 16 << 20, Timeout: time.Minute,
	}
	orders, remove, mixed := inherited, inherited, inherited

	orders.Name, orders.PrimaryKeys, orders.ReferencePrefix, orders.BatchBytes = "Orders", []string{"Shop", "id"}, `order #\`, 3<<19
	orders.SQL = "SELECT id, 'é' AS note\nFROM e\n; not a comment\n[not a section]\nWHERE a=1\n  AND b='%(x)s'"
	orders.Schedule, _ = schedule.Parse("*/5 * * * *")

	remove.Name, remove.EventTableType, remove.SQL = "Orders.Remove", "remove", "SELECT id FROM e; -- $1 $$"
	remove.Template, remove.BatchSize, remove.Sinks = "", 2000, nil

	mixed.Name, mixed.EventTableType, mixed.OperationColumn = "Mixed", "", "`op`x"
	mixed.SQL, mixed.Timeout = `SELECT "id" FROM "e"`, 2*time.Minute

	want := &Config{
		Path:      filepath.Join(dir, "connector.ini"),
		Connector: Connector{StateDirectory: Path(filepath.Join(dir, "var", "state")), Schedule: every5s, RunAsUser: "Administrator", TrackedMessages: 100000, TrackedFor: 168 * time.Hour, UnhealthyAfter: 2 * time.Minute, LogFormat: "text", LogLevel: "info"},
		Defaults:  inherited,
		Tasks:     []Task{orders, remove, mixed},
		Sinks: map[string]Sink{"Catalog": {Name: "Catalog", Type: "server", Settings: &serverSettings{
			URL: []Secret{"http://a:9200", "http://b:9200"}, Timeout: 30 * time.Second,
		}}},
	}
	if diff := cmp.Diff(want, mustLoad(t, dir, full), compareSchedules); diff != "" {
		t.Error(diff)
	}
}

func TestDefaults(t *testing.T) {
	dir := t.TempDir()
	c := mustLoad(t, dir, minimal)
	if c.Connector.StateDirectory != Path(filepath.Join(dir, "state")) || c.Tasks[0].Schedule.String() != "@every 1s" || len(c.Sinks) != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestScheduleOfFetchTasksComesBeforeConnector(t *testing.T) {
	text := "[Connector]\nSchedule=@daily\n" + strings.Replace(minimal, "0=A", "0=A\nSchedule=@hourly", 1)
	for own, want := range map[string]string{"": "@hourly", "Schedule=": "@daily", "Schedule=@weekly": "@weekly"} {
		if got := mustLoad(t, t.TempDir(), text+own).Tasks[0].Schedule.String(); got != want {
			t.Errorf("with %q: got %s, want %s", own, got, want)
		}
	}
}

func TestEventTableTypeOverridesInheritedOperationColumn(t *testing.T) {
	task := mustLoad(t, t.TempDir(), strings.Replace(minimal, "0=A", "0=A\nOperationColumn=op", 1)).Tasks[0]
	if task.EventTableType != "add" || task.OperationColumn != "" {
		t.Errorf("got %q and %q", task.EventTableType, task.OperationColumn)
	}
}

func TestEnvironment(t *testing.T) {
	const awkward = "\"${B}, $${B};\"\n[X] "
	t.Setenv("A", awkward)
	t.Setenv("B", "b")
	for written, want := range map[string]string{
		"${A}":             awkward,
		"x${B}${B}y":       "xbby",
		"$${B} $${B}":      "${B} ${B}",
		"$1 $$ $B $":       "$1 $$ $B $",
		`$${"a":1}$$::x`:   `$${"a":1}$$::x`,
		"$${1,2}$$":        "$${1,2}$$",
		`""" ${B} """ ; c`: " b ",
	} {
		if got := mustLoad(t, t.TempDir(), minimal+"ReferencePrefix="+written).Tasks[0].ReferencePrefix; got != want {
			t.Errorf("%s gave %q, want %q", written, got, want)
		}
	}
	got := mustLoad(t, t.TempDir(), minimal+"ReferenceColumns=${A},${B}").Tasks[0].ReferenceColumns
	if diff := cmp.Diff([]string{awkward, "b"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPasswordFromEnvironmentStaysInItsPlace(t *testing.T) {
	const password = "p@ss/w:o?r#d %41+"
	t.Setenv("PASSWORD", password)
	t.Setenv("ADDRESS", "db:5432/shop?sslmode=require")
	c := mustLoad(t, t.TempDir(), strings.Replace(minimal, "hunter2@db/shop", "${PASSWORD}@${ADDRESS}", 1))
	u, err := url.Parse(string(c.Tasks[0].ConnectionString))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := u.User.Password(); got != password || u.Host != "db:5432" || u.RawQuery != "sslmode=require" {
		t.Errorf("got %s", u)
	}
}

func TestPrintingHidesSecrets(t *testing.T) {
	c := mustLoad(t, t.TempDir(), minimal)
	asJSON, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	if printed := fmt.Sprintf("%v %+v %#v %s", c, c, c, asJSON); strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
}

func TestReference(t *testing.T) {
	got := Reference(sinkTypes)
	for _, want := range []string{
		"| `BatchSize` | number, 1 to 1000000 | `2000` | The most rows",
		"| `EventTableType` | add, update, remove or sync |  | What",
		"| `JoinOn` | child=parent, a list | required |",
		"| `SubTables` | section name, a list |  |",
		"| `Schedule` | schedule | `@every 1s` |",
		"| `Type` | cluster, file or server | required |",
		"## Sinks with Type=cluster or server\n",
		"| `URL` | secret, a list | required | Address \\| node. |\n",
		"| `Timeout` | duration, at least 1s | `30s` |",
		"| `Path` | path | required |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range []string{minimal, full, nested, vendor} {
		f.Add(text, shared)
		f.Add(`< "shared.cfg"`, text)
	}
	for _, test := range slices.Concat(mistakes, idolMistakes) {
		f.Add(test.text, shared)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, included string) {
		write(t, dir, "shared.cfg", included)
		c, err := loadIn(t, dir, text)
		var problems Problems
		if errors.As(err, &problems) && strings.Contains(problems[0].Message, "not in INI form") {
			t.Error("the INI library refused tidied text")
		}
		if err != nil {
			return
		}
		if len(c.Tasks) == 0 {
			t.Error("no tasks, and no error")
		}
		for _, task := range c.Tasks {
			if task.Broken || task.SQL == "" || task.BatchSize < 1 || (task.EventTableType == "") == (task.OperationColumn == "") {
				t.Errorf("no error for %+v", task)
			}
			for _, name := range task.Sinks {
				if sink := c.Sinks[name]; sink.Broken || sink.Settings == nil {
					t.Errorf("no error for %+v", sink)
				}
			}
		}
	})
}
