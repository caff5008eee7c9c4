package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type queueSettings struct {
	Broker
	URL Secret `ini:"URL" required:"true"`
}

type outletSettings struct{ Broker }

func (outletSettings) WritesOnly() {}

var brokerTypes = map[string]func() any{
	"queue":  func() any { return new(queueSettings) },
	"outlet": func() any { return new(outletSettings) },
	"file":   sinkTypes["file"],
}

const (
	// onlyBroker ends inside its section.
	onlyBroker = "[B]\nType=queue\nURL=amqp://b\n"
	// writer ends inside the section of its one task, A.
	writer = onlyBroker + `DefaultWriteQueue=out
Documents=sync.order,Invoice,Idle
[Sync.Order]
Write=true
Template=order.xml
SubTables=Lines
[Invoice]
Write=true
[Idle]
[Lines]
SQL=SELECT 1
JoinOn=a=b
[File]
Type=file
Path=f
[FetchTasks]
0=A
ConnectionString=sqlite:db
SQL=SELECT id FROM e
DeleteEventSql=DELETE FROM e WHERE @Clause
PrimaryKeys=id
[A]
`
)

func loadWithBrokers(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "connector.ini")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, brokerTypes)
}

func TestBrokerNeedsNoTask(t *testing.T) {
	for list, wantSchedule := range map[string]string{"": "@every 5s", "[FetchTasks]\nSchedule=@every 7s\n": "@every 7s"} {
		c, err := loadWithBrokers(t, list+"[Connector]\nSchedule=@every 5s\n"+onlyBroker+`DefaultReadQueue=in
Documents=Sync.Order,Invoice,Idle
[Sync.Order]
Read=true
ReadQueue=own
Sink=file
[Invoice]
Read=true
Priority=0
[Idle]
Sink=Unfinished
[Unlisted]
Read=true
[File]
Type=file
Path=f
[Unfinished]
Type=file
`)
		if err != nil {
			t.Fatal(err)
		}
		b := c.Sinks["B"].Settings.(*queueSettings).Broker
		want := Broker{DefaultReadQueue: "in", UseDefaultQueue: true, DeadLetter: "keep", Documents: []Document{
			{Name: "Sync.Order", Format: "bod", Read: true, Priority: 4, ReadQueue: "own", Sinks: []string{"File"}, MaxDocumentSize: 16 << 20},
			{Name: "Invoice", Format: "json", Read: true, MaxDocumentSize: 16 << 20},
			{Name: "Idle", Format: "json", Priority: 4, Sinks: []string{"Unfinished"}, MaxDocumentSize: 16 << 20},
		}}
		if diff := cmp.Diff(want, b); diff != "" {
			t.Error(diff)
		}
		if !cmp.Equal(c.Brokers, []string{"B"}) || len(c.Sinks) != 2 || c.Sinks["File"].Type != "file" {
			t.Errorf("brokers %v, sinks %v", c.Brokers, c.Sinks)
		}
		if got := c.Defaults.Schedule.String(); got != wantSchedule || c.Defaults.BatchSize != 2000 {
			t.Errorf("defaults: schedule %s, batch size %d", got, c.Defaults.BatchSize)
		}
	}
}

func TestQueueOverrides(t *testing.T) {
	own, plain := Document{Read: true, WriteQueue: "w", ReadQueue: "r"}, Document{Read: true}
	for useDefault, want := range map[bool]string{true: "out in out in in", false: "w r out in r,in"} {
		b := Broker{DefaultWriteQueue: "out", DefaultReadQueue: "in", UseDefaultQueue: useDefault, Documents: []Document{own, plain, {ReadQueue: "unread"}}}
		got := []string{b.WriteQueueOf(own), b.ReadQueueOf(own), b.WriteQueueOf(plain), b.ReadQueueOf(plain), strings.Join(b.ReadQueues(), ",")}
		if strings.Join(got, " ") != want {
			t.Errorf("UseDefaultQueue=%v: got %v, want %s", useDefault, got, want)
		}
	}
}

func TestTaskOfBroker(t *testing.T) {
	type result struct {
		Document, EventType, Kind, Template string
		SubTables                           int
	}
	for _, test := range []struct {
		inherited, own string
		want           result
	}{
		{"Template=all.idx", "Sink=B\nDocument=SYNC.ORDER", result{"Sync.Order", "", "add", "order.xml", 1}},
		{"", "Sink=B\nDocument=Sync.Order\nTemplate=own.xml\nSubTables=", result{"Sync.Order", "", "add", "own.xml", 0}},
		{"", "Sink=B\nDocument=Sync.Order\nEventTableType=remove", result{"Sync.Order", "", "remove", "order.xml", 0}},
		{"Document=Invoice", "Sink=B\nEventType=Sold\nOperationColumn=op", result{"", "Sold", "", ".", 0}},
		{"EventType=Sold", "Sink=B\nDocument=Invoice", result{"Invoice", "", "add", ".", 0}},
		{"Document=Invoice", "EventTableType=add", result{"", "", "add", ".", 0}},
	} {
		c, err := loadWithBrokers(t, strings.Replace(writer, "[A]", test.inherited+"\n[A]", 1)+test.own)
		if err != nil {
			t.Fatalf("%q: %v", test.own, err)
		}
		task := c.Tasks[0]
		if got := (result{task.Document, task.EventType, task.EventTableType, filepath.Base(string(task.Template)), len(task.SubTables)}); got != test.want {
			t.Errorf("%q: got %+v, want %+v", test.own, got, test.want)
		}
	}
}

// Each mistake is one problem, and marks something as broken.
func TestBrokerProblems(t *testing.T) {
	const reader = onlyBroker + "DefaultReadQueue=in\nDocuments=D\n[D]\nRead=true\n"
	for text, want := range map[string]string{
		onlyBroker + "Documents=D\n[D]\nWrite=true\nWriteQueue=q":                         "[B] DefaultWriteQueue: is missing, and D has Write=true; add it, or set UseDefaultQueue=false here",
		onlyBroker + "UseDefaultQueue=false\nDocuments=D,E\n[D]\nRead=true\n[E]\nRead=on": "[B] DefaultReadQueue: is missing, and D has Read=true; add it, or set ReadQueue in [D]",
		onlyBroker + "DeadLetter=republish":                                               "[B] ErrorQueue: is missing",
		onlyBroker + "DeadLetter=drop":                                                    "use keep, reject, republish or discard",
		onlyBroker + "Documents=Invoce\n[Invoice]":                                        "did you mean Invoice?",
		onlyBroker + "Documents=D,d\n[D]":                                                 "names D twice",
		onlyBroker + "Documents=B":                                                        "give the document a section of its own",
		onlyBroker + "Priority=1":                                                         "move it to a document's section",
		onlyBroker + "Documents=A.B\n[A.B]\nSchema=s.json":                                "[A.B] Schema: is only for JSON",
		strings.Replace(reader, "Documents", "ErrorQueue=in\nDocuments", 1):               "[B] ErrorQueue: is also a queue that is read",
		"[B]\nType=outlet\nDocuments=D\n[D]\nRead=true":                                   "[D] Read: [B] can only write",

		reader + "Sink=B":                                 "[D] Sink: [B] is a broker",
		reader + "Sink=Nowhere":                           "names no section",
		reader + "Sink=F\n[F]\nType=file":                 "[F] Path: is missing",
		reader + "Priority=10":                            "the most is 9",
		reader + "Format=bod":                             "[D] Format: a BOD is named Verb.Noun",
		reader + "Wrte=true":                              "did you mean Write?",
		writer + "Sink=B":                                 "[A] Document: is missing",
		writer + "Sink=B\nDocument=Idle":                  "set Write=true in [Idle]",
		writer + "Sink=B\nDocument=Other":                 "is not among the Documents of [B] (Sync.Order, Invoice, Idle)",
		writer + "Sink=B\nDocument=Invoice\nEventType=E":  "[A] EventType: cannot be set beside Document",
		writer + "Sink=B,File\nDocument=Invoice":          "[A] EventTableType: is missing",
		writer + "EventTableType=add\nDocument=Invoice":   "[A] Document: is only for a task that writes to a broker",
		writer + "Sink=X\nDocument=Invoice\n[X]\nType=qu": "[X] Type:",
	} {
		c, err := loadWithBrokers(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v\nwant only %s", err, want)
			continue
		}
		broken := len(c.Tasks) > 0 && c.Tasks[0].Broken
		for _, sink := range c.Sinks {
			broken = broken || sink.Broken
		}
		if !broken {
			t.Errorf("%s: nothing is marked as broken", want)
		}
	}
}

func TestExampleOfDocuments(t *testing.T) {
	page, err := os.ReadFile("../../docs/documents.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```ini")
	example, _, _ = strings.Cut(example, "```")
	if _, err := loadWithBrokers(t, strings.Replace(example, "Type=amqp", "Type=queue", 1)); err != nil {
		t.Error(err)
	}
}

func TestReferenceHasBrokers(t *testing.T) {
	page := Reference(brokerTypes)
	for _, want := range []string{"## Documents", "| `Priority` | number, 0 to 9 | `4` |", "| `Documents` | section name, a list |"} {
		if !strings.Contains(page, want) {
			t.Errorf("the reference lacks %q", want)
		}
	}
}
