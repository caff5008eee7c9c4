package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A key is SQL that makes the key of row n, and the way back from a reference to n.
type key struct {
	kind, columns, sql string // kind as job.Key has it
	rowOf              func(reference []byte) int
}

var (
	consecutive = key{"", "id", "n AS id", number}
	// After every 17 keys, 3 are missing.
	gapped = key{"", "id", "n + n / 17 * 3 AS id", ungap}
	// Rising, in uneven steps of about 1,000.
	scattered = key{"", "id", "n * 1000 + n * n % 997 AS id", func(r []byte) int { return number(r) / 1000 }}
	// Random but for the last digits.
	uuid = key{"uuid", "id", "(left(md5(n::text), 24) || lpad(to_hex(n), 8, '0'))::uuid AS id", func(r []byte) int {
		n, _ := strconv.ParseInt(string(r[min(28, len(r)):]), 16, 32)
		return int(n)
	}}
	composite = key{"composite", "region, id", "(ARRAY['apac', 'eu', 'latam', 'uk', 'us'])[1 + n * n % 997 % 5] AS region, " + gapped.sql, func(r []byte) int {
		_, id, _ := bytes.Cut(r, []byte("/"))
		return ungap(id)
	}}
)

func number(text []byte) int {
	n, _ := strconv.Atoi(string(text))
	return n
}

func ungap(reference []byte) int {
	id := number(reference)
	if id%20 >= 17 {
		return 0
	}
	return id - id/20*3
}

// A shape is a kind of event table. All but the plain one need PostgreSQL.
type shape struct {
	key     key
	more    []string                  // further columns, as "SQL AS name", made from n and the article a
	changes int                       // unless 0, each document has so many events, at random places in the table
	large   bool                      // its texts are essays
	expect  func(article) expectation // nil for the article itself
}

// wideColumns makes 50 with the usual five. One value in seven is NULL.
func wideColumns() (columns []string) {
	kinds := []string{"(n * %d %% 100003)::int", "substr(a.content, %d, 14)", "(a.price * %d / 8)::float8", "n %% %d > 2", "a.updated + interval '%d hours'"}
	for i := 6; i <= 50; i++ {
		columns = append(columns, fmt.Sprintf("CASE WHEN (n + %d) %% 7 > 0 THEN %s END AS c%[1]d", i, fmt.Sprintf(kinds[i%len(kinds)], i)))
	}
	return columns
}

// job tells a contender about the table.
func (s shape) job() job {
	j := job{Key: s.key.kind}
	if s.key.kind == composite.kind {
		j.More = ", region"
	}
	if s.changes > 0 {
		j.More, j.References = ", document", "document"
	}
	for _, column := range s.more {
		j.More += "," + column[strings.LastIndex(column, " "):]
	}
	return j
}

func (s shape) texts(t *table) []article {
	if s.large {
		return essays(t.articles)
	}
	return t.articles
}

func (s shape) documents(rows int) int { return rows / max(s.changes, 1) }

// fill makes event_adds in this shape.
func (s shape) fill(ctx context.Context, t *table, rows int) error {
	t.key = strings.ReplaceAll(s.key.columns, ",", " DESC,") + " DESC"
	if s.key.sql == consecutive.sql {
		return t.fill(ctx, rows)
	}
	source, texts := "articles", s.texts(t)
	if s.large {
		source = "essays"
		if err := t.store(ctx, source, texts); err != nil {
			return err
		}
	}
	columns := slices.Concat([]string{s.key.sql, payload}, s.more)
	document := "n" // the number of the document that row n is about
	if s.changes > 0 {
		document = fmt.Sprintf("1 + row_number() OVER (ORDER BY hashint8(n), n) %% %d", s.documents(rows))
		columns = append(columns, "d + d / 17 * 3 AS document")
	}
	return t.exec(ctx, "DROP TABLE IF EXISTS event_adds", fmt.Sprintf(`CREATE TABLE event_adds AS SELECT %s
		FROM (SELECT n, %s AS d FROM generate_series(1, %d::bigint) n ORDER BY n) numbers,
		LATERAL (SELECT * FROM %s WHERE id = 1 + (d - 1) %% %d OFFSET 0) a`, strings.Join(columns, ", "), document, rows, source, len(texts)),
		"ALTER TABLE event_adds ADD PRIMARY KEY ("+s.key.columns+")", "VACUUM ANALYZE event_adds", "CHECKPOINT")
}

// tally awaits the documents of such a table. It reads as many in full for every contender.
func (s shape) tally(t *table, rows int) *standIn {
	var expected []expectation
	for _, a := range s.texts(t) {
		if s.expect == nil {
			expected = append(expected, a)
		} else {
			expected = append(expected, s.expect(a))
		}
	}
	tally := newStandIn(s.documents(rows), expected)
	tally.rowOf, tally.every = s.key.rowOf, 499
	return tally
}
