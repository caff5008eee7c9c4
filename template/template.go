// Package template turns rows into documents.
//
// A template never produces text that is parsed afterwards. Running it gives a
// skeleton, made of the template's own literal pieces with a slot wherever an
// action printed, and the values for those slots. Only the skeleton is parsed, as
// IDX, JSON or XML, into a layout that writes the values with the right escaping.
// So no value can change a document's structure.
//
// A sub-table fills one slot, a hole. Its fragment is compiled in the same way,
// for the place where the hole stands, and run once for each child row.
package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

// A Template is a parsed template. It is safe for concurrent use.
type Template struct {
	name   string
	source string
	role   role
	format document.Format
	tree   *parse.Tree // lends its source to text/template's error messages
	body   []*node
	// reference is body without all that the reference does not depend on, or nil
	// if the template gives no reference.
	reference []*node
	shape     string
	fields    []string // the top-level fields of every branch
	outlook   outlook
	roots     []string // the names of an XML root element
	mutates   bool     // it may change the row, so a column need not be what was read

	// Until New has bound it to its sub-tables, any column may turn out to be one.
	bound   bool
	guessed bool // it is well formed only if some are
	tables  []*table
}

// Parse reads a template, and refuses one that is malformed whatever the row.
// Errors begin with name and, where there is one, the line.
func Parse(name, source string) (*Template, error) {
	if err := checkSource(name, source); err != nil {
		return nil, err
	}
	t := &Template{name: name, source: clean(source)}
	if err := t.outline(); err != nil {
		return nil, err
	}
	if err := t.survey(); err != nil {
		return nil, err
	}
	if t.HasReference() {
		t.reference = prune(t.body)
	}
	return t, nil
}

func checkSource(name, source string) error {
	if len(source) > MaxSize {
		return fmt.Errorf("%s: the template has %d bytes, and the limit is %d MiB; move fixed text into a table that the query joins", name, len(source), MaxSize>>20)
	}
	if !utf8.ValidString(source) || strings.Contains(source, "\x00") {
		return fmt.Errorf("%s: the template is not UTF-8 text; save it as UTF-8", name)
	}
	return nil
}

func (t *Template) parse() (*template.Template, error) {
	parsed, err := template.New(t.name).Funcs(helpers()).Parse(t.source)
	if err != nil && strings.HasSuffix(err.Error(), `unexpected "{" in command`) {
		return nil, fmt.Errorf("%w; put a space between { and {{", trimmed{err})
	} else if err != nil {
		return nil, fmt.Errorf("%w; close each {{ with }} and each if, range and with by {{end}}, and use only the helpers of docs/templates.md", trimmed{err})
	}
	return parsed, nil
}

// Format returns the syntax in which the template is written.
func (t *Template) Format() document.Format { return t.format }

// HasReference reports whether the template names its documents.
func (t *Template) HasReference() bool { return t.shape != "" }

// ReferenceShape returns the reference's literal text with "{}" for each action,
// or "" if there is no reference. Of several branches it shows the first.
func (t *Template) ReferenceShape() string { return t.shape }

// ReferenceColumns returns the columns that the template's reference names, each once.
func (t *Template) ReferenceColumns() (columns []string) {
	for n := range all(t.reference) {
		for _, name := range n.columns {
			if !slices.Contains(columns, name) {
				columns = append(columns, name)
			}
		}
	}
	return columns
}

func (t *Template) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", t.name, line, fmt.Errorf(format, args...))
}

// trimmed makes an error of text/template begin with the file's name, as ours do,
// and takes out the traces of rewriting.
type trimmed struct{ error }

var noise = regexp.MustCompile(`^template: |executing "[^"]*" |\(\.\)`)

func (e trimmed) Error() string { return noise.ReplaceAllString(e.error.Error(), "") }
func (e trimmed) Unwrap() error { return e.error }

// clean undoes what editors and pasting do to a file. Lines keep their numbers.
func clean(source string) string {
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\ufeff"))
	lines := strings.Split(source, "\n")
	indent, found := "", false
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
		switch {
		case lines[i] == "":
		case found:
			indent = commonPrefix(indent, line)
		default:
			indent, found = line[:len(line)-len(strings.TrimLeft(line, " \t"))], true
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, indent)
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}

func commonPrefix(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
