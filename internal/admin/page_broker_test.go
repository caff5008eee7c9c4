package admin_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

// broker returns the sections of a broker and its documents, and its address.
func (s *site) broker() (sections, url string) {
	url = testserver.RabbitMQ(s)
	return "[Broker]\nType=amqp\nURL=" + url + "\nDefaultWriteQueue=orders.out\nDefaultReadQueue=orders.in\n; What we exchange.\n" +
		"Documents=Invoice,Quote,Receipt\n[Invoice]\nWrite=true\n[Quote]\nWrite=true\n[Receipt]\nPriority=2\n[Sync.SalesOrder]\nFormat=bod\n[Shipment]\nFormat=json\n", url
}

func (s *site) channel(url string) *amqp.Channel {
	s.Helper()
	connection, err := amqp.Dial(url)
	s.must(err)
	s.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	s.must(err)
	return channel
}

// receive takes a message that has been sent already.
func (s *site) receive(url, queue string) amqp.Delivery {
	s.Helper()
	message, found, err := s.channel(url).Get(queue, true)
	if !found {
		s.Fatalf("nothing is in %s: %v", queue, err)
	}
	return message
}

func (s *site) awaitTask(name string, runs bool) {
	s.Helper()
	s.await("the subscription "+name+" to start or end", func() bool {
		for _, task := range s.service.Tasks(s.Context()) {
			if task.Name == name {
				return runs
			}
		}
		return !runs
	})
}

func subscribingToAQuery(s *site) {
	sections, url := s.broker()
	s.db.Exec(s, "CREATE TABLE outbox (id integer PRIMARY KEY, name text)")
	s.insert("outbox", 1, 1, markup)
	s.run(s.task("Products")+sections, "Products")
	s.open("Subscriptions")
	s.see("h2", "No subscriptions")

	s.expect("api/subscriptions")
	s.click("button", "+ Register")
	s.fill("[name=name]", "Outbox")
	s.fill("[name=sql]", "SELECT id, name FROM nowhere")
	s.fill("[name=keys]", "name, id")
	s.choose("[name=document]", "Quote")
	s.fill("[name=address]", "quotes")
	s.fill("[name=delete_sql]", "DELETE FROM outbox WHERE @Clause")
	s.click("dialog button", "Register")
	s.see("dialog [role=alert]", "nowhere")
	s.fill("[name=sql]", "SELECT id, name FROM outbox")
	s.click("dialog button", "Register")
	s.see(row("Outbox"), "Active")
	s.drained("outbox")
	if message := s.receive(url, "quotes"); message.Headers["DocumentName"] != "Quote" || !strings.Contains(string(message.Body), "planted") {
		s.Errorf("got %v %s", message.Headers, message.Body)
	}
	s.click(row("Outbox")+"summary", "")
	s.see(row("Outbox")+"code", "SELECT id, name FROM outbox")

	s.click(labelled("Delete Outbox"), "")
	s.click("dialog button", "Delete")
	s.see(row("Outbox"), "Deleted")
	s.awaitTask("Outbox", false)
	s.insert("outbox", 2, 2, "later")
	s.click(labelled("Reinstate Outbox"), "")
	s.drained("outbox")

	s.click("nav a", "Messages")
	s.see("#messages tbody", "later")
	s.see("#messages tbody", "planted")
	s.holds("!document.querySelector('main img')")
	s.choose(labelled("Outcome"), "rejected")
	s.see("h2", "No message matches")
}

func subscribingToEvents(s *site) {
	var called atomic.Value
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		called.Store(r.Header.Get("Tablefeed-User"))
	}))
	s.Cleanup(hook.Close)
	sections, _ := s.broker()
	s.run(s.task("Products")+sections+"[Hook]\nType=webhook\nURL="+hook.URL+"\n[Services]\n0=Restock\n[Restock]\nSink=Hook\nAllowUsers=inventory\n", "Products")
	publish := func() bool {
		heard, err := s.service.Connector().Publish(s.Context(), "", "PartLow", [][]byte{[]byte(`{"part":1}`)})
		s.must(err)
		return heard
	}

	s.open("Subscriptions")
	s.click("button", "+ Register")
	s.fill("[name=name]", "LowParts")
	s.click("dialog label", "Event subscription")
	s.fill("[name=event_type]", "PartLow")
	s.fill("[name=run_as]", "inventory")
	s.click("dialog label", "Durable")
	s.fill("[name=subscriber_id]", "low-1")
	s.fill("[name=expiry]", "72")
	s.click("dialog button", "Register")
	s.click(row("LowParts")+"summary", "")
	s.see(row("LowParts")+"dd", "3 days")
	publish()
	s.await("the call", func() bool { return called.Load() == "inventory" })

	s.click(labelled("Delete LowParts"), "")
	s.click("dialog button", "Delete")
	s.see(row("LowParts"), "Deleted")
	s.awaitTask("LowParts", false)
	if !publish() {
		s.Error("a plain delete removed the queue")
	}
	s.click(labelled("Reinstate LowParts"), "")
	s.click(labelled("Delete LowParts"), "")
	s.click("dialog label", "Drop the kept events")
	s.click("dialog button", "Delete")
	s.see(".toast", "dropped")
	if publish() {
		s.Error("the broker still keeps its events")
	}
}

func editingDocuments(s *site) {
	sections, url := s.broker()
	s.run(s.task("Orders", "Sink=Broker", "Document=Invoice")+sections, "Orders")
	s.open("Documents")
	queue := labelled("Write to Queue: Invoice")
	s.holds("(e => e?.disabled && e.value === 'orders.out')(" + element(queue, "") + ")")

	s.click("button", "+ Add")
	s.click("dialog label", "Sync.SalesOrder")
	s.click("dialog label", "Shipment")
	s.fill("dialog [name=names]", "Process.Order")
	s.click("dialog button", "OK")
	s.click(labelled("Write: Shipment"), "")
	s.click(labelled("Read: Sync.SalesOrder"), "")

	s.click(labelled("Select Quote"), "")
	s.click(labelled("Select Receipt"), "")
	s.see(".selection", "2 selected")
	s.click(".selection button", "Delete")

	s.click("label", "Use Default Queue for all documents")
	s.holds(element(queue, "") + ".value === ''")
	s.fill(queue, "invoices")
	s.fill(labelled("Read from Queue: Sync.SalesOrder"), "sales")
	s.choose(labelled("Priority: Invoice"), "9")
	if strings.Contains(s.configuration(), "invoices") {
		s.Fatal("the file was changed before Save")
	}
	s.click("button", "Save")
	s.see(".toast", "Saved")
	s.miss("nav", "unsaved")

	saved, err := s.service.Connector().Documents()
	s.must(err)
	want := []config.Route{
		{Name: "Invoice", Format: "json", Write: true, WriteQueue: "invoices", Priority: 9},
		{Name: "Sync.SalesOrder", Format: "bod", Read: true, ReadQueue: "sales", Priority: 4},
		{Name: "Shipment", Format: "json", Write: true, Priority: 4},
		{Name: "Process.Order", Format: "bod", Priority: 4},
	}
	if diff := cmp.Diff(want, saved[0].Documents); diff != "" || !strings.Contains(s.configuration(), "; What we exchange.") {
		s.Errorf("%s\n%s", diff, s.configuration())
	}
	s.insert("Orders", 1, 1, "kettle")
	s.drained("Orders")
	if message := s.receive(url, "invoices"); message.Priority != 9 {
		s.Errorf("sent with priority %d", message.Priority)
	}
}

func keepingUnsavedChanges(s *site) {
	const mayLeave = "dispatchEvent(new Event('beforeunload', {cancelable: true}))"
	sections, _ := s.broker()
	s.run(s.task("Products")+sections, "Products")
	s.open("Documents")
	s.click(labelled("Write: Receipt"), "")
	s.click("nav a", "Tasks")
	s.see("nav a", "unsaved")
	s.holds("!" + mayLeave)

	s.edit("Priority=2", "Priority=3")
	edited := s.configuration()
	s.expect("api/documents")
	s.click("nav a", "Documents")
	s.click("button", "Save")
	s.see("[role=alert]", "has changed since it was read")
	s.holds(element(labelled("Write: Receipt"), "") + ".checked")
	if s.configuration() != edited {
		s.Error("Save overwrote another's edit")
	}

	s.click("button", "Discard")
	s.click("dialog button", "Discard")
	s.holds(element(labelled("Priority: Receipt"), "") + ".value === '3' && !" + element(labelled("Write: Receipt"), "") + ".checked")
	s.holds(mayLeave)
}
