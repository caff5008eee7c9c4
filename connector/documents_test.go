package connector

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func (r *rig) documents() BrokerDocuments {
	r.Helper()
	all, err := r.service.Connector().Documents()
	r.must(err)
	return all[0]
}

func TestSavedDocumentsTakeEffect(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.withBroker()
	r.sections = strings.Replace(r.sections, "Read=true", "Read=false", 1)
	r.tables("a")
	r.exec("INSERT INTO a VALUES (1, 'x')")
	r.realSink = true
	r.start(tableTask("a", "Sink=Broker", "Document=Note"))
	r.await("the message", func() bool { return r.count("a") == 0 })

	b := r.documents()
	b.Documents[0].Read = true
	got, err := r.service.SaveDocuments(r.Context(), b)
	if r.must(err); !slices.Contains(got.Added, "Note") || !r.documents().Documents[0].Read {
		t.Errorf("%+v, %+v", got, r.documents())
	}
	r.await("the message to be read", func() bool {
		for _, err := range r.service.Connector().Messages(r.Context(), MessageFilter{Outcome: outcomeReceived}) {
			return err == nil
		}
		return false
	})
	if _, err := r.service.SaveDocuments(r.Context(), b); !errors.Is(err, ErrFileChanged) {
		t.Errorf("a save with the old revision: %v", err)
	}
}

func TestDocumentsThatCannotRunAreNotSaved(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.withBroker("[Unchecked]", "Read=true", "Schema=missing.json")
	r.tables("a")
	r.start(tableTask("a", "Sink=Broker", "Document=Note"))
	refused := func(want string, change func(*BrokerDocuments)) {
		t.Helper()
		b := r.documents()
		change(&b)
		_, err := r.service.SaveDocuments(r.Context(), b)
		if !IsUsage(err) || !strings.Contains(err.Error(), want) || r.documents().Revision != b.Revision {
			t.Errorf("%s: got %v, and %+v", want, err, r.documents())
		}
	}
	urgent := func(b *BrokerDocuments) { b.Documents[0].Priority = 9 }
	refused("may not be written", func(b *BrokerDocuments) { b.Documents[0].Write = false })
	refused("missing.json", func(b *BrokerDocuments) { b.Documents = append(b.Documents, b.Available...) })
	r.edit("id, content", "id, nothing_here")
	refused("nothing_here", urgent)
	r.edit("id, nothing_here", "id, content")
	r.edit("[Connector]", "[Connector]\nStateDirectory=other")
	refused("restart", urgent)
}

func TestADocumentOfASubscriptionStays(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	r.withBroker()
	r.tables("a")
	r.start("")
	r.must(r.service.Connector().Subscribe(r.Context(), Subscription{Name: "All", SQL: "SELECT * FROM a", Keys: []string{"id"}, Queue: "notes", Document: "Note"}))
	r.awaitLog("subscription active")
	b := r.documents()
	b.Documents[0].Write = false
	if _, err := r.service.SaveDocuments(r.Context(), b); !IsUsage(err) || !strings.Contains(err.Error(), "All would stop") {
		t.Errorf("got %v", err)
	}
}

func TestAReloadReadsSecretFilesAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, testserver.SQLite(t))
	next := newRig(t, testserver.SQLite(t))
	r.tables("a")
	next.tables("a")
	next.exec("INSERT INTO a VALUES (1, 'x')")
	r.write("url", r.url+"\n")
	r.url = "${file:url}"
	r.start(tableTask("a"))

	r.write("url", next.url+"\n")
	_, err := r.service.Reload(r.Context())
	r.must(err)
	r.await("the other database's event", func() bool { return r.sink.changes() == 1 })

	r.must(os.Remove(filepath.Join(r.dir, "url")))
	if _, err := r.service.Reload(r.Context()); err == nil || !strings.Contains(err.Error(), "put the secret there") {
		t.Errorf("without the file: %v", err)
	}
}
