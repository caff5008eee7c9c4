package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// Swap makes Index an alias of the generation. The old documents are kept.
//
// A crash in it can leave a concrete index with a write block, which the next
// Swap or Discard lifts. So that call must come before the next write.
func (s *Sink) Swap(ctx context.Context, generation string) (note string, err error) {
	if err := checkNames(s.index, generation); err != nil {
		return "", err
	}
	name := generationIndex(s.index, generation)
	kept, err := s.swap(ctx, name, keptIndex(s.index, generation))
	if err != nil {
		return "", fmt.Errorf("put index %s in the place of %s: %w", name, s.index, err)
	}
	note = fmt.Sprintf("%s is now an alias of %s", s.index, name)
	if kept != "" {
		note += fmt.Sprintf("; the old documents are kept in index %s, which you may delete", kept)
	}
	return note, nil
}

// swap returns the index that holds the old documents, if any.
func (s *Sink) swap(ctx context.Context, name, copyName string) (kept string, err error) {
	old, err := s.target(ctx)
	if err != nil {
		return "", err
	}
	blocked := old.name == s.index && old.blocked()
	defer func() {
		if err != nil && blocked {
			err = errors.Join(err, s.unblock(context.WithoutCancel(ctx)))
		}
	}()
	m, err := s.client.marker(ctx, name)
	if err != nil || old.name == name {
		return m.Replaces, err
	}
	if err := s.client.refresh(ctx, name); err != nil {
		return "", err
	}
	if m.Replaces = old.name; old.name == s.index {
		m.Replaces, blocked = copyName, true
		if err := s.keep(ctx, copyName); err != nil {
			return "", fmt.Errorf("keep its documents as %s: %w", copyName, err)
		}
	}
	if err := s.client.mark(ctx, m); err != nil {
		return "", err
	}
	body, err := aliasActions(s.index, old, m)
	if err != nil {
		return "", err
	}
	if err := s.client.change(ctx, http.MethodPost, "/_aliases", body); err != nil {
		// Only the reply may be lost, or a repeated request have found the work done.
		if now, _ := s.target(ctx); now.name != name {
			return "", blameMapping(err)
		}
	}
	return m.Replaces, nil
}

// aliasActions moves every alias of the old index, and adds those of the mapping.
func aliasActions(index string, old target, m marker) ([]byte, error) {
	var actions []map[string]object
	act := func(verb, on, alias string, properties object) {
		action := object{}
		maps.Copy(action, properties)
		action["index"] = document.AppendQuoted(nil, on)
		if alias != "" {
			action["alias"] = document.AppendQuoted(nil, alias)
		}
		actions = append(actions, map[string]object{verb: action})
	}
	if old.name == index {
		act("remove_index", old.name, "", nil)
	} else {
		for _, alias := range slices.Sorted(maps.Keys(old.aliases)) {
			act("remove", old.name, alias, nil)
		}
	}
	aliases := map[string]object{index: nil}
	maps.Copy(aliases, old.aliases)
	maps.Copy(aliases, m.Aliases)
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		act("add", m.Index, alias, aliases[alias])
	}
	return json.Marshal(map[string][]map[string]object{"actions": actions})
}

// mark stores a marker. The server replaces _meta whole, so the rest is sent too.
func (c *client) mark(ctx context.Context, m marker) error {
	path := indexPath(m.Index) + "/_mapping"
	reply, err := c.call(ctx, http.MethodGet, path+"?filter_path=*.mappings._meta", nil)
	if err != nil {
		return err
	}
	var meta object
	if json.Unmarshal([]byte(reply.Map()[m.Index].Get("mappings._meta").Raw), &meta) != nil || meta["tablefeed"] == nil {
		return noGeneration(m.Index)
	}
	if meta["tablefeed"], err = json.Marshal(m); err != nil {
		return err
	}
	body, err := json.Marshal(map[string]object{"_meta": meta})
	if err != nil {
		return err
	}
	return c.change(ctx, http.MethodPut, path, body)
}

// keep blocks writes to the concrete index, and clones it.
func (s *Sink) keep(ctx context.Context, copyName string) error {
	// Unlike the setting, this request waits for the writes that are under way.
	if err := s.client.change(ctx, http.MethodPut, indexPath(s.index)+"/_block/write", nil); err != nil {
		return err
	}
	// An earlier attempt's request may have arrived by now, and made its copy the only one.
	switch now, err := s.target(ctx); {
	case err != nil:
		return err
	case now.name != s.index:
		return errors.New("the index was replaced meanwhile; try again")
	}
	// Otherwise that copy lacks what has been written since.
	if err := s.client.drop(ctx, copyName); err != nil {
		return err
	}
	reply, err := s.client.call(ctx, http.MethodPost, indexPath(s.index)+"/_clone"+indexPath(copyName)+"?wait_for_active_shards=1",
		[]byte(`{"settings":{"index.blocks.write":null}}`))
	if err == nil && !reply.Get("shards_acknowledged").Bool() {
		err = errors.New("the copy's shards did not start in time; check the cluster's health and free disk space")
	}
	return err
}

func (s *Sink) unblock(ctx context.Context) error {
	err := s.client.change(ctx, http.MethodPut, indexPath(s.index)+"/_settings", []byte(`{"index.blocks.write":null}`))
	if err != nil {
		return fmt.Errorf("lift index.blocks.write from %s: %w", s.index, err)
	}
	return nil
}

// Discard deletes the generation unless Index stands for it, and undoes what an
// unfinished Swap did. An index that Create did not make is left alone.
func (s *Sink) Discard(ctx context.Context, generation string) error {
	if err := checkNames(s.index, generation); err != nil {
		return err
	}
	name := generationIndex(s.index, generation)
	if err := s.discard(ctx, name, keptIndex(s.index, generation)); err != nil {
		return fmt.Errorf("discard index %s: %w", name, err)
	}
	return nil
}

func (s *Sink) discard(ctx context.Context, name, copyName string) error {
	all, err := s.targets(ctx)
	if err != nil || all[name].Exists() {
		return err
	}
	_, err = s.client.marker(ctx, name)
	ours := err == nil
	if !ours && !errors.Is(err, sink.ErrNoGeneration) {
		return err
	}
	concrete, isConcrete := all[s.index]
	if isConcrete && (target{description: concrete}).blocked() {
		// With neither a generation nor a copy, the block is someone else's.
		_, err := s.client.call(ctx, http.MethodGet, indexPath(copyName)+"/_alias", nil)
		switch {
		case ours || err == nil:
			err = s.unblock(ctx)
		case failedWith(err, indexNotFound):
			err = nil
		}
		if err != nil {
			return err
		}
	}
	if ours {
		if err := s.client.drop(ctx, name); err != nil {
			return err
		}
	}
	if isConcrete {
		return s.client.drop(ctx, copyName)
	}
	return nil
}

// change sends a request that the cluster must acknowledge.
func (c *client) change(ctx context.Context, method, path string, body []byte) error {
	reply, err := c.call(ctx, method, path, body)
	if err == nil && (!reply.Get("acknowledged").Bool() || reply.Get("errors").Bool()) {
		err = errors.New("the cluster did not acknowledge the change; check its health, and try again")
	}
	return err
}

// drop deletes an index, if there is one.
func (c *client) drop(ctx context.Context, index string) error {
	if err := c.change(ctx, http.MethodDelete, indexPath(index), nil); !failedWith(err, indexNotFound) {
		return err
	}
	return nil
}
