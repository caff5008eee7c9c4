package connector

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

const partLow = "{http://example.com/stock/1.0}PartLow"

// An eventRig has a broker, and a service that notes "user:password part" for each call.
type eventRig struct {
	*rig
	mu    sync.Mutex
	calls []string
}

func newEventRig(t *testing.T, sections string) *eventRig {
	t.Parallel()
	r := &eventRig{rig: newRig(t, testserver.SQLite(t))}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		part := gjson.GetBytes(body, "fields.part").String()
		if part == "bad" {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		_, password, _ := req.BasicAuth()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = append(r.calls, req.Header.Get("Tablefeed-User")+":"+password+" "+part)
	}))
	t.Cleanup(service.Close)
	r.realSink, r.sections = true, fmt.Sprintf("[Broker]\nType=amqp\nURL=%s\n[Hook]\nType=webhook\nMode=single\nURL=%s\n"+
		"[Services]\n0=Restock\n[Restock]\nSink=Hook\nAllowUsers=inventory,Administrator\n[Users]\n0=inventory\n[inventory]\nPassword=s3cret\n%s",
		testserver.RabbitMQ(t), service.URL, sections)
	return r
}

func (r *eventRig) called() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

func (r *eventRig) publish(c *Connector, eventType, body string) (heard bool) {
	r.Helper()
	heard, err := c.Publish(r.Context(), "", eventType, [][]byte{[]byte(body)})
	r.must(err)
	return heard
}

func TestADurableSubscriptionIsAwayAndComesBack(t *testing.T) {
	r := newEventRig(t, "")
	c, ctx := r.load(""), t.Context()
	s := Subscription{Name: "S", EventType: partLow, Service: "restock", RunAs: "inventory", Durable: true, SubscriberID: "id-1"}
	r.must(c.Subscribe(ctx, s))
	r.publish(c, partLow, `{"part":1}`)
	r.must(c.Unsubscribe(ctx, "S"))
	r.publish(c, partLow, `{"part":"bad"}`)
	r.publish(c, partLow, `{"part":2}`)

	if other := (Subscription{Name: "T", EventType: "other", Service: "Restock", Durable: true, SubscriberID: "id-1"}); !IsUsage(c.Subscribe(ctx, other)) {
		t.Error("the id was given to another type")
	}
	s.Name = "Again"
	r.must(c.Subscribe(ctx, s))
	r.once("")
	if diff := cmp.Diff([]string{"inventory:s3cret 1", "inventory:s3cret 2"}, r.called()); diff != "" {
		t.Error(diff)
	}
	if letters := r.letters(c); len(letters) != 1 || !strings.Contains(letters[0], "422") {
		t.Errorf("dead letters: %q", letters)
	}
	r.publish(c, partLow, `{"part":3}`)
	if _, err := c.RemoveDurable(ctx, "S"); !IsUsage(err) {
		t.Errorf("removing another's events gave %v", err)
	}
	if n, err := c.RemoveDurable(ctx, "Again"); n != 1 || err != nil || r.publish(c, partLow, `{}`) {
		t.Errorf("dropped %d, %v", n, err)
	}
}

func TestTheUserIsCheckedOnSubscribingAndOnEachDelivery(t *testing.T) {
	r := newEventRig(t, "")
	c := r.load("")
	for want, s := range map[string]Subscription{
		"no service":       {Service: "Nope"},
		"may not call":     {Service: "Restock", RunAs: "guest"},
		"--subscriber-id":  {Service: "Restock", Durable: true},
		"either --sql and": {Service: "Restock", Queue: "q"},
	} {
		s.Name, s.EventType = "S", partLow
		if err := c.Subscribe(t.Context(), s); !IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.must(c.Subscribe(t.Context(), Subscription{Name: "S", EventType: partLow, Service: "Restock"}))
	if r.publish(c, partLow, `{"part":"missed"}`) {
		t.Error("a non-durable subscription was heard while away")
	}
	r.start("")
	r.await("the subscription", func() bool { return r.publish(c, partLow, `{"part":1}`) })
	r.await("the call", func() bool { return len(r.called()) == 1 })

	r.edit("inventory,Administrator", "inventory")
	r.await("the new file", func() bool {
		_, err := admit(r.service.latest.Load().config, Subscription{Service: "Restock", RunAs: "Administrator"})
		return err != nil
	})
	r.publish(c, partLow, `{"part":2}`)
	r.awaitLog("may not call")
	if len(r.called()) != 1 {
		t.Errorf("called without the right: %q", r.called())
	}
	r.edit("AllowUsers=inventory", "AllowUsers=Administrator")
	r.await("the event that has waited", func() bool { return slices.Equal(r.called(), []string{"Administrator: 1", "Administrator: 2"}) })
}

func TestTheHubFollowsItsSubscriptionsAndKeepsWhatIsQueued(t *testing.T) {
	r := newEventRig(t, "[EventHub]\nUsername=hub\nSubscriptions=M3:MITMAS:U,ADCSupInv,M3_CONO=ITNO:ADC_TotalAmount=ITNO,DIM2:{DIVI}Acl;\n")
	r.exec(`CREATE TABLE events (id integer PRIMARY KEY, "DocumentType" text, "M3_CONO" text)`, "INSERT INTO events VALUES (1, 'ADCSupInv', '7'), (2, 'ADCSupInv', '70')")
	tasks := addTask("SELECT * FROM events")
	stop, c := r.start(tasks), r.service.Connector()
	fields := func() (list []string) {
		hits, err := c.Search(t.Context(), "", "", 0)
		r.must(err)
		for hit := range hits {
			list = append(list, gjson.GetBytes(hit.Fields, "[M3_DIM2,ACL,ModifiedBy]").Raw)
		}
		slices.Sort(list)
		return list
	}
	r.await("the documents", func() bool { return r.count("events") == 0 })
	r.publish(c, "M3:MITMAS:U", `{"DIM2":"no key"}`)
	r.publish(c, "M3:MITMAS:U", `{"ITNO":7,"DIM2":"d","DIVI":"A"}`)
	r.await("the update", func() bool { return slices.Equal(fields(), []string{`["d","AAcl","hub"]`, `[]`}) })

	r.edit("M3:MITMAS:U", "M3:OCUSMA:UC")
	r.await("the new type", func() bool { return r.publish(c, "M3:OCUSMA:C", `{"ITNO":"70","DIM2":"e","DIVI":"B"}`) })
	r.await("its update", func() bool { return slices.Contains(fields(), `["e","BAcl","hub"]`) })
	if r.publish(c, "M3:MITMAS:U", `{}`) {
		t.Error("the old type is still bound")
	}
	stop()
	r.publish(c, "M3:OCUSMA:U", `{"ITNO":1}`)
	if n, err := c.PurgeEventHub(t.Context()); n != 1 || err != nil || len(r.letters(c)) != 1 {
		t.Errorf("purged %d, %v; dead letters %q", n, err, r.letters(c))
	}
}

func TestWaitingEventsAreCountedAndFollowTheirServiceToAnotherSink(t *testing.T) {
	r := newEventRig(t, "[Away]\nType=webhook\nURL="+unavailable(t)+"\n")
	r.sections = strings.Replace(r.sections, "Sink=Hook", "Sink=Away", 1)
	c := r.load("")
	r.must(c.Subscribe(t.Context(), Subscription{Name: "S", EventType: partLow, Service: "Restock", Durable: true, SubscriberID: "id"}))
	r.publish(c, partLow, `{"part":1}`)
	r.start("")
	r.awaitLog("the sink is failing")
	r.service.board.mu.Lock()
	count := r.service.board.find("S").count
	r.service.board.mu.Unlock()
	if n, err := count(t.Context()); n != 1 || err != nil {
		t.Errorf("the backlog is %d, %v; want the event that is held", n, err)
	}
	r.edit("Sink=Away", "Sink=Hook")
	r.await("the call", func() bool { return len(r.called()) == 1 })
}

func TestDeletingASubscriptionCutsOffASinkThatHangs(t *testing.T) {
	r := newEventRig(t, "")
	held, ended := make(chan struct{}), make(chan error, 1)
	r.sinks = map[string]openSink{"Hook": r.sink}
	r.sink.before(func(ctx context.Context, _ int) error {
		close(held)
		<-ctx.Done()
		ended <- context.Cause(ctx)
		return ctx.Err()
	})
	c := r.load("")
	r.must(c.Subscribe(t.Context(), Subscription{Name: "S", EventType: partLow, Service: "Restock", Durable: true, SubscriberID: "id"}))
	r.publish(c, partLow, `{"part":1}`)
	r.start("")
	<-held
	r.must(c.Unsubscribe(t.Context(), "S"))
	if cause := <-ended; !errors.Is(cause, errCutOff) {
		t.Errorf("the call was ended by %v", cause)
	}
	r.sink.before(nil)
	r.must(c.Reinstate(t.Context(), "S"))
	r.await("the event that was cut off", func() bool { return r.sink.changes() == 1 })
}

func unavailable(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(server.Close)
	return server.URL
}
