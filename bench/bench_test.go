package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var texts = articles(3)

// item indexes a under id.
func item(id int, a article) string {
	document, _ := json.Marshal(map[string]string{"title": a.title, "content": a.content})
	return fmt.Sprintf("{\"index\":{\"_id\":\"%d\"}}\n%s\n", id, document)
}

func post(t *testing.T, url, body string) string {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/x-ndjson")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(answer)
}

func serve(t *testing.T) (*standIn, string) {
	sink := newStandIn(len(texts), texts)
	return sink, listen(t, sink)
}

func listen(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func TestStandInAnswersAsOpenSearchDoes(t *testing.T) {
	for _, filter := range []string{"errors", "errors,items.*.status,items.*.error", "error,items.*.status,items.*.error"} {
		real, index := testserver.OpenSearch(t)
		_, fake := serve(t)
		path, body := "/"+index+"/_bulk?filter_path="+filter, item(1, texts[0])+item(2, texts[1])
		if got, want := post(t, fake+path, body), post(t, real+path, body); got != want {
			t.Errorf("%s: got %s, want %s", filter, got, want)
		}
	}
}

func TestStandInCountsADocumentOnce(t *testing.T) {
	sink, url := serve(t)
	post(t, url+"/_bulk?filter_path=errors", item(1, texts[0])+item(3, texts[2])+item(1, texts[0]))
	if n, err := sink.missing(); n != 1 || err != nil {
		t.Errorf("got %d missing, %v; want 1", n, err)
	}
}

func TestStandInNoticesWrongDocuments(t *testing.T) {
	for name, body := range map[string]string{
		"unknown id":         item(4, texts[0]),
		"another row's text": item(1, article{texts[0].title, texts[1].content + texts[2].content}),
		"no content":         item(1, texts[0]) + item(2, article{title: texts[1].title}),
		"delete":             `{"delete":{"_id":"1"}}` + "\n",
	} {
		sink, url := serve(t)
		post(t, url+"/_bulk?filter_path=errors", body)
		if _, err := sink.missing(); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
