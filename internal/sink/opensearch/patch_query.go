package opensearch

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

const matchAll, matchNone = `{"match_all":{}}`, `{"match_none":{}}`

func quote(text string) string { return string(document.AppendQuoted(nil, text)) }

func anyOf(queries []string) string {
	if len(queries) == 0 {
		return matchNone
	}
	return `{"bool":{"should":[` + strings.Join(queries, ",") + `]}}`
}

// candidates returns a query that misses no document of the searches, given the reply
// to _mapping. Without byWords, a value that only its words could find narrows nothing.
func candidates(indexes gjson.Result, searches []sink.Search, byWords bool) (string, error) {
	var queries []string
	for _, index := range indexes.Map() {
		for _, search := range searches {
			filters := make([]string, len(search.Shape))
			for i, name := range search.Shape {
				f, ok := lookUp(index.Get("mappings"), name)
				if !ok {
					return "", fmt.Errorf("documents cannot be found by the field %q, which the mapping does not index as a keyword, text, number, boolean or date; map it as a keyword, and reindex", name)
				}
				filters[i] = f.query(search.Texts[i], byWords)
			}
			queries = append(queries, `{"bool":{"filter":[`+strings.Join(filters, ",")+`]}}`)
		}
	}
	return `{"constant_score":{"filter":` + anyOf(queries) + `}}`, nil
}

// A field is the ways in which one is indexed: itself, and its multi-fields. It has
// none if no document holds it.
type field struct {
	exact, words form
}

type form struct {
	path, kind string // empty for none
	mapping    gjson.Result
}

// lookUp reports false if a document could hold the field and not be found by it.
func lookUp(object gjson.Result, name string) (f field, ok bool) {
	dynamic := "true"
	for part := range strings.SplitSeq(name, ".") {
		if kind := object.Get("type").Str; part == "" || kind != "" && kind != "object" || object.Get("enabled").String() == "false" {
			return f, false
		}
		dynamic = cmp.Or(object.Get("dynamic").String(), dynamic)
		if object = object.Get("properties").Map()[part]; !object.Exists() {
			return f, dynamic == "true" || strings.HasPrefix(dynamic, "strict")
		}
	}
	f.consider(name, object)
	object.Get("fields").ForEach(func(key, mapping gjson.Result) bool {
		if mapping.Get("type").Str == "keyword" {
			f.consider(name+"."+key.Str, mapping)
		}
		return true
	})
	return f, f.exact.path != "" || f.words.path != ""
}

func (f *field) consider(path string, mapping gjson.Result) {
	if mapping.Get("index").String() == "false" {
		return
	}
	switch kind := mapping.Get("type").Str; kind {
	case "text", "match_only_text":
		f.words = form{path, kind, mapping}
	case "keyword", "constant_keyword", "boolean", "date", "date_nanos", "ip",
		"long", "integer", "short", "byte", "unsigned_long", "double", "float", "half_float", "scaled_float":
		if f.exact.path == "" {
			f.exact = form{path, kind, mapping}
		}
	}
}

// query finds the documents in which the field has one of the texts.
func (f field) query(texts []string, byWords bool) string {
	if f.exact.path == "" && f.words.path == "" {
		return matchNone
	}
	var terms, queries []string
	malformed := false
	for _, text := range texts {
		switch term, fit := f.exact.term(text); {
		case fit == asTerm:
			terms = append(terms, quote(term))
		case fit == asMalformed:
			malformed = true
		case fit == ifParsed:
			malformed = true
			queries = append(queries, fmt.Sprintf(`{"match":{%s:{"query":%s,"lenient":true}}}`, quote(f.exact.path), quote(text)))
		case f.words.path != "" && byWords:
			// The analyzer for searches might make words that the document lacks.
			analyzer := cmp.Or(f.words.mapping.Get("analyzer").Str, "default")
			queries = append(queries, fmt.Sprintf(`{"match":{%s:{"query":%s,"analyzer":%s,"operator":"and","zero_terms_query":"all","auto_generate_synonyms_phrase_query":false}}}`,
				quote(f.words.path), quote(text), quote(analyzer)))
		default:
			return matchAll
		}
	}
	if len(terms) > 0 {
		queries = append(queries, `{"terms":{`+quote(f.exact.path)+`:[`+strings.Join(terms, ",")+`]}}`)
	}
	if malformed {
		queries = append(queries, `{"term":{"_ignored":`+quote(f.exact.path)+`}}`)
	}
	return anyOf(queries)
}

// A fit is how a document that holds some text is indexed.
type fit uint8

const (
	unknown     fit = iota
	asTerm          // under the term
	asMalformed     // not at all, or under _ignored with ignore_malformed
	ifParsed        // one of those two, and only the server can tell which
)

var (
	// Every number type reads these as we do.
	plainNumber = regexp.MustCompile(`^(-?\d+|-?\d{1,9}\.\d{1,6})$`)
	// Java reads much else as a number, such as " 1e3d", and takes "" for null.
	oddNumber   = regexp.MustCompile(`^[\x00- ]*([-+.\p{Nd}][-+.\p{Nd}a-fA-FpPxX]*)?[\x00- ]*$`)
	integerBits = map[string]int{"long": 64, "integer": 32, "short": 16, "byte": 8}
)

// term never returns one that would make the search fail.
func (f form) term(text string) (string, fit) {
	switch f.kind {
	case "":
		return "", unknown
	case "keyword", "constant_keyword":
		// The limit counts characters, of which there are no more than bytes.
		const longestTerm = 32766
		if limit := f.mapping.Get("ignore_above"); len(text) > longestTerm || limit.Exists() && int64(len(text)) > limit.Int() {
			return "", unknown
		}
		return text, asTerm
	case "date", "date_nanos", "ip":
		return "", ifParsed
	case "boolean":
		if text == "true" || text == "false" {
			return text, asTerm
		}
	}
	switch bits := integerBits[f.kind]; {
	case !oddNumber.MatchString(text):
		return "", asMalformed
	case !plainNumber.MatchString(text), f.kind == "boolean":
		return "", unknown
	case bits > 0:
		// The server cuts off a fraction.
		whole, _, _ := strings.Cut(text, ".")
		if _, err := strconv.ParseInt(whole, 10, bits); err != nil {
			return "", asMalformed
		}
		return whole, asTerm
	case strings.HasPrefix(text, "-0"), len(text) > 20, f.kind == "unsigned_long" && strings.Contains(text, "."):
		return "", unknown
	case f.kind == "double", f.kind == "float":
		return text, asTerm
	}
	return "", ifParsed
}
