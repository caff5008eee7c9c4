package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink"
)

func generationIndex(index, generation string) string { return index + "-" + generation }

// keptIndex names the copy of a concrete index that gives up its name to the
// alias. No generation has an underscore.
func keptIndex(index, generation string) string { return index + "-before_" + generation }

func checkNames(index, generation string) error {
	if err := sink.CheckGeneration(generation); err != nil {
		return err
	}
	if name := keptIndex(index, generation); !validIndex(name) {
		return fmt.Errorf("a reindex needs the name %s, which passes the server's limit of 255 bytes; choose a shorter Index", name)
	}
	return nil
}

func noGeneration(index string) error {
	return fmt.Errorf("%w: there is no index %s; start the reindex again", sink.ErrNoGeneration, index)
}

var errForeign = errors.New("lacks tablefeed's mark in _meta")

// marker fails with sink.ErrNoGeneration unless Create made the index.
func (c *client) marker(ctx context.Context, index string) (m marker, err error) {
	reply, err := c.call(ctx, http.MethodGet, indexPath(index)+"/_mapping?filter_path=*.mappings._meta.tablefeed", nil)
	switch {
	case failedWith(err, indexNotFound):
		return m, noGeneration(index)
	case err != nil:
		return m, err
	}
	raw := reply.Map()[index].Get("mappings._meta.tablefeed").Raw
	if json.Unmarshal([]byte(raw), &m) != nil || m.Index != index {
		return m, fmt.Errorf("%w: index %s %w, so it is another's, or was deleted and made again without its mapping; delete it if it is not needed, and start the reindex again", sink.ErrNoGeneration, index, errForeign)
	}
	return m, nil
}

// A target is the index that the sink's Index stands for.
type target struct {
	name        string // "" if there is none
	aliases     map[string]object
	description gjson.Result
}

func (t target) blocked() bool { return t.description.Get("settings.index.blocks.write").Bool() }

// targets returns every index that Index stands for.
func (s *Sink) targets(ctx context.Context) (map[string]gjson.Result, error) {
	reply, err := s.client.call(ctx, http.MethodGet, indexPath(s.index), nil)
	if failedWith(err, indexNotFound) {
		return map[string]gjson.Result{}, nil
	}
	return reply.Map(), err
}

// target refuses an Index that one other index cannot stand in for.
func (s *Sink) target(ctx context.Context) (t target, err error) {
	all, err := s.targets(ctx)
	if err != nil || len(all) == 0 {
		return t, err
	}
	names := slices.Sorted(maps.Keys(all))
	if len(names) > 1 {
		return t, fmt.Errorf("%s stands for several indexes (%s), and a reindex replaces one; set Index to an index, or to an alias of one", s.index, strings.Join(names, ", "))
	}
	t.name, t.description = names[0], all[names[0]]
	if json.Unmarshal([]byte(t.description.Get("aliases").Raw), &t.aliases) != nil {
		return t, errUnreadable
	}
	alias, isAlias := t.aliases[s.index]
	switch {
	case t.name != s.index && !isAlias:
		return t, fmt.Errorf("%s is a data stream; set Index to an index, or to an alias of one", s.index)
	case routes(alias):
		return t, fmt.Errorf("alias %s sets routing, which the documents of the new index would lack; set Index to an alias without it", s.index)
	}
	return t, nil
}

func routes(alias object) bool {
	return alias["routing"] != nil || alias["index_routing"] != nil || alias["search_routing"] != nil
}

// Create makes the index INDEX-generation. A nil mapping copies the live index's.
func (s *Sink) Create(ctx context.Context, generation string, mapping []byte) error {
	if err := checkNames(s.index, generation); err != nil {
		return err
	}
	name := generationIndex(s.index, generation)
	if err := s.create(ctx, name, mapping); err != nil {
		return fmt.Errorf("create index %s: %w", name, err)
	}
	return nil
}

func (s *Sink) create(ctx context.Context, name string, mapping []byte) error {
	old, err := s.target(ctx)
	if err != nil {
		return err
	}
	if _, err := s.client.marker(ctx, name); !errors.Is(err, sink.ErrNoGeneration) || errors.Is(err, errForeign) {
		return err
	}
	if old.blocked() {
		// So any block that Swap or Discard finds is Swap's own.
		return fmt.Errorf("index %s has index.blocks.write set, and a reindex feeds it too; lift the block", old.name)
	}
	var b blueprint
	if mapping == nil {
		b, err = copyBlueprint(old.description)
	} else {
		b, err = parseBlueprint(mapping)
	}
	if err != nil {
		return err
	}
	if routes(b.Aliases[s.index]) {
		return badMapping("it sets routing on alias %s, which the documents would lack; leave that out", s.index)
	}
	body, err := b.request(name)
	if err != nil {
		return err
	}
	// An answer that the shards have yet to start is no fault: writes wait for them.
	_, err = s.client.call(ctx, http.MethodPut, indexPath(name), body)
	if failedWith(err, "resource_already_exists_exception") {
		// The request was repeated.
		_, err = s.client.marker(ctx, name)
	}
	if err != nil {
		return blameMapping(err)
	}
	return s.checkHidden(ctx, name)
}

// checkHidden takes back a new index that an index template put behind the alias.
func (s *Sink) checkHidden(ctx context.Context, name string) error {
	all, err := s.targets(ctx)
	if err != nil || !all[name].Exists() {
		return err
	}
	return errors.Join(
		badMapping("an index template gives the new index the alias %s before it is filled; take the alias out of the template", s.index),
		s.client.drop(ctx, name))
}

// blameMapping marks the server's rejection of what a request holds. A
// validation_exception is the cluster's limit on shards.
func blameMapping(err error) error {
	failure, ok := errors.AsType[*statusError](err)
	if ok && (failure.status == http.StatusBadRequest && failure.kind != "" && failure.kind != "validation_exception" ||
		failure.kind == "settings_exception" || failure.kind == "class_cast_exception") {
		return fmt.Errorf("%w: %w", sink.ErrMapping, err)
	}
	return err
}

// Generation returns an Index with the sink's connections, clock and fence. It
// fails with sink.ErrNoGeneration once someone has deleted the generation.
func (s *Sink) Generation(generation string) fetchtask.Index {
	return generationWriter{newSink(s.client, generationIndex(s.index, generation), s.clock), checkNames(s.index, generation)}
}

type generationWriter struct {
	sink    *Sink
	badName error
}

func (g generationWriter) Concurrency() int { return g.sink.Concurrency() }

func (g generationWriter) Fence() { g.sink.Fence() }

// Apply looks first, since a write would create a missing index. One that is
// deleted in between comes back without the marker, and the next look finds that.
func (g generationWriter) Apply(ctx context.Context, changes []document.Change) ([]fetchtask.Refusal, error) {
	if g.badName != nil {
		return nil, g.badName
	}
	if _, err := g.sink.client.marker(ctx, g.sink.index); err != nil {
		return nil, fmt.Errorf("index %s: %w", g.sink.index, err)
	}
	return g.sink.Apply(ctx, changes)
}
