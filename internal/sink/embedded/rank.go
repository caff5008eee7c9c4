package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
)

// bestFirst returns the ids of the best matches, in the order of FTS5's bm25() and then
// of id. A limit of 0 means all. It is exact, and quicker than bm25(), which spends most
// of its time in looking up the length of every match.
func bestFirst(ctx context.Context, conn *sql.Conn, query string, limit int) ([]scored, error) {
	r := ranking{limit: limit}
	err := visitMatches(ctx, conn, query, r.visit)
	r.trim()
	return r.best, err
}

type scored struct {
	id    int64
	score float64
}

// A ranking keeps the best of the matches that it is offered in order of id.
type ranking struct {
	limit int
	best  []scored
	floor float64 // a later match must score more than this

	averageLength float64
	terms         []term
}

// A term is one phrase of the query.
type term struct {
	weight float64
	count  float64 // in the current match
}

func (r *ranking) visit(c *cursor) (done bool) {
	if r.terms == nil {
		r.begin(c)
	}
	if len(r.terms) == 1 {
		// The matches of a lone phrase are those of the query, and FTS5 goes through them faster than SQL.
		c.each(0, func() { r.offer(c) })
		return true
	}
	r.offer(c)
	return false
}

// begin learns what does not depend on the match.
func (r *ranking) begin(c *cursor) {
	documents, words := c.totals()
	r.averageLength = words / documents
	r.terms = make([]term, c.phrases())
	if len(r.terms) == 1 {
		r.terms[0].weight = 1 // It changes no order, so the matches need not be counted.
		return
	}
	for i := range r.terms {
		var matches float64
		c.each(i, func() { matches++ })
		weight := math.Log((documents - matches + 0.5) / (matches + 0.5))
		if weight <= 0 {
			weight = 1e-6 // FTS5's value for a phrase that half of the documents hold
		}
		r.terms[i].weight = weight
	}
}

// offer passes over a match that would lose even if it ended at its last matching
// word, since any greater length only lowers a score.
func (r *ranking) offer(c *cursor) {
	least := 0
	for i := range r.terms {
		count, last := c.occurrences(i)
		r.terms[i].count, least = float64(count), max(least, last+1)
	}
	if r.score(least) <= r.floor {
		return
	}
	if score := r.score(c.length()); score > r.floor {
		r.best = append(r.best, scored{c.id(), score})
	}
	if r.limit > 0 && len(r.best)/2 >= r.limit {
		r.trim()
	}
}

// score is BM25, with the constants of FTS5.
func (r *ranking) score(length int) (sum float64) {
	const k1, b = 1.2, 0.75
	damping := k1 * (1 - b + b*float64(length)/r.averageLength)
	for _, t := range r.terms {
		sum += t.weight * (t.count * (k1 + 1) / (t.count + damping))
	}
	return sum
}

func (r *ranking) trim() {
	slices.SortFunc(r.best, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id)) })
	if 0 < r.limit && r.limit <= len(r.best) {
		r.best = r.best[:r.limit]
		r.floor = r.best[r.limit-1].score
	}
}
