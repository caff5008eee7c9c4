package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/opensearch"
	"github.com/tablefeed/tablefeed/internal/testserver"
)

var samples = products(articles(50))

// productItems gives the products from 1 to rows, as a _bulk body and by id.
func productItems(rows int) (string, map[string]string) {
	var body strings.Builder
	documents := make(map[string]string)
	for id := rows; id > 0; id-- {
		p := samples[(id-1)%len(samples)]
		p.ID = id
		document, _ := json.Marshal(p)
		documents[strconv.Itoa(id)] = string(document)
		fmt.Fprintf(&body, "{\"index\":{\"_id\":\"%d\"}}\n%s\n", id, document)
	}
	return body.String(), documents
}

// archived returns the address of an archive that has been sent body.
func archived(t *testing.T, rows int, body string) string {
	a, err := newArchive(rows)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.remove)
	sink := newStandIn(rows, samples)
	sink.keep = a.add
	in, out := httptest.NewServer(sink), httptest.NewServer(a)
	t.Cleanup(in.Close)
	t.Cleanup(out.Close)
	post(t, in.URL+"/_bulk?filter_path=errors", body)
	if n, err := sink.missing(); n != 0 || err != nil {
		t.Fatalf("%d missing, %v", n, err)
	}
	return out.URL
}

func TestArchiveGivesTheReaderWhatWasSent(t *testing.T) {
	const rows = 2*maxHits + 7
	body, want := productItems(rows)
	reader, err := opensearch.OpenReader(opensearch.Config{URL: []config.Secret{config.Secret(archived(t, rows, body))}, Index: indexName}, "")
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	got := make(map[string]string)
	err = reader.Scan(t.Context(), func(reference string, fields []byte) error {
		got[reference] = string(fields)
		return nil
	})
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("the scan gave %d documents, %v; want the %d that were sent", len(got), err, rows)
	}
	found, err := reader.Get(t.Context(), []string{"7", "none", "1"})
	if err != nil || string(found[0]) != want["7"] || found[1] != nil || string(found[2]) != want["1"] {
		t.Errorf("got %s, %v", found, err)
	}
}

func TestBareClientCountsTheHits(t *testing.T) {
	for _, rows := range []int{1, maxHits, maxHits + 1} {
		body, _ := productItems(rows)
		url := archived(t, rows, body)
		if err := readOut(t.Context(), url, rows, rows); err != nil {
			t.Errorf("%d rows: %v", rows, err)
		}
		if readOut(t.Context(), url, rows+1, rows+1) == nil {
			t.Errorf("%d rows passed for one more", rows)
		}
	}
}

func TestShopHoldsTheSamples(t *testing.T) {
	db := testserver.Postgres(t)
	s := shop{table: &table{db: db.DB, server: "postgres", url: db.URL}, rows: 120, products: samples}
	db.Exec(t, "CREATE TABLE articles AS SELECT id, 1.5 AS price, now() AS updated FROM generate_series(1, 50) AS id")
	if err := s.create(t.Context()); err != nil {
		t.Fatal(err)
	}
	var text []byte
	var documents []json.RawMessage
	if err := db.DB.QueryRowContext(t.Context(), `SELECT json_agg(d ORDER BY id) FROM (SELECT *,
		(SELECT json_agg(t ORDER BY tag) FROM tags t WHERE product_id = id) AS tags,
		(SELECT json_agg(v ORDER BY sku) FROM variants v WHERE product_id = id) AS variants FROM products) d`).Scan(&text); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &documents); err != nil || len(documents) != s.rows {
		t.Fatalf("got %d products, %v", len(documents), err)
	}
	for i, document := range documents {
		if !samples[i%len(samples)].heldBy(i+1, document) {
			t.Errorf("product %d is %s", i+1, document)
		}
	}
}

func TestProductNeedsItsChildren(t *testing.T) {
	p := samples[slices.IndexFunc(samples, func(p product) bool { return len(p.Tags) > 0 })]
	for name, spoil := range map[string]func(*product){
		"a tag less":  func(p *product) { p.Tags = p.Tags[1:] },
		"no variants": func(p *product) { p.Variants = nil },
		"another id":  func(p *product) { p.ID++ },
	} {
		wrong := p
		spoil(&wrong)
		if document, _ := json.Marshal(wrong); p.heldBy(p.ID, document) {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestSyncReportJudgesEachByItsYardstick(t *testing.T) {
	line := func(name, yardstick string, bytes float64, r result) *trial {
		return &trial{entry: entry{contender{title: name}, 600, []result{r}}, name: name, yardstick: yardstick, share: targetShare, documentBytes: bytes}
	}
	var out strings.Builder
	err := reportTrials(&out, []*trial{
		line("plain", "", 650, result{1, 1, 30}),
		line("sync", "plain", 660, result{2, 1, 97}),
		line("backfill", "plain", 500, result{1, 1, 96}),
		line("read", "", 660, result{0.5, 1, 30}),
		line("verify", "read", 660, result{2, 1, 96}),
	}, targetSyncMiB)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"0.50 at most 96 MiB: MISSED; at least 0.5x plain: met",
		"1.00 at most 96 MiB: met; at least 0.5x plain: NOT JUDGED",
		"0.25 at most 96 MiB: met; at least 0.5x read: MISSED",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}
