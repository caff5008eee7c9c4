package connector

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/tablefeed/tablefeed/internal/state"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

func lettersTask() string {
	return strings.Replace(addTask("SELECT seq, id, content FROM events ORDER BY seq", "Template=t.tmpl"), "PrimaryKeys=id", "PrimaryKeys=seq", 1)
}

const (
	rawTemplate    = `{"_id": "{{.id}}", "content": "{{.content}}"}`
	mendedTemplate = `{"_id": "{{.id}}", "content": "{{replace "poison" "cured" .content}}"}`
)

func (r *rig) retry(want Retried, ids ...int64) {
	r.Helper()
	got, err := r.load(lettersTask()).RetryDeadLetters(r.Context(), Selection{IDs: ids})
	if r.must(err); got != want {
		r.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARetryNeverOverwritesALaterChange(t *testing.T) {
	onEach(t, func(r *rig) {
		r.write("t.tmpl", rawTemplate)
		r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1,'poison'),(2,'poison'),(3,'c')")
		r.once(lettersTask())
		r.expect(index{"3": "c"}, "events")
		r.retry(Retried{Refused: 2})

		r.exec("INSERT INTO events (id, content) VALUES (1,'later')")
		r.once(lettersTask())
		r.write("t.tmpl", mendedTemplate)
		r.retry(Retried{Delivered: 1, Superseded: 1})
		r.expect(index{"1": "later", "2": "cured", "3": "c"})
		if letters := r.deadLetters(r.load(lettersTask())); len(letters) != 1 || letters[0].Status != state.Superseded {
			r.Errorf("left: %+v", letters)
		}
	})
}

func TestRetryingALaterLetterSupersedesAnEarlierOne(t *testing.T) {
	onEach(t, func(r *rig) {
		r.write("t.tmpl", rawTemplate)
		r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1,'poison 1'),(1,'poison 2')")
		r.once(lettersTask())
		letters := r.deadLetters(r.load(lettersTask()))
		r.write("t.tmpl", mendedTemplate)
		r.retry(Retried{Delivered: 1}, letters[1].ID)
		r.retry(Retried{Superseded: 1}, letters[0].ID)
		r.expect(index{"1": "cured 2"})
	}, "sqlite")
}

func TestALetterFollowsItsReferenceIntoANewTemplate(t *testing.T) {
	onEach(t, func(r *rig) {
		r.write("t.tmpl", rawTemplate)
		r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1,'poison')")
		r.once(lettersTask())
		r.write("t.tmpl", strings.Replace(mendedTemplate, "{{.id}}", "doc/{{.id}}", 1))
		r.exec("INSERT INTO events (id, content) VALUES (1,'later')")
		r.once(lettersTask())
		r.retry(Retried{Superseded: 1})
		r.expect(index{"doc/1": "later"})
	}, "sqlite")
}

func TestTheRunningWriterCarriesOutARetryWithTheTemplateOnDisk(t *testing.T) {
	onEach(t, func(r *rig) {
		r.write("t.tmpl", rawTemplate)
		r.exec(appendedEvents, "INSERT INTO events (id, content) VALUES (1,'poison')")
		r.start(lettersTask())
		r.await("an empty table", func() bool { return r.count("events") == 0 })
		r.write("t.tmpl", mendedTemplate)
		r.retry(Retried{Delivered: 1})
		r.expect(index{"1": "cured"})
		r.awaitLog("retried dead letters")
	})
}

func TestAWriterThatLostItsLockLeavesTheEventOfADeadLetter(t *testing.T) {
	r := newRig(t, testserver.SQLite(t))
	r.write("t.tmpl", `{"_id": "{{.id}}", "content": "{{if not .content}}{{fail "empty"}}{{end}}"}`)
	r.exec(appendedEvents, "INSERT INTO events (id) VALUES (1)")
	r.start(lettersTask())
	r.await("an empty table", func() bool { return r.count("events") == 0 })
	locks, err := filepath.Glob(r.db.Name + "-tablefeed-*.lock")
	r.must(err)
	for _, path := range locks {
		// It is locked before it takes the file's place, or the writer might be first.
		other := flock.New(path + ".other")
		r.must(other.Lock())
		defer other.Close()
		r.must(os.Rename(other.Path(), path))
	}
	r.exec("INSERT INTO events (id) VALUES (2)")
	r.awaitLog("standing by")
	if r.count("events") != 1 {
		t.Error("the event is gone, and the new writer does not know of its dead letter")
	}
}
