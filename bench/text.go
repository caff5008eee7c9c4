package main

import (
	"math/rand/v2"
	"strings"
)

// An article is the text of one row. With the other columns it takes about 600 bytes.
type article struct{ title, content string }

// contentBytes is the least size of an article's content.
const contentBytes = 520

// The most frequent come first. A few need escaping or are not ASCII, as in real text.
var vocabulary = strings.Fields(`the and with for of a in to is from this your its are made
	each fits steel cotton kitchen garden light water handle cover design quality easy clean
	durable compact outdoor wooden leather glass storage battery cable travel finish frame
	comfortable adjustable stainless waterproof lightweight warranty delivery replacement
	everyday surface soft strong classic modern natural recycled folding portable wireless
	shelf lamp kettle blanket jacket bottle basket speaker charger notebook cushion drawer
	includes keeps holds protects measures weighs stays offers supports prevents arrives
	customers years minutes colours sizes pockets edges layers settings instructions
	it's 12" café 25°C 3.5kg 100% non-stick R&D "premium" größe (optional) indoor/outdoor`)

// articles gives the same text on every run.
func articles(n int) []article {
	random := rand.New(rand.NewPCG(1, 2))
	sentence := func(words int) string {
		s := make([]string, words)
		for i := range s {
			s[i] = vocabulary[random.IntN(1+random.IntN(len(vocabulary)))]
		}
		text := strings.Join(s, " ")
		return strings.ToUpper(text[:1]) + text[1:]
	}
	all := make([]article, n)
	for i := range all {
		content := sentence(8) + ".\n"
		for len(content) <= contentBytes {
			content += sentence(3+random.IntN(8)) + ". "
		}
		all[i] = article{title: sentence(5), content: strings.TrimSpace(content)}
	}
	return all
}
