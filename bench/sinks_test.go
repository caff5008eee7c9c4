package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/sink/idol/idoltest"
)

func fieldsOf(a article) []byte {
	fields, _ := json.Marshal(map[string]any{"id": 1, "title": a.title, "content": a.content})
	return fields
}

func TestHookCountsOnlyTheRowsAdds(t *testing.T) {
	event := func(op string, id int, a article) string {
		return fmt.Sprintf(`{"id":"00","task":"Adds","op":%q,"reference":"%d","fields":%s}`, op, id, fieldsOf(a))
	}
	for _, c := range []struct {
		events  string
		missing int
		wrong   bool
	}{
		{"", 3, false},
		{event("add", 1, texts[0]) + "," + event("add", 3, texts[2]), 1, false},
		{event("add", 1, texts[0]) + "," + event("add", 2, article{}), 3, true},
		{event("update", 1, texts[0]), 3, true},
	} {
		tally := newStandIn(len(texts), texts)
		server := httptest.NewServer(hook{tally})
		post(t, server.URL, `{"events":[`+c.events+`]}`)
		server.Close()
		if missing, err := tally.missing(); missing != c.missing || (err != nil) != c.wrong {
			t.Errorf("%.60s: %d missing, error %v", c.events, missing, err)
		}
	}
}

func TestIDXWithoutItsContentIsNoticed(t *testing.T) {
	tally := newStandIn(len(texts), texts)
	title := idoltest.Field{Name: "DRETITLE", Value: texts[0].title}
	tally.receiveIDX(idoltest.Document{Reference: "1", Fields: []idoltest.Field{title, {Name: "DRECONTENT", Value: texts[0].content}}})
	tally.receiveIDX(idoltest.Document{Reference: "2", Fields: []idoltest.Field{title}})
	if missing, err := tally.missing(); missing != 2 || err == nil {
		t.Errorf("%d missing, error %v", missing, err)
	}
}

func TestAuditWantsEveryDocument(t *testing.T) {
	b := &sinkBench{table: &table{articles: texts}}
	for want, ids := range map[string][]int{"<nil>": {3, 1, 2}, "1 documents never arrived": {1, 3, 1}, "not a row": {1, 2, 3, 4}} {
		err := b.audit(t.Context(), &trial{entry: entry{rows: 3}}, func(_ context.Context, visit func(string, []byte) error) (err error) {
			for _, id := range ids {
				err = visit(fmt.Sprint(id), fieldsOf(texts[(id-1)%3]))
			}
			return err
		})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %s", ids, err, want)
		}
	}
}
