package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A product is the part of a document that the stand-in checks. Child rows are in
// the order of their queries.
type product struct {
	ID                int
	Name, Description string
	Tags              []tag
	Variants          []variant
}

type tag struct{ Tag string }

type variant struct {
	SKU   string
	Stock int
}

// descriptionBytes brings a product's document to the size of an article's.
const descriptionBytes = 300

var tagNames = strings.Fields(`bathroom classic compact cotton garden gift glass kitchen
	leather modern office outdoor recycled sale steel travel wireless wooden`)

// products gives the same on every run: 0 to 6 tags and 1 to 3 variants each.
func products(articles []article) []product {
	random := rand.New(rand.NewPCG(3, 4))
	all := make([]product, len(articles))
	for i, a := range articles {
		p := product{ID: i + 1, Name: a.title, Description: a.content[:strings.LastIndexByte(a.content[:descriptionBytes], ' ')]}
		for _, n := range slices.Sorted(slices.Values(random.Perm(len(tagNames))[:random.IntN(7)])) {
			p.Tags = append(p.Tags, tag{tagNames[n]})
		}
		for n := range 1 + random.IntN(3) {
			p.Variants = append(p.Variants, variant{fmt.Sprintf("SKU-%05d-%d", p.ID, n), random.IntN(500)})
		}
		all[i] = p
	}
	return all
}

func (p product) leastBytes() int {
	return len(p.Name) + len(p.Description) + len(p.Tags)*len(`{"tag":"gift"}`) + len(p.Variants)*len(`{"sku":"SKU-00001-0","stock":0}`)
}

func (p product) heldBy(id int, document []byte) bool {
	var got product
	return json.Unmarshal(document, &got) == nil && got.ID == id && got.Name == p.Name && got.Description == p.Description &&
		slices.Equal(got.Tags, p.Tags) && slices.Equal(got.Variants, p.Variants)
}
