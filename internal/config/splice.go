package config

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var (
	lineEnd    = regexp.MustCompile(`\r\n|\r|\n`)
	assignment = regexp.MustCompile(`^([ \t]*)[^=]*?([ \t]*=[ \t]*)`)
	separator  = regexp.MustCompile(`[ \t]*[,\r\n]\s*`)
)

// A page is a file that is being edited. Every byte outside its splices stays as it
// is. Lines have the numbers that they had when the file was loaded.
type page struct {
	encoding encoding.Encoding
	text     string  // with its byte order mark and its own line ends
	breaks   [][]int // where each line end is
	eol      string  // for new lines
	splices  []splice
	sections string // to append
}

type splice struct {
	start, end int
	text       string
}

// newPage takes bytes that decodeText has accepted, so converting them loses nothing.
func newPage(raw []byte) *page {
	p := &page{encoding: encoding.Nop}
	if bytes.HasPrefix(raw, []byte{0xff, 0xfe}) {
		p.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	} else if bytes.HasPrefix(raw, []byte{0xfe, 0xff}) {
		p.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	p.text, _ = p.encoding.NewDecoder().String(string(raw))
	p.breaks = lineEnd.FindAllStringIndex(p.text, -1)
	p.eol = cmp.Or(lineEnd.FindString(p.text), "\n")
	return p
}

// span returns where some lines are, without the last one's end.
func (p *page) span(first, last int) (start, end int) {
	if end = len(p.text); last <= len(p.breaks) {
		end = p.breaks[last-1][0]
	}
	if first > 1 {
		start = p.breaks[first-2][1]
	}
	return start, end
}

// replace gives the setting on these lines a new value, laid out like the old one.
func (p *page) replace(first, last int, items []string) {
	start, end := p.span(first, last)
	old := p.text[start:end]
	from, to := len(assignment.FindString(old)), len(old)
	if strings.HasPrefix(trim(old[from:]), tripleQuote) {
		from, to = strings.Index(old, tripleQuote)+len(tripleQuote), strings.LastIndex(old, tripleQuote)
	}
	value := trim(old[from:to])
	// In triple quotes, blanks on one line are part of the value.
	if first < last || to == len(old) {
		from += strings.Index(old[from:], value)
		to = from + len(value)
	}
	value = strings.Join(items, cmp.Or(separator.FindString(value), ","))
	p.splices = append(p.splices, splice{start, end, old[:from] + value + old[to:]})
}

// insert adds a setting after the header or the setting on these lines, laid out like that.
func (p *page) insert(first, last int, key, value string) {
	start, end := p.span(first, last)
	indent, equals := "", "="
	if above := p.text[start:end]; !strings.HasPrefix(trim(above), "[") {
		m := assignment.FindStringSubmatch(above)
		indent, equals = m[1], m[2]
	}
	p.splices = append(p.splices, splice{end, end, p.eol + indent + key + equals + value})
}

func (p *page) addSection(name string, lines []string) {
	p.sections += p.eol + "[" + name + "]" + p.eol + strings.Join(lines, p.eol) + p.eol
}

// bytes returns the edited file, or false if splices contradict each other.
func (p *page) bytes() ([]byte, bool) {
	slices.SortStableFunc(p.splices, func(a, b splice) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, s := range slices.Compact(p.splices) {
		if s.start < done {
			return nil, false
		}
		out.WriteString(p.text[done:s.start] + s.text)
		done = s.end
	}
	text := out.String() + p.text[done:]
	if p.sections != "" && text == strings.TrimRight(text, "\r\n") {
		text += p.eol
	}
	raw, err := p.encoding.NewEncoder().Bytes([]byte(text + p.sections))
	return raw, err == nil
}
