// Package statement reads the user's SQL as text, without a database. It says
// what a query or a delete does, and derives the statements that guard the
// delete.
//
// It is no full parser: it finds clauses by nesting and keywords, and leaves
// most syntax errors to the server. Its answers decide which rows are deleted,
// so in any doubt it gives the cautious one. Derived text holds no comments
// except MySQL's optimizer hints, so it is safe to wrap and to append to.
package statement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

const (
	maxLength = 256 << 10 // bytes in a statement
	maxDepth  = 100       // parentheses, brackets and CASEs inside each other
)

type kind uint8

const (
	nothing kind = iota // beyond either end of a list
	word
	quotedName
	text
	number
	symbol
	variable // MySQL's @name
	marker   // @Clause
	parens
	brackets
	caseBlock
)

// A node is a token, or a group of them in parentheses, brackets or CASE … END.
// Whatever a list of nodes shows is therefore at its top level.
type node struct {
	kind kind
	gap  string // the white space before it
	text string // as written; for a group, its opening token
	key  string // a symbol, or in upper case a word that may be a keyword
	kids []node
	end  *node // a group's closing token
}

func (n *node) is(keys ...string) bool { return n.key != "" && slices.Contains(keys, n.key) }
func (n *node) isName() bool           { return n.kind == word || n.kind == quotedName }

// endsOperand reports whether an expression could end with n.
func (n *node) endsOperand() bool {
	return n.kind != nothing && n.kind != symbol && !operatorWords[n.key]
}

var absent node

// at returns nodes[i], or a node of the kind nothing.
func at(nodes []node, i int) *node {
	if i < 0 || i >= len(nodes) {
		return &absent
	}
	return &nodes[i]
}

// find returns the position of the first of these keys, or len(nodes).
func find(nodes []node, keys ...string) int {
	for i := range nodes {
		if nodes[i].is(keys...) {
			return i
		}
	}
	return len(nodes)
}

// skip drops these keys from the front.
func skip(nodes []node, keys ...string) []node {
	for at(nodes, 0).is(keys...) {
		nodes = nodes[1:]
	}
	return nodes
}

// split cuts nodes at each of these keys.
func split(nodes []node, keys ...string) (parts [][]node) {
	for {
		i := find(nodes, keys...)
		if parts = append(parts, nodes[:i]); i == len(nodes) {
			return parts
		}
		nodes = nodes[i+1:]
	}
}

// each visits every node, at any depth.
func each(nodes []node, visit func(*node)) {
	for i := range nodes {
		visit(&nodes[i])
		each(nodes[i].kids, visit)
	}
}

// parse returns the one statement in sql, without its closing semicolon.
func parse(d *database.Dialect, sql string) ([]node, error) {
	tokens, err := tokenize(d, sql)
	if err != nil {
		return nil, err
	}
	for at(tokens, len(tokens)-1).is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	if len(tokens) == 0 {
		return nil, errors.New("there is no statement; write one outside the comments")
	}
	if find(tokens, ";") < len(tokens) {
		return nil, errors.New("there are several statements; keep one, and remove the semicolon inside it")
	}
	return nest(tokens)
}

// nest gathers tokens into groups.
func nest(tokens []node) ([]node, error) {
	closers := map[kind]string{parens: ")", brackets: "]", caseBlock: "END"}
	openers := map[string]kind{"(": parens, "[": brackets, "CASE": caseBlock}
	open := []node{{}}
	for i := range tokens {
		n, top := tokens[i], &open[len(open)-1]
		if group, ok := openers[n.key]; ok {
			if len(open) > maxDepth {
				return nil, fmt.Errorf("the statement nests more than %d deep; move part of it into a view", maxDepth)
			}
			n.kind, n.key = group, ""
			open = append(open, n)
			continue
		}
		if n.is(closers[top.kind]) && (!n.is("END") || endsCase(top.kids)) {
			n = *top
			n.end = &tokens[i]
			open = open[:len(open)-1]
			top = &open[len(open)-1]
		} else if n.is(")", "]") {
			if len(open) > 1 {
				break
			}
			return nil, fmt.Errorf("a %s closes nothing; remove it, or add what opens it", n.text)
		}
		top.kids = append(top.kids, n)
	}
	if top := open[len(open)-1]; len(open) > 1 {
		return nil, fmt.Errorf("a %s is never closed; add its %s", top.text, closers[top.kind])
	}
	return open[0].kids, nil
}

// endsCase reports whether an END after these nodes closes their CASE, and is
// not a column of that name.
func endsCase(nodes []node) bool {
	last := at(nodes, len(nodes)-1)
	return last.kind != nothing && last.kind != symbol && !last.is("WHEN", "THEN", "ELSE", "AND", "OR", "NOT", "IS", "LIKE", "BETWEEN")
}

// edits gives the text that takes the place of some nodes; "" leaves one out.
type edits map[*node]string

func (e edits) replace(nodes []node, with string) {
	for i := range nodes {
		e[&nodes[i]], with = with, ""
	}
}

// render turns nodes back into SQL.
func render(nodes []node, e edits) string {
	var b strings.Builder
	write(&b, nodes, e)
	return b.String()
}

func write(b *strings.Builder, nodes []node, e edits) {
	for i := range nodes {
		n := &nodes[i]
		with, edited := e[n]
		if edited && with == "" {
			continue
		}
		if b.Len() > 0 {
			b.WriteString(n.gap)
			if edited && n.gap == "" && isNamePart(b.String()[b.Len()-1]) && isNamePart(with[0]) {
				b.WriteByte(' ')
			}
		}
		if edited {
			b.WriteString(with)
			continue
		}
		b.WriteString(n.text)
		if n.end != nil {
			write(b, n.kids, e)
			b.WriteString(n.end.gap + n.end.text)
		}
	}
}
