package sinktest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

// A model holds documents as maps of JSON values, and shares no code with the sinks.
// Its values have no escapes and no commas.
type model map[string]map[string]json.RawMessage

func (m model) patch(p document.Patch) {
	for _, fields := range m {
		if slices.ContainsFunc(p.Match, func(f document.Field) bool {
			elements := strings.Split(strings.ReplaceAll(strings.Trim(string(fields[f.Name]), "[]"), `"`, ""), ",")
			return !slices.Contains(elements, strings.Trim(string(f.Value), `"`))
		}) {
			continue
		}
		for _, f := range p.Refresh {
			if fields[f.Name] != nil {
				fields[f.Name] = f.Value
			}
		}
		for _, f := range p.Set {
			fields[f.Name] = f.Value
		}
	}
}

func (s *subject) encode(fields map[string]json.RawMessage) string {
	text, err := json.Marshal(fields)
	s.must(err)
	return string(text)
}

// randomPatches draws from few names and values, so that patches overlap and change
// each other's keys.
func randomPatches(s *subject) {
	s.Respells = true // the model keeps no order of fields
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var wide []string
	for i := range 20 {
		wide = append(wide, fmt.Sprint(i))
	}
	scalar := func() string { return pick(`1`, `"1"`, `2`, `"01"`, `"a"`, `"A"`, `"a "`) }
	value := func() string {
		return pick(scalar(), scalar(), scalar(), "["+scalar()+","+scalar()+"]", "["+strings.Join(wide, ",")+"]", "null")
	}
	fields := func(n int, value func() string) (list []document.Field) {
		for range n {
			list = append(list, Fields(pick("k", "l", "m"), value())...)
		}
		return list
	}
	m := model{}
	for range 8 {
		var changes []document.Change
		for range 25 {
			reference := fmt.Sprint("d/", random.IntN(40))
			if random.IntN(5) == 0 {
				delete(m, reference)
				changes = append(changes, Remove(reference))
				continue
			}
			m[reference] = map[string]json.RawMessage{"DocumentType": []byte(pick(`"T"`, `"T"`, `"U"`))}
			for _, f := range fields(4, value) {
				m[reference][f.Name] = f.Value
			}
			changes = append(changes, Add(reference, s.encode(m[reference])))
		}
		Apply(s, s.sink, changes...)
		patches := make([]document.Patch, 1+random.IntN(20))
		for i := range patches {
			patches[i] = document.Patch{
				Match:   append(Fields("DocumentType", pick(`"T"`, `"U"`)), fields(1+random.IntN(2), scalar)...),
				Set:     append(fields(random.IntN(2), value), Fields(fmt.Sprint("by", i), scalar())...),
				Refresh: fields(random.IntN(2), value),
			}
			m.patch(patches[i])
		}
		s.patch(patches...)
		want := map[string]string{}
		for reference, fields := range m {
			want[reference] = s.encode(fields)
		}
		s.want(want)
	}
}
