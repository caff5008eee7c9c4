package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

const long = "9007199254740993" // which a float64 cannot hold

func TestPausePreviewResumeAndSearch(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "")
	r.want(200, "POST /api/tasks/parts/pause", "")
	r.await("/api/tasks", "tasks.0.next_run", "")
	r.db.Exec(t, "INSERT INTO events VALUES (1, 'bad', 'x'), (2, 'add', 'iron pan'), ("+long+", 'add', '<b>copper</b> kettle')")
	r.await("/api/tasks", "tasks.0.backlog", "3")
	r.refused(400, "POST /api/tasks/Parts/run", "", "paused")

	r.want(200, "GET /api/tasks/Parts/preview?limit=2", "", "lines.#(op==add)#.reference", `["2"]`, `lines.#(dead_letter!="")#.reference`, `["1"]`, "more", "false")
	preview := r.want(200, "GET /api/tasks/Parts/preview?reference="+long, "", "lines.0.fields.id", long)
	r.want(200, "GET /api/tasks", "", "tasks.0.state", "paused", "tasks.0.delivered", "0", "version", "v1.2.3")

	r.want(200, "POST /api/tasks/Parts/resume", "")
	r.await("/api/tasks", "tasks.0.delivered", "2")
	var inHistory int64
	for _, n := range r.want(200, "GET /api/tasks", "", "tasks.0.set_aside", "1", "unhealthy", "").Get("tasks.0.history").Array() {
		inHistory += n.Int()
	}
	if inHistory != 3 {
		t.Errorf("the history has %d events", inHistory)
	}
	r.want(200, "GET /api/search?limit=1", "", "hits.#", "1", "more", "true")
	found := r.want(200, "GET /api/search?q=kettle", "", "hits.#", "1", "more", "false", "hits.0.snippet.#(match==true).text", "kettle")
	for _, text := range []string{preview.Get("lines.0.fields_text").Str, found.Get("hits.0.fields_text").Str} {
		if !strings.Contains(text, `"id": `+long) {
			t.Errorf("the text has lost the number: %s", text)
		}
	}
}

func TestRunNowAndReload(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "Schedule=@every 1h\n")
	r.await("/api/tasks", "tasks.0.state", "idle")
	r.db.Exec(t, "INSERT INTO events VALUES (1, 'add', 'pan')")
	r.want(200, "POST /api/tasks/Parts/run", "")
	r.await("/api/tasks", "tasks.0.delivered", "1")

	good := r.read("connector.ini")
	r.write("connector.ini", good+"Colour=blue\n")
	r.refused(400, "POST /api/reload", "", "Colour")
	if why := r.want(200, "GET /api/tasks", "").Get("reload_error").Str; !strings.Contains(why, "Colour") || r.scrape()["tablefeed_config_last_reload_successful"] != 0 {
		t.Errorf("the refusal does not show: %q", why)
	}
	r.write("connector.ini", strings.Replace(good, "127.0.0.1:0", "127.0.0.1:1", 1))
	r.refused(400, "POST /api/reload", "", "restart")
	r.write("connector.ini", good+"BatchSize=7\n")
	r.want(200, "POST /api/reload", "", "changed", `["Parts"]`)
	r.want(200, "GET /api/tasks", "", "reload_error", "")
}

func TestDeadLettersArePagedRetriedAndDropped(t *testing.T) {
	t.Parallel()
	testserver.EachDatabase(t, func(t *testing.T, db *testserver.Database) {
		r := newRig(t, db)
		db.Exec(t, "INSERT INTO events VALUES (1, 'add', 'a'), (2, 'add', 'b'), (3, 'add', 'c'), ("+long+", 'add', 'd')")
		r.write("part.json", `{"reference": "{{.id}}", "fields": {"name": "{{.name}}{{if eq .op "add"}}{{fail "not yet"}}{{end}}"}}`)
		state := "StateConnectionString=" + db.URL
		if db.Server == "sqlite" {
			state = ""
		}
		r.start(state, "Template=part.json\n")
		r.await("/api/dead-letters", "dead_letters.#", "4")

		first := r.want(200, "GET /api/dead-letters?limit=2", "", "dead_letters.#.row.name", `["a","b"]`)
		r.want(200, "POST /api/dead-letters/drop", `{"ids":[`+first.Get("dead_letters.1.id").Raw+`]}`, "dropped", "1")
		second := r.want(200, "GET /api/dead-letters?task=parts&limit=2&after="+first.Get("next").Str, "", "dead_letters.#.row.name", `["c","d"]`, "next", "")
		if text := second.Get("dead_letters.1.row_text").Str; !strings.Contains(text, long) {
			t.Errorf("the row is %s", text)
		}

		one := `{"ids":[` + first.Get("dead_letters.0.id").Raw + `]}`
		r.want(200, "POST /api/dead-letters/retry", one, "refused", "1", "delivered", "0")
		r.write("part.json", strings.Replace(r.read("part.json"), `"add"`, `"other"`, 1))
		r.want(200, "POST /api/dead-letters/retry", one, "refused", "0", "delivered", "1")
		r.want(200, "POST /api/dead-letters/drop", `{"all":true,"task":"Parts"}`, "dropped", "2")
		r.want(200, "GET /api/dead-letters", "", "dead_letters", "[]")
		r.want(200, "GET /api/search", "", "hits.#.reference", `["1"]`)
	})
}

func TestLargeRowsEndAList(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t)).start("", "")
	r.want(200, "POST /api/tasks/Parts/pause", "")
	r.await("/api/tasks", "tasks.0.next_run", "")
	large := fmt.Sprintf("printf('%%.*c', %d, 'x')", maxListBytes)
	r.db.Exec(t, "INSERT INTO events VALUES (1, 'add', "+large+"), (2, 'add', 'small')")
	r.want(200, "GET /api/tasks/Parts/preview", "", "lines.#", "1", "more", "true")
	r.db.Exec(t, "UPDATE events SET op = 'bad'")
	r.want(200, "POST /api/tasks/Parts/resume", "")
	r.await("/api/tasks", "tasks.0.set_aside", "2")
	next := r.want(200, "GET /api/dead-letters", "", "dead_letters.#", "1").Get("next").Str
	r.want(200, "GET /api/dead-letters?after="+next, "", "dead_letters.#.row.name", `["small"]`)
}

func TestSubscriptionsMessagesAndDocuments(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(service.Close)
	r := newRig(t, testserver.SQLite(t)).start("", fmt.Sprintf(`[Rabbit]
Type=amqp
URL=%s
DefaultWriteQueue=out
Documents=Order
[Order]
; Orders go first.
Write=true
[Hook]
Type=webhook
URL=%s
[Services]
0=Restock
[Restock]
Sink=Hook
AllowUsers=inventory
[Users]
0=inventory
[inventory]
Password=s3cret
`, testserver.RabbitMQ(t), service.URL))
	r.want(200, "GET /api/choices", "", "brokers", `[{"name":"Rabbit","events":true,"documents":["Order"]}]`,
		"services", `[{"name":"Restock","users":["inventory"]}]`, "connections", `["Parts"]`, "indexes", `[""]`)

	r.db.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY)", "INSERT INTO orders VALUES (7)")
	query := `{"name":"Open","sql":"SELECT id FROM orders","keys":["id"],"queue":"orders","document":"Order"}`
	r.want(200, "POST /api/subscriptions", query)
	r.refused(400, "POST /api/subscriptions", query, "already")
	r.await("/api/messages?outcome=sent&task=open", "messages.#.reference", `["7"]`)
	r.want(200, "GET /api/messages?outcome=rejected", "", "messages", "[]")
	r.want(200, "POST /api/subscriptions/Open/delete", "")
	r.want(200, "GET /api/subscriptions", "", "subscriptions.0.status", "deleted")
	r.want(200, "POST /api/subscriptions/Open/reinstate", "")
	r.want(200, "GET /api/subscriptions", "", "subscriptions.0.status", "active")

	events := `{"name":"Low","event_type":"{http://example.com/1.0}Low","service":"Restock","durable":true,"subscriber_id":"id-1","expiry_seconds":60`
	r.refused(400, "POST /api/subscriptions", events+"}", "may not call")
	r.want(200, "POST /api/subscriptions", events+`,"run_as":"inventory"}`)
	r.want(200, "POST /api/subscriptions/Low/remove-durable", "", "dropped", "0")
	r.want(200, "GET /api/subscriptions", "", "subscriptions.#(name==Low).[status,expiry_seconds,subscriber_id]", `["deleted",60,"id-1"]`)

	edit := strings.Replace(r.want(200, "GET /api/documents", "").Get("brokers.0").Raw, `"priority":4`, `"priority":9`, 1)
	r.refused(400, "POST /api/documents", strings.Replace(edit, `"priority":9`, `"priority":10`, 1), "Priority")
	r.want(200, "POST /api/documents", edit)
	r.want(409, "POST /api/documents", edit)
	r.want(200, "GET /api/documents", "", "brokers.0.documents.0.priority", "9")
}

func TestDeepNestingIsNotIndented(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	if got := asText([]byte(deep)); got != deep {
		t.Errorf("%d bytes became %d", len(deep), len(got))
	}
}
