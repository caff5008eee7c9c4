package meilisearch

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Patch finds the documents of all the patches with one filter, and writes back those
// that change. The server has no conditional write, so Apply waits meanwhile.
func (s *Sink) Patch(ctx context.Context, patches []document.Patch) ([]fetchtask.Refusal, error) {
	set := sink.NewPatchSet(patches)
	if len(set.Searches) == 0 {
		return nil, nil
	}
	if err := s.writing.Acquire(ctx, wholeQueue); err != nil {
		return nil, err
	}
	defer s.writing.Release(wholeQueue)
	index, err := s.client.locate(ctx, s.generation)
	if err != nil {
		return nil, err
	}
	switch err := s.patch(ctx, index, set); {
	case failedWith(err, noIndex):
		return nil, fmt.Errorf("index %s does not exist, so no document can be updated; fill it first, or correct Index", index)
	case err != nil:
		return nil, fmt.Errorf("index %s: %w", index, err)
	}
	return set.Refusals(), nil
}

func (s *Sink) patch(ctx context.Context, index string, set *sink.PatchSet) error {
	filter, err := candidates(set.Searches)
	if err != nil {
		return err
	}
	if err := s.client.checkPrimaryKey(ctx, index); err != nil {
		return err
	}
	if err := s.client.allowFilters(ctx, index, set.Searches); err != nil {
		return fmt.Errorf("make the search keys filterable: %w", err)
	}
	// Writes would move the documents of the later pages, so all are found first.
	var references []string
	search := scan{client: s.client, index: index, filter: filter, visit: func(reference string, fields []byte) error {
		if set.Edit(fields) != nil {
			references = append(references, reference)
		}
		return nil
	}}
	if err := search.run(ctx); err != nil {
		return err
	}
	for page := range slices.Chunk(references, sink.EditPage) {
		err := set.Rewrite(ctx, page, func(ctx context.Context, edits []*sink.Edit) ([]fetchtask.Refusal, error) {
			return s.writeEdits(ctx, index, edits)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeEdits reads the documents again, to leave other writers little time in between.
func (s *Sink) writeEdits(ctx context.Context, index string, edits []*sink.Edit) ([]fetchtask.Refusal, error) {
	references := make([]string, len(edits))
	for i, e := range edits {
		references[i] = e.Reference
	}
	stored, err := s.client.documents(ctx, index, references)
	if err != nil {
		return nil, err
	}
	var changes []document.Change
	var positions []int
	for i, e := range edits {
		if fields := e.Apply(stored[i]); fields != nil {
			changes, positions = append(changes, document.Change{Op: document.Add, Reference: e.Reference, Fields: fields}), append(positions, i)
		}
	}
	refusals, err := s.apply(ctx, index, changes)
	for i, r := range refusals {
		refusals[i].Index = positions[r.Index]
	}
	return refusals, err
}

// allowFilters adds the fields of the searches to the filterable attributes.
func (c *client) allowFilters(ctx context.Context, index string, searches []sink.Search) error {
	settings, err := c.get(ctx, indexPath(index)+"/settings", "filterableAttributes")
	if err != nil {
		return err
	}
	var list []string
	present := map[string]bool{}
	for _, attribute := range settings.Get("filterableAttributes").Array() {
		list, present[attribute.Str] = append(list, attribute.Raw), true
	}
	before := len(list)
	for _, search := range searches {
		for _, name := range search.Shape {
			if !present[name] {
				list, present[name] = append(list, string(document.AppendQuoted(nil, name))), true
			}
		}
	}
	if len(list) == before {
		return nil
	}
	return c.perform(ctx, http.MethodPatch, indexPath(index)+"/settings", []byte(`{"filterableAttributes":[`+strings.Join(list, ",")+`]}`))
}

// candidates returns a filter that misses no document of the searches. The server
// compares a quoted value both as a number and as text, without case.
func candidates(searches []sink.Search) (string, error) {
	var alternatives []string
	for _, search := range searches {
		var conditions []string
		for i, name := range search.Shape {
			if !quotable(name) {
				return "", fmt.Errorf("a filter cannot name the field %q; search by one without a backslash or control character", name)
			}
			condition := " EXISTS"
			if texts := search.Texts[i]; !slices.ContainsFunc(texts, unfilterable) {
				condition = " IN [" + quote(texts...) + "]"
			}
			conditions = append(conditions, quote(name)+condition)
		}
		alternatives = append(alternatives, "("+strings.Join(conditions, " AND ")+")")
	}
	return strings.Join(alternatives, " OR "), nil
}

// quotable says no to a backslash, which a filter has no sure way to write.
func quotable(text string) bool {
	return text != "" && !strings.Contains(text, `\`) && !strings.ContainsFunc(text, unicode.IsControl)
}

// unfilterable includes what the server indexes otherwise than it looks it up: it
// drops a blank value, and cuts a long one after decomposing and lower-casing it.
func unfilterable(text string) bool {
	const longest = 200
	return !quotable(strings.TrimSpace(text)) || !quotable(text) || len(norm.NFKD.String(text)) > longest
}

func quote(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = `"` + strings.ReplaceAll(text, `"`, `\"`) + `"`
	}
	return strings.Join(quoted, ",")
}
