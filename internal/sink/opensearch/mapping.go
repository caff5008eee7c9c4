package opensearch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink"
)

// An object is JSON whose members pass through as they are.
type object map[string]json.RawMessage

// A blueprint is what a generation is made from: the body of a create-index request.
type blueprint struct {
	Settings object            `json:"settings,omitempty"`
	Mappings object            `json:"mappings,omitempty"`
	Aliases  map[string]object `json:"aliases,omitempty"`
}

// A marker, in the _meta of a generation, tells it from an index that the server
// made unasked after the generation was deleted.
type marker struct {
	Index string `json:"index"`
	// Aliases are the blueprint's. Until the swap they would show searches half an index.
	Aliases map[string]object `json:"aliases,omitempty"`
	// Replaces is the index with the old documents, for the note of a repeated Swap.
	Replaces string `json:"replaces,omitempty"`
}

func checkMapping(path config.Path) error {
	return sink.CheckMapping(path, func(text string) error {
		_, err := parseBlueprint([]byte(text))
		return err
	})
}

func badMapping(format string, args ...any) error {
	return fmt.Errorf("%w: %s", sink.ErrMapping, fmt.Sprintf(format, args...))
}

// parseBlueprint also takes the mappings alone, which it knows by their "properties".
func parseBlueprint(text []byte) (b blueprint, err error) {
	const form = `write {"settings":{…},"mappings":{…}} or {"properties":{…}}`
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var top object
	err = json.Unmarshal(text, &top)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return b, badMapping("line %d is not JSON: %v", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), err)
	}
	if err != nil || top == nil {
		return b, badMapping("it is not a JSON object; %s", form)
	}
	if top["properties"] != nil {
		b.Mappings = top
		top = nil
	}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		switch key {
		case "settings":
			err = json.Unmarshal(top[key], &b.Settings)
		case "mappings":
			err = json.Unmarshal(top[key], &b.Mappings)
		case "aliases":
			err = json.Unmarshal(top[key], &b.Aliases)
		default:
			return b, badMapping("it has the unknown key %q; %s", key, form)
		}
		if err != nil {
			return b, badMapping("%q has the wrong form; %s", key, form)
		}
	}
	return b, b.check()
}

// check refuses a blueprint whose index could not be verified or fed.
func (b blueprint) check() error {
	if enabled := gjson.GetBytes(b.Mappings["_source"], "enabled"); enabled.Exists() && !enabled.Bool() {
		return badMapping("it disables _source, without which the new index cannot be verified; set Mapping to a file that enables it")
	}
	return nil
}

// copiedSettings shape how an index stores and finds documents. The rest belong
// to the one index, like its uuid and its blocks, or to its place in the cluster.
var copiedSettings = strings.Fields(`analysis similarity mapping sort query highlight knn knn.algo_param codec
	number_of_shards number_of_replicas auto_expand_replicas refresh_interval gc_deletes
	default_pipeline final_pipeline max_ngram_diff max_shingle_diff max_result_window
	max_inner_result_window max_rescore_window max_terms_count`)

// copyBlueprint takes an index as GET /INDEX describes it.
func copyBlueprint(index gjson.Result) (b blueprint, err error) {
	if !index.Exists() {
		return b, nil
	}
	b.Settings = object{}
	for name, value := range index.Get("settings.index").Map() {
		if slices.Contains(copiedSettings, name) {
			b.Settings[name] = json.RawMessage(value.Raw)
		}
	}
	if json.Unmarshal([]byte(index.Get("mappings").Raw), &b.Mappings) != nil {
		return b, errUnreadable
	}
	return b, b.check()
}

// request returns the body that creates the index, with its marker.
func (b blueprint) request(index string) (body []byte, err error) {
	var own object
	if raw := b.Mappings["_meta"]; raw != nil && json.Unmarshal(raw, &own) != nil {
		return nil, badMapping(`"_meta" is not an object`)
	}
	meta, mappings := object{}, object{}
	maps.Copy(meta, own)
	maps.Copy(mappings, b.Mappings)
	if meta["tablefeed"], err = json.Marshal(marker{Index: index, Aliases: b.Aliases}); err != nil {
		return nil, err
	}
	if mappings["_meta"], err = json.Marshal(meta); err != nil {
		return nil, err
	}
	return json.Marshal(blueprint{Settings: b.Settings, Mappings: mappings})
}
