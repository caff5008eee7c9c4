package torture

// A layout is one way to keep events: its tables, what the triggers on products
// write to them, and the tasks that read them.
type layout struct {
	name   string
	schema []string
	// write returns a trigger's statement for op: add, update or remove. In it, {row}
	// is NEW or OLD, and {seq} is the change's number from the one counter.
	write func(op string) string
	tasks string
	// waiting counts the events that have not been settled.
	waiting string
	// keepsAll is whether each change has an event of its own, with its own values.
	keepsAll bool
	// stock is how many products schema inserts. A layout that has any gets its
	// events, triggers and tasks from `tablefeed init`, and has no write or tasks.
	stock int64
}

var layouts = []layout{appended, threeTables, rewritten, markedDone, joined}

// One table that is only appended to, with a unique key for each event.
var appended = layout{
	name:   "appended",
	schema: []string{"CREATE TABLE events (seq bigint PRIMARY KEY, op varchar(6), id bigint, stamp bigint, name varchar(80))"},
	write: func(op string) string {
		return "INSERT INTO events VALUES ({seq}, '" + op + "', {row}.id, {row}.stamp, {row}.name)"
	},
	tasks: `
		0=Events
		[Events]
		OperationColumn=op
		SQL=SELECT seq, op, id, stamp, name FROM events ORDER BY seq
		DeleteEventSql=DELETE FROM events WHERE @Clause
		PrimaryKeys=seq
		ReferenceColumns=id`,
	waiting:  "SELECT count(*) FROM events",
	keepsAll: true,
}

// A table for each operation. The key is the product's id, so it repeats.
var threeTables = layout{
	name: "three-tables",
	schema: []string{
		"CREATE TABLE add_events (id bigint NOT NULL, seq bigint NOT NULL, stamp bigint, name varchar(80))",
		"CREATE TABLE update_events (id bigint NOT NULL, seq bigint NOT NULL, stamp bigint, name varchar(80))",
		"CREATE TABLE remove_events (id bigint NOT NULL, seq bigint NOT NULL, stamp bigint, name varchar(80))",
		"CREATE INDEX add_events_id ON add_events (id)",
		"CREATE INDEX update_events_id ON update_events (id)",
		"CREATE INDEX remove_events_id ON remove_events (id)",
	},
	write: func(op string) string {
		return "INSERT INTO " + op + "_events VALUES ({row}.id, {seq}, {row}.stamp, {row}.name)"
	},
	tasks: `
		0=Adds
		1=Updates
		2=Removes
		PrimaryKeys=id
		OrderColumn=seq
		[Adds]
		EventTableType=add
		SQL=SELECT id, seq, stamp, name FROM add_events
		DeleteEventSql=DELETE FROM add_events WHERE @Clause
		[Updates]
		EventTableType=update
		SQL=SELECT id, seq, stamp, name FROM update_events
		DeleteEventSql=DELETE FROM update_events WHERE @Clause
		[Removes]
		EventTableType=remove
		SQL=SELECT id, seq FROM remove_events
		DeleteEventSql=DELETE FROM remove_events WHERE @Clause`,
	waiting:  "SELECT (SELECT count(*) FROM add_events) + (SELECT count(*) FROM update_events) + (SELECT count(*) FROM remove_events)",
	keepsAll: true,
}

// One row for each product, which the next change overwrites.
var rewritten = layout{
	name:   "rewritten",
	schema: []string{"CREATE TABLE events (id bigint PRIMARY KEY, op varchar(6), stamp bigint, name varchar(80))"},
	write: func(op string) string {
		return "INSERT INTO events VALUES ({row}.id, '" + op + "', {row}.stamp, {row}.name) " +
			"{or update} op = '" + op + "', stamp = {row}.stamp, name = {row}.name"
	},
	tasks: `
		0=Events
		[Events]
		OperationColumn=op
		SQL=SELECT id, op, stamp, name FROM events
		DeleteEventSql=DELETE FROM events WHERE @Clause
		PrimaryKeys=id`,
	waiting: "SELECT count(*) FROM events",
}

// Events are marked and stay, so a key matches old rows as well as new ones.
var markedDone = layout{
	name: "marked-done",
	schema: []string{
		"CREATE TABLE events (seq bigint PRIMARY KEY, op varchar(6), id bigint NOT NULL, stamp bigint, name varchar(80), done int NOT NULL)",
		"CREATE INDEX events_id ON events (id)",
		"CREATE INDEX events_done ON events (done)",
	},
	write: func(op string) string {
		return "INSERT INTO events VALUES ({seq}, '" + op + "', {row}.id, {row}.stamp, {row}.name, 0)"
	},
	tasks: `
		0=Events
		[Events]
		OperationColumn=op
		SQL=SELECT id, op, stamp, name FROM events WHERE done = 0 ORDER BY seq
		DeleteEventSql=UPDATE events SET done = 1 WHERE @Clause
		PrimaryKeys=id`,
	waiting:  "SELECT count(*) FROM events WHERE done = 0",
	keepsAll: true,
}

// Events hold nothing but the id, so two events of a product look the same.
var joined = layout{
	name: "joined",
	schema: []string{
		"CREATE TABLE events (id bigint NOT NULL)",
		"CREATE INDEX events_id ON events (id)",
	},
	write: func(string) string { return "INSERT INTO events VALUES ({row}.id)" },
	tasks: `
		0=Events
		[Events]
		OperationColumn=op
		SQL="""SELECT e.id, CASE WHEN p.id IS NULL THEN 'remove' ELSE 'add' END AS op, p.stamp, p.name
		       FROM events e LEFT JOIN products p ON p.id = e.id"""
		DeleteEventSql=DELETE FROM events WHERE @Clause
		PrimaryKeys=id`,
	waiting: "SELECT count(*) FROM events",
}
