package sinktest

import (
	"encoding/json"
	"fmt"
	"strings"
)

// form returns fields in the form in which they are compared.
func (s *subject) form(fields string) string {
	if !s.Respells || fields == "" {
		return fields
	}
	decoder := json.NewDecoder(strings.NewReader(fields))
	decoder.UseNumber()
	var value any
	s.must(decoder.Decode(&value))
	text, err := json.Marshal(rounded(value))
	s.must(err)
	return string(text)
}

func (s *subject) forms(documents map[string]string) map[string]string {
	forms := make(map[string]string, len(documents))
	for reference, fields := range documents {
		forms[reference] = s.form(fields)
	}
	return forms
}

func rounded(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = rounded(member)
		}
	case []any:
		for i, element := range v {
			v[i] = rounded(element)
		}
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return json.Number(fmt.Sprintf("%.14g", f))
		}
	}
	return value
}
