package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// An entry is what the index holds under one reference.
type entry struct {
	found, noIndex          bool
	source                  string // "" if the index keeps none
	version, sequence, term int64
}

// mget reads documents as last confirmed, without waiting for a refresh.
func (c *client) mget(ctx context.Context, index string, references []string, maxReply int64) ([]entry, error) {
	body := []byte(`{"ids":[`)
	for _, reference := range references {
		body = append(document.AppendQuoted(body, reference), ',')
	}
	// No filter_path here: filtering parses each _source, and rounds its numbers.
	r := jsonRequest(http.MethodPost, indexPath(index)+"/_mget?realtime=true", append(body[:len(body)-1], "]}"...))
	r.maxReply = maxReply
	reply, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	docs := gjson.Get(reply, "docs").Array()
	if len(docs) != len(references) || !gjson.Valid(reply) {
		return nil, errUnreadable
	}
	entries := make([]entry, len(docs))
	for i, reference := range references {
		if entries[i], err = parseEntry(docs[i], reference); err != nil {
			return nil, fmt.Errorf("read document %q: %w", reference, err)
		}
	}
	return entries, nil
}

func parseEntry(doc gjson.Result, reference string) (entry, error) {
	members := doc.Map()
	found, source := members["found"], members["_source"]
	sequence, term := members["_seq_no"], members["_primary_term"]
	f := parseFault(0, members["error"])
	switch {
	case members["_id"].Str != reference:
		return entry{}, errUnreadable
	case found.Type == gjson.False, f.kind == indexNotFound:
		return entry{noIndex: f.kind == indexNotFound}, nil
	case members["error"].Exists():
		return entry{}, errors.New(f.String())
	case found.Type != gjson.True, sequence.Type != gjson.Number, term.Type != gjson.Number:
		return entry{}, errUnreadable
	}
	e := entry{found: true, version: members["_version"].Int(), sequence: sequence.Int(), term: term.Int()}
	if source.IsObject() {
		e.source = source.Raw
	}
	return e, nil
}
