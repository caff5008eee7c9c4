package main

import (
	"encoding/json"
	"slices"
	"strings"
)

// essays joins articles into texts of 100 KB.
func essays(articles []article) (all []article) {
	var text strings.Builder
	for _, a := range articles {
		if text.WriteString(a.content + "\n"); text.Len() >= 100_000 {
			all = append(all, article{a.title, text.String()})
			text.Reset()
		}
	}
	return all
}

// A wide document has 50 fields.
type wide struct{ article }

func (w wide) heldBy(id int, document []byte) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(document, &fields) == nil && len(fields) == 50 && w.article.heldBy(id, document)
}

// A derived document is what logic.tmpl makes, and Bento's mapping must make too.
type derived struct{ article }

func (d derived) heldBy(id int, document []byte) bool {
	var got struct {
		Heading, Band, Day string
		Words              []string
		Price              float64
	}
	n := 1 + (id-1)%storedArticles
	price, band := wholePrice(n), "high"
	switch {
	case n%noPrice == 0:
		price, band = 0, ""
	case price < 100:
		band = "low"
	}
	return json.Unmarshal(document, &got) == nil && d.article.heldBy(id, document) &&
		got.Heading == strings.ToUpper(d.title) && slices.Equal(got.Words, strings.Split(strings.ToLower(d.title), " ")) &&
		int(got.Price) == price && got.Band == band && (got.Day == "") == (n%noTime == 0)
}
