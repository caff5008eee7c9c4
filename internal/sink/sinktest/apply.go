package sinktest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

// Run tests a sink against the contract of fetchtask.Sink.
func Run(t *testing.T, fresh func(t *testing.T) Destination) {
	run(t, fresh, map[string]func(*subject){
		"sequences":            sequences,
		"odd references":       oddReferences,
		"exact values":         exactValues,
		"random histories":     randomHistories,
		"large batch":          largeBatch,
		"concurrent calls":     concurrentCalls,
		"reopening":            reopening,
		"cancelled context":    cancelledContext,
		"caller reuses memory": callerReusesMemory,
	})
}

// sequences sends each history once as one call and once as a call for each change.
func sequences(s *subject) {
	type changes = []document.Change
	const stored = `{"DRECONTENT":"old","a":"1","b":"2"}`
	add := Add("", stored)
	want := map[string]string{}
	var together changes
	for name, c := range map[string]struct {
		history changes
		want    string
	}{
		"add":                      {changes{add}, stored},
		"add replaces":             {changes{add, Add("", `{"c":"3"}`)}, `{"c":"3"}`},
		"add twice":                {changes{add, add}, stored},
		"empty document":           {changes{Add("", `{}`)}, `{}`},
		"remove":                   {changes{add, Remove("")}, ""},
		"remove missing":           {changes{Remove("")}, ""},
		"remove then add":          {changes{Add("", `{"c":"3"}`), Remove(""), add}, stored},
		"update missing":           {changes{Update("", `{"a":"9"}`, "b")}, `{"a":"9"}`},
		"update removed":           {changes{add, Remove(""), Update("", `{"a":"9"}`)}, `{"a":"9"}`},
		"update without content":   {changes{add, Update("", `{"b":"9"}`)}, `{"DRECONTENT":"old","a":"1","b":"9"}`},
		"update with same content": {changes{add, Update("", `{"DRECONTENT":"old","b":"9"}`)}, `{"a":"1","DRECONTENT":"old","b":"9"}`},
		"update with new content":  {changes{add, Update("", `{"DRECONTENT":"new","b":"9"}`)}, `{"DRECONTENT":"new","b":"9"}`},
		"update clears":            {changes{add, Update("", `{}`, "a", "unknown")}, `{"DRECONTENT":"old","b":"2"}`},
		"two updates":              {changes{add, Update("", `{"a":"8"}`), Update("", `{"b":"9"}`)}, `{"DRECONTENT":"old","a":"8","b":"9"}`},
	} {
		for _, change := range c.history {
			change.Reference = name + ", apart"
			Apply(s, s.sink, change)
			change.Reference = name + ", together"
			together = append(together, change)
		}
		if s.ReplacesContent && name == "update with same content" {
			c.want = string(c.history[1].Fields)
		}
		if c.want != "" {
			want[name+", apart"], want[name+", together"] = c.want, c.want
		}
	}
	Apply(s, s.sink)
	Apply(s, s.sink, together...)
	s.want(want)
}

func oddReferences(s *subject) {
	references := []string{
		"a", "A", "a ", "1", "01", "1.0", "é", "e\u0301", "商品😀", `O'Brien "x" \`, "a/b?c=d#e&f+g%2F", "_id", ".", "..", "*",
		`"}}`, strings.Repeat("r", 512),
	}
	if !s.TextOnly {
		references = append(references, "a\nb", "a\x00b", "a\x00c")
	}
	var adds, updates, removes []document.Change
	for i, reference := range references {
		adds = append(adds, Add(reference, fmt.Sprintf(`{"n":"n%d"}`, i)))
		updates = append(updates, Update(reference, fmt.Sprintf(`{"m":"m%d"}`, i)))
		if i%2 == 0 {
			removes = append(removes, Remove(reference))
		}
	}
	want := map[string]string{}
	for _, changes := range [][]document.Change{adds, updates, removes} {
		Apply(s, s.sink, changes...)
		s.want(Replay(want, changes...))
	}
}

func exactValues(s *subject) {
	fields := `"text":"商品😀 café \"quoted\" back\\slash\nnext line"`
	update, merged := `{"new":"x"}`, `"new":"x"`
	if !s.TextOnly {
		fields += `,"escapes":"\u0000\u00e9\/","long":9007199254740993,"decimal":12345678901234567890.0123456789,` +
			`"zeros":1.10,"nothing":null,"nested":{"a":[1,null],"b": {"c":true}}`
		update = `{"object":{"y":0.1000000000000000055511}}`
		merged = update[1 : len(update)-1]
		Apply(s, s.sink, Add("1", `{`+fields+`,"object":{"x":1}}`))
	} else {
		Apply(s, s.sink, Add("1", `{`+fields+`}`))
	}
	Apply(s, s.sink, Update("1", update), Add("2", `{`+fields+`}`))
	s.want(map[string]string{"1": `{` + fields + `,` + merged + `}`, "2": `{` + fields + `}`})
}

func randomChanges(random *rand.Rand, prefix string, n int) (changes []document.Change) {
	for range n {
		reference := fmt.Sprint(prefix, random.IntN(12))
		fields := fmt.Sprintf(`{"f%d":"v%d"}`, random.IntN(3), random.IntN(1000))
		if random.IntN(2) == 0 {
			fields = fmt.Sprintf(`{"DRECONTENT":"c%d",%s`, random.IntN(2), fields[1:])
		}
		changes = append(changes, []document.Change{
			Add(reference, fields), Remove(reference), Update(reference, fields), Update(reference, fields, "f1"),
		}[random.IntN(4)])
	}
	return changes
}

func randomHistories(s *subject) {
	random := rand.New(rand.NewPCG(1, 2))
	want := map[string]string{}
	for range 12 {
		changes := randomChanges(random, "r", random.IntN(30))
		Apply(s, s.sink, changes...)
		s.want(s.replay(want, changes...))
	}
}

func largeBatch(s *subject) {
	changes := []document.Change{Add("big", `{"text":"`+strings.Repeat("many words ", 20_000)+`end"}`)}
	for i := range 2100 {
		changes = append(changes, Add(fmt.Sprint(i), fmt.Sprintf(`{"n":"n%d"}`, i)))
	}
	Apply(s, s.sink, changes...)
	s.want(Replay(map[string]string{}, changes...))
}

func concurrentCalls(s *subject) {
	var group sync.WaitGroup
	want := map[string]string{}
	for writer := range uint64(4) {
		changes := randomChanges(rand.New(rand.NewPCG(writer, 3)), fmt.Sprint("w", writer, "-"), 40)
		maps.Copy(want, s.replay(map[string]string{}, changes...))
		group.Go(func() {
			for ; len(changes) > 0; changes = changes[8:] {
				if refusals, err := s.sink.Apply(s.Context(), changes[:8]); err != nil || len(refusals) > 0 {
					s.Errorf("Apply: error %v, refusals %v", err, refusals)
				}
			}
		})
	}
	group.Wait()
	s.want(want)
}

func reopening(s *subject) {
	Apply(s, s.sink, Add("1", `{"a":"1"}`), Add("2", `{"a":"2"}`), Add("3", `{"a":"3"}`))
	s.close()
	s.open()
	Apply(s, s.sink, Update("1", `{"b":"1"}`), Remove("2"))
	s.want(map[string]string{"1": `{"a":"1","b":"1"}`, "3": `{"a":"3"}`})
}

func cancelledContext(s *subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	change := Add("1", `{"a":"1"}`)
	if refusals, err := s.sink.Apply(ctx, []document.Change{change}); err == nil || len(refusals) > 0 {
		s.Fatalf("error %v, refusals %v; want an error alone", err, refusals)
	}
	Apply(s, s.sink, change)
	s.want(map[string]string{"1": `{"a":"1"}`})
}

func callerReusesMemory(s *subject) {
	change := Add("1", `{"a":"1"}`)
	Apply(s, s.sink, change)
	if string(change.Fields) != `{"a":"1"}` {
		s.Fatalf("the sink changed the caller's fields to %s", change.Fields)
	}
	change.Reference = "2"
	copy(change.Fields, `{"a":"2"}`)
	Apply(s, s.sink, change)
	s.want(map[string]string{"1": `{"a":"1"}`, "2": `{"a":"2"}`})
}
