package meilisearch

import (
	"net/http"
	"slices"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

var _ fetchtask.Patcher = (*Sink)(nil)

var byKey, typed = sinktest.ByKey, sinktest.Typed

func TestPatcher(t *testing.T) { sinktest.RunPatcher(t, destination("*", reindexing)) }

func TestPatchAddsToTheFilterableAttributes(t *testing.T) {
	f := newFixture(t)
	patches := []document.Patch{byKey("k", "1", "v", "1")}
	_, err := f.sink.Patch(t.Context(), patches)
	f.wantError(err, "fill it first")

	sinktest.Apply(t, f.sink, typed("1", `"k":1`))
	f.configure(`{"filterableAttributes":["price"],"displayedAttributes":["name"]}`)
	reading := slices.Concat(feeding, []string{"settings.get"})
	_, err = f.open(f.withKey(f.config.Index, reading...)).Patch(t.Context(), patches)
	f.wantError(err, "set APIKey")

	sinktest.Patch(t, f.open(f.withKey(f.config.Index, append(reading, "settings.update")...)), patches)
	f.want(`1:{"DocumentType":"T","k":1,"v":1}`)
	if got := f.call(http.MethodGet, indexPath(f.config.Index)+"/settings", "").Get("filterableAttributes").Raw; got != `["DocumentType","k","price"]` {
		t.Errorf("filterable attributes %s", got)
	}
	_, err = f.sink.Patch(t.Context(), []document.Patch{byKey(`k\`, "1", "v", "1")})
	f.wantError(err, "cannot name the field")
}

func TestRefusedPatchTakesNoOtherWithIt(t *testing.T) {
	f := newFixture(t)
	sinktest.Apply(t, f.sink, typed("1", `"k":1`), typed("2", `"k":2`))
	sinktest.Patch(t, f.sink, []document.Patch{
		byKey("k", "1", "a", "1"), byKey("k", "1", "n", "1e999"), byKey("k", "1", "b", "1"), byKey("k", "2", "_id", `"1"`),
	}, 1, 3)
	f.want(`1:{"DocumentType":"T","a":1,"b":1,"k":1} 2:{"DocumentType":"T","k":2}`)
}
