package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const shared = `[License]
LicenseServerHost=licences
LicenseServerACIPort=20000

[Database]
ConnectionString=DSN=shop;UID=feed;PWD=hunter2
PrimaryKeys=id

[Events]
EventTableType=add
SQL=SELECT id FROM e
DeleteEventSql=DELETE FROM e WHERE @Clause
`

const vendor = `< "shared.cfg" [License]
[Server]
Port=7008
[AuthorizationRoles]
0=Admins
[Admins]
Clients=localhost
[Logging]
LogLevel=NORMAL
0=Stream
[Stream]
LogEcho=on

[Default]
< "shared.cfg" [Database] *
StateDirectory=kept
BatchSize=5
Schedule=@daily
Colour=blue

[Connector]
EnableIngestion=Y
SynchronizeThreads=5
ScheduleRepeatSecs=300

[Ingestion]
IngestBatchSize=100
IngestActions=META:Source=a\,b, "META:Note=say \"x, y\"",meta:Source=c=d

[FetchTasks]
0=A
1=B
2=C
BatchSize=7
Sink=

[A] < "shared.cfg" [Events]
SQL="SELECT \"id\" FROM a"
[B] < "shared.cfg" [Events]
ScheduleStartTime=2:30
ScheduleCycles=3
IngestActions=
[C] < "shared.cfg" [Events]
Schedule=@hourly
EnableScheduledTasks=n
MappedSecurity=false
`

func write(t testing.TB, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAnIDOLFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "shared.cfg", asUTF16(t, strings.ReplaceAll(shared, "\n", "\r\n"), unicode.LittleEndian, unicode.UseBOM))
	c := mustLoad(t, dir, vendor)
	got := append([]string{string(c.Connector.StateDirectory)}, c.Files...)
	for _, task := range c.Tasks {
		got = append(got, fmt.Sprintln(task.SQL, task.PrimaryKeys, task.BatchSize, task.Schedule, task.Schedule.Cycles(), task.Unscheduled, task.Constants))
	}
	const constants = ` [{Source a,b} {Note say "x, y"} {Source c=d}]` + "\n"
	want := []string{
		filepath.Join(dir, "kept"), filepath.Join(dir, "shared.cfg"),
		`SELECT "id" FROM a [id] 7 @every 5m0s 0 false` + constants,
		"SELECT id FROM e [id] 7 @every 5m0s from 02:30:00 (cycles: 3) 3 false []\n",
		"SELECT id FROM e [id] 7 @hourly 0 true" + constants,
		"skipped sections that mean nothing to tablefeed: [License], [Server], [AuthorizationRoles], [Admins], [Logging], [Stream]",
		"skipped settings that mean nothing to tablefeed: Colour, EnableIngestion, IngestBatchSize, MappedSecurity, SynchronizeThreads",
	}
	if diff := cmp.Diff(want, append(got, c.Notes...)); diff != "" {
		t.Error(diff)
	}
}

func TestTheNearestScheduleWins(t *testing.T) {
	for text, want := range map[string]string{
		"[Default]\nSchedule=@daily":                                    "@daily",
		"[Default]\nScheduleRepeatSecs=9\n[Connector]\nSchedule=@daily": "@daily",
		"[Default]\nSchedule=@hourly\n[Connector]\nSchedule=@daily":     "@daily",
		"ScheduleRepeatSecs=9\n[Connector]\nSchedule=@daily":            "@every 9s",
		"ScheduleStartTime=23:00:05":                                    "@every 24h0m0s from 23:00:05",
		"ScheduleStartTime=Now\n[Connector]\nScheduleStartTime=1:00":    "@every 1s",
	} {
		if got := mustLoad(t, t.TempDir(), minimal+text).Tasks[0].Schedule.String(); got != want {
			t.Errorf("%s\ngot %s, want %s", text, got, want)
		}
	}
}

func TestQuotedActions(t *testing.T) {
	for written, want := range map[string][]Constant{
		`"META:Città=東京, 日本"`: {{"Città", "東京, 日本"}},
		`"META:a=1, META:b="`: {{"a", "1"}, {"b", ""}},
		`""`:                  nil,
	} {
		if got := mustLoad(t, t.TempDir(), minimal+"IngestActions="+written).Tasks[0].Constants; !cmp.Equal(got, want) {
			t.Errorf("%s: got %q", written, got)
		}
	}
}

func TestSeveralSinks(t *testing.T) {
	const sections = "\n[Server]\nType=file\nPath=a\n[Default]\nType=file\nPath=b\n[x, y]\nType=file\nPath=c"
	for written, want := range map[string][]string{
		"default, SERVER": {"Default", "Server"},
		"X, Y":            {"x, y"},
		`"x, y",Server`:   {"x, y", "Server"},
	} {
		c := mustLoad(t, t.TempDir(), minimal+"Sink="+written+sections)
		if !cmp.Equal(c.Tasks[0].Sinks, want) || len(c.Sinks) != len(want) || c.Notes != nil {
			t.Errorf("%s: got %+v", written, c)
		}
	}
}

var idolMistakes = []struct{ text, want string }{
	{minimal + "Sink=S,s\n[S]\nType=file\nPath=x", "[A] Sink: names S twice"},
	{minimal + "[Service]\nServicePort=7009", "[FetchTasks] Sink: is missing, and an IDOL connector would send to CFS"},
	{minimal + "[Connector]\nEnableIngestion=true", "[FetchTasks] Sink: is missing"},
	{minimal + "[Ingestion]\nIngestHost=cfs\nIngestPort=7000", "[Ingestion] IngestHost: documents cannot be sent to CFS, NiFi or another connector; remove IngestHost, IngestPort."},
	{minimal + "Sink=\n[Default]\nIngesterType=CFS", "[Default] IngesterType: documents cannot be sent"},
	{minimal + "[Indexing]\nIndexerSections=I\n[I]\nHost=h\nPort=9100\nDatabaseName=News", "ACIURL=http://h:9100 and Database=News"},
	{minimal + "Sink=\nIndexDatabase=News", "[A] IndexDatabase: is a setting of the sink"},
	{minimal + "Sink=\nEnableIngestion=off", "[A] EnableIngestion: would delete events"},
	{minimal + "Sink=\nIngestEnableDeletes=0", "[A] IngestEnableDeletes: would delete events"},
	{minimal + "Sink=\n[Default]\nIngestAddAsUpdate=true", "[Default] IngestAddAsUpdate: changes the documents"},
	{minimal + "Sink=\n[Ingestion]\nOther=1", "[Ingestion] Other: unknown key"},
	{minimal + "[Default]\nMappedSecurity=true", "[Default] MappedSecurity: security information"},
	{minimal + "IngestActions=META:a=b,LUA:x.lua", "[A] IngestActions: scripts in Lua are not run"},
	{minimal + "IngestActions=META:a=b,c", "[A] IngestActions: only META:Field=Value"},
	{minimal + "IngestAction=META:a=b", "did you mean IngestActions?"},
	{minimal + "[Default]\nTemplat=x", "[Default] Templat: unknown key; did you mean Template?"},
	{minimal + "[Default]\nBatchSize=0", "[Default] BatchSize: \"0\" is too small"},
	{minimal + "[Connector]\nScheduleStartTime=25:00", "[Connector] ScheduleStartTime: \"25:00\" is not a time of day"},
	{minimal + "Schedule=@daily\nScheduleRepeatSecs=5", "[A] ScheduleRepeatSecs: cannot be set beside Schedule"},
	{minimal + "[Connector]\nSchedule=@daily\nScheduleRepeatSecs=5", "[Connector] ScheduleRepeatSecs: cannot be set beside Schedule"},
	{minimal + "[Server]\nListen=:80", "[Server]: unknown section"},
	{minimal + `< "missing.cfg"`, "the include on line 9 of DIR/connector.ini: "},
	{minimal + `< "connector.ini"`, "DIR/connector.ini would include itself"},
	{minimal + `< "."`, "DIR is not a file"},
	{minimal + `< "shared.cfg" Key`, "line 9 is not an include"},
	{minimal + `< "shared.cfg" [Nope]`, "DIR/shared.cfg has no section [Nope]"},
	{minimal + `< "shared.cfg" [Events] Nope`, "has no key Nope"},
	{minimal + `< "shared.cfg" [Events] SQL`, "[A] SQL: is set again on line 11 of DIR/shared.cfg"},
}

func wantOneProblem(t *testing.T, dir, text, want string) {
	t.Helper()
	_, err := loadIn(t, dir, text)
	got := filepath.ToSlash(strings.ReplaceAll(fmt.Sprint(err), dir, "DIR"))
	if !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
		t.Errorf("got %s\nwant only %s", got, want)
	}
}

func TestIDOLMistakes(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "shared.cfg", shared)
	for _, test := range idolMistakes {
		wantOneProblem(t, dir, test.text, test.want)
	}
}

func TestProblemsNameTheIncludedFile(t *testing.T) {
	dir := t.TempDir()
	for included, want := range map[string]string{
		"\nBatchSize=0":                   "the least is 1 (line 2 of DIR/shared.cfg)",
		"[Default]\nBatchSize=0":          `[Default] BatchSize: "0" is too small; the least is 1 (line 2 of DIR/shared.cfg)`,
		"[B]\nfeed:hunter2@db":            "line 2 of DIR/shared.cfg is not a setting",
		"[B":                              "line 1 of DIR/shared.cfg starts with [",
		"\n\n< \"connector.ini\"":         "line 3 of DIR/shared.cfg: DIR/connector.ini would include itself",
		strings.Repeat("\n", 1<<20) + ";": "larger than the limit",
	} {
		write(t, dir, "shared.cfg", included)
		wantOneProblem(t, dir, minimal+`< "shared.cfg"`, want)
	}
}

func TestIncludeLimits(t *testing.T) {
	dir := t.TempDir()
	var large string
	for i := range maxIncludeDepth {
		write(t, dir, fmt.Sprint(i), fmt.Sprintf(`< "%d"`, i+1))
		write(t, dir, fmt.Sprint("large", i), ";"+strings.Repeat("x", maxFileSize-1))
		large += fmt.Sprintf("< \"large%d\"\n", i)
	}
	write(t, dir, fmt.Sprint(maxIncludeDepth), "BatchSize=3")
	if c := mustLoad(t, dir, minimal+`< ".\1"`); c.Tasks[0].BatchSize != 3 || len(c.Files) != maxIncludeDepth {
		t.Errorf("got %+v", c)
	}
	wantOneProblem(t, dir, minimal+`< "0"`, "nest more than 8 deep")
	wantOneProblem(t, dir, minimal+large, "hold more than 4MiB")
	wantOneProblem(t, dir, minimal+strings.Repeat("< \"8\"\n", maxIncludes+1), "more than 2000 includes")
}
