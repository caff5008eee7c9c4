// Package config reads the INI file into typed settings.
//
// A setting is declared once, as a struct field whose tags drive decoding,
// inheritance and the reference page:
//
//	ini       the key; a field without it is no setting
//	default   the value, as it would be written, when the key is absent or empty
//	required  "true" if there must be a value
//	oneof     the allowed values, separated by commas; any letter case matches
//	min, max  the bounds of an int, a Size or a time.Duration
//	help      a sentence or two of Markdown
//
// A field is a string, Secret, Path, Size, int, bool, time.Duration, a slice of
// these (written with commas) or an encoding.TextUnmarshaler. A settings struct
// may have a method Validate() Problems for rules that span several keys.
package config

import (
	"net"
	"strconv"
	"time"

	"github.com/tablefeed/tablefeed/internal/schedule"
)

// Config is the content of one configuration file.
type Config struct {
	Path      string // absolute
	Connector Connector
	Tasks     []Task // in the order of the list in [FetchTasks]
	// Sinks holds every broker, and the sinks that other sections deliver to. The
	// default embedded index, whose name is "", is not among them.
	Sinks map[string]Sink
	// Brokers are the names in Sinks whose settings embed Broker, in the order of the file.
	Brokers []string
	// Defaults is what [FetchTasks] gives every task. It has no Name, and always a Schedule.
	Defaults Task
	Services []Service // in the order of the list in [Services]
	Users    []User    // in the order of the list in [Users]
	EventHub *EventHub // nil without the section, or if a Problem concerns it
	Files    []string  // the files that Path includes, absolute
	Notes    []string  // sentences for the log, on what was skipped because it means something only to another product
}

// A Constant is a field with a fixed text.
type Constant struct{ Name, Value string }

// Connector is the [Connector] section.
type Connector struct {
	StateDirectory        Path              `ini:"StateDirectory" default:"state" help:"Folder for dead letters, progress and the default embedded index. Keep it on a disk that outlives the process."`
	StateConnectionString Secret            `ini:"StateConnectionString" help:"A PostgreSQL or MySQL database that holds dead letters and progress in place of the SQLite file in StateDirectory. Set it in containers and when several instances run."`
	Schedule              schedule.Schedule `ini:"Schedule" default:"@every 1s" help:"When tasks run, unless the task or [FetchTasks] has a Schedule."`
	RunAsUser             string            `ini:"RunAsUser" default:"Administrator" help:"The user in whose name a service is called, unless the subscription has --run-as."`
	TrackedMessages       int               `ini:"TrackedMessages" default:"100000" min:"1" max:"100000000" help:"How many entries the message tracker keeps."`
	TrackedFor            time.Duration     `ini:"TrackedFor" default:"168h" min:"1s" help:"How long the message tracker keeps an entry."`

	Listen         string        `ini:"Listen" help:"The address of the page, the API, /metrics and /healthz, such as 127.0.0.1:7480. Nothing listens if it is left out."`
	TLSCertificate Path          `ini:"TLSCertificate" help:"A PEM file with the certificate chain, to serve HTTPS at Listen. A renewed one is used without a restart."`
	TLSKey         Path          `ini:"TLSKey" help:"The PEM file with the private key of TLSCertificate."`
	UnhealthyAfter time.Duration `ini:"UnhealthyAfter" default:"2m" min:"100ms" help:"How long a task may fail, or make no progress, before /healthz answers 503."`
	LogFormat      string        `ini:"LogFormat" default:"text" oneof:"text,json" help:"How tablefeed run writes its log to stderr."`
	LogLevel       string        `ini:"LogLevel" default:"info" oneof:"debug,info,warn,warning,error" help:"The least that tablefeed run logs."`
}

// Validate refuses an address that cannot be listened at, and half of a key pair.
func (c *Connector) Validate() (problems Problems) {
	_, port, _ := net.SplitHostPort(c.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && c.Listen != "" {
		problems = append(problems, Problem{Key: "Listen", Message: "is not HOST:PORT; write it like 127.0.0.1:7480"})
	}
	if c.TLSCertificate == "" && c.TLSKey != "" {
		problems = append(problems, Problem{Key: "TLSCertificate", Message: "is needed with TLSKey"})
	}
	if c.TLSCertificate != "" && c.TLSKey == "" {
		problems = append(problems, Problem{Key: "TLSKey", Message: "is needed with TLSCertificate"})
	}
	return problems
}

// A Task is a fetch task's section, with what it inherits from [FetchTasks].
type Task struct {
	Name   string // as the section's header spells it
	Broken bool   // a Problem concerns it, so some settings may be missing
	// Unscheduled is true if the task runs only on demand.
	Unscheduled bool
	// Constants are the fields that every added or updated document gains.
	Constants []Constant

	ConnectionString Secret            `ini:"ConnectionString" required:"true" help:"The database: postgres://user:password@host/db, mysql://user:password@host:3306/db, sqlite:path, a driver's own form, or ODBC style."`
	EventTableType   string            `ini:"EventTableType" oneof:"add,update,remove,sync" help:"What each row does to its document. With sync a row only names the document, which is added if DocumentSQL has it and removed if not. A task has this or OperationColumn; one that writes only to brokers may have neither, and then adds."`
	OperationColumn  string            `ini:"OperationColumn" help:"The column in which each row names its operation: add, insert, create, i or c; update or u; remove, delete or d."`
	OrderColumn      string            `ini:"OrderColumn" help:"A column filled from one sequence or clock that all event tables of the group share. Their events are applied in its order; without it, adds go first, then updates, then removes. Not for sync."`
	SQL              string            `ini:"SQL" required:"true" help:"The SELECT that returns the waiting events. It needs no LIMIT. Give it an ORDER BY if a document can have several events."`
	DeleteEventSql   string            `ini:"DeleteEventSql" required:"true" help:"The DELETE, or an UPDATE that marks rows as done, to run once events are delivered. @Clause in its WHERE stands for their keys."`
	PrimaryKeys      []string          `ini:"PrimaryKeys" required:"true" help:"The columns that identify an event row in @Clause, separated by commas. Case-sensitive."`
	ReferenceColumns []string          `ini:"ReferenceColumns" help:"The columns that name the document when the template gives no reference. PrimaryKeys if left out. A sync task must set them, and both SQL and DocumentSQL must return them."`
	DocumentSQL      string            `ini:"DocumentSQL" help:"For sync only, and required there: the SELECT that returns the current row of every document. tablefeed restricts it to the ReferenceColumns of each batch."`
	SubTables        []SubTable        `ini:"SubTables" help:"The sections that give each document its child rows, separated by commas. Not for remove."`
	ReferencePrefix  string            `ini:"ReferencePrefix" help:"Text put before every reference, to keep the documents of different tables apart in one index."`
	Template         Path              `ini:"Template" help:"The IDX, JSON or XML template that makes a document from a row. Without one, the document is the row as JSON."`
	Schedule         schedule.Schedule `ini:"Schedule" help:"When the task runs: cron, a shorthand such as @hourly, or @every 10s. The Schedule of [Connector] if left out."`
	NotifyChannel    string            `ini:"NotifyChannel" help:"On PostgreSQL only: a channel whose notifications make the task run at once, besides its Schedule. Case-sensitive."`
	BatchSize        int               `ini:"BatchSize" default:"2000" min:"1" max:"1000000" help:"The most rows that are delivered and deleted together."`
	BatchBytes       Size              `ini:"BatchBytes" default:"768KiB" min:"1KiB" max:"1GiB" help:"A batch also ends once its rows hold this much data, or with DocumentSQL or SubTables twice as much. Memory use grows with it."`
	MaxDocumentSize  Size              `ini:"MaxDocumentSize" default:"16MiB" min:"1" max:"1GiB" help:"A row that renders to a larger document becomes a dead letter."`
	Timeout          time.Duration     `ini:"Timeout" default:"60s" min:"100ms" max:"24h" help:"The longest that the database may stay silent before the connection counts as lost. Raise it for a query that is slow to return its first row."`
	Sinks            []string          `ini:"Sink" help:"The sections that say where documents go, separated by commas. An event is deleted once all have confirmed it. The embedded index in StateDirectory if left out."`
	Document         string            `ini:"Document" help:"With a broker in Sink: which of its Documents each row is sent as. Template and SubTables are the document's if left out."`
	EventType        string            `ini:"EventType" help:"With a broker in Sink, in place of Document: the type of event as which each row is published."`
	Group            string            `ini:"Group" help:"Tasks of one group share one writer, which keeps their events in order. Tasks with the same connection and sink form a group if left out."`
}

// A Sink is a section that a task names in its Sink setting.
type Sink struct {
	Name string // as the section's header spells it
	Type string // a key of Load's sinkTypes, or "" if it is missing or unknown
	// Settings is what the type's function in sinkTypes returned, filled in. It is
	// nil without a Type.
	Settings any
	Broken   bool // a Problem concerns it, so some settings may be missing
}
