package idoltest

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Document is what DREADDDATA brought.
type Document struct {
	Reference string
	Fields    []Field
}

// A Field is one value. The name of a nested one is its path below DOCUMENT, such
// as maker/name or price/@currency.
type Field struct{ Name, Value string }

type database map[string][]Field

var actions = map[string]struct {
	method     string
	parameters []string // in lower case
}{
	"DREADDDATA":   {http.MethodPost, []string{"dredbname", "killduplicates", "keepexisting"}},
	"DREREPLACE":   {http.MethodPost, []string{"databasematch", "insertvalue", "replaceallrefs"}},
	"DREDELETEREF": {http.MethodGet, []string{"dredbname", "docs"}},
	"DRESYNC":      {http.MethodGet, nil},
}

// parse makes a job of a request to the index port.
func (s *Server) parse(r *http.Request, body string) (j *Job, err error) {
	j = &Job{Action: strings.TrimPrefix(r.URL.Path, "/")}
	action, known := actions[j.Action]
	switch {
	case !known || r.Method != action.method:
		return nil, errors.New("unknown index action")
	case len(r.RequestURI) > 8000:
		return nil, errors.New("the address is too long")
	case r.ContentLength < 0 || !utf8.ValidString(body):
		return nil, errors.New("the data needs a Content-Length and UTF-8")
	}
	query := map[string]string{} // still encoded
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if name = strings.ToLower(name); !slices.Contains(action.parameters, name) || query[name] != "" {
			return nil, fmt.Errorf("the parameter %q is unknown or repeated", name)
		}
		query[name] = value
	}
	if j.Action == "DRESYNC" {
		return j, nil
	}
	if j.database, err = unescape(query["dredbname"] + query["databasematch"]); err != nil {
		return nil, fmt.Errorf("database: %w", err)
	}
	if j.Action == "DREDELETEREF" {
		return j, parseDelete(j, query["docs"])
	}
	data, ended := strings.CutSuffix(body, "\n#DREENDDATANOOP\n\n")
	if !ended || slices.ContainsFunc(strings.Split(data, "#")[1:], func(s string) bool { return hasPrefixFold(s, "DREENDDATA") }) {
		return nil, errors.New("#DREENDDATANOOP must end the data, and stand nowhere else")
	}
	if j.Action == "DREREPLACE" {
		return j, parseReplace(j, data, strings.EqualFold(query["insertvalue"], "true"))
	}
	if query["killduplicates"] != "REFERENCE" {
		return nil, errors.New("without KillDuplicates=REFERENCE documents would pile up")
	}
	return j, s.parseAdd(j, data, strings.EqualFold(query["keepexisting"], "true"))
}

func hasPrefixFold(s, prefix string) bool {
	return strings.EqualFold(s[:min(len(s), len(prefix))], prefix)
}

var encoded = regexp.MustCompile(`^([\w.~-]|%[0-9A-Fa-f]{2})+$`)

func unescape(text string) (string, error) {
	if !encoded.MatchString(text) {
		return "", fmt.Errorf("%.100q is empty or not percent-encoded", text)
	}
	return url.PathUnescape(text)
}

func parseDelete(j *Job, list string) (err error) {
	references := strings.Split(list, "+")
	for i := range references {
		if references[i], err = unescape(references[i]); err != nil {
			return err
		}
	}
	j.run = func(db database) {
		for _, reference := range references {
			delete(db, reference)
		}
	}
	return nil
}

func (s *Server) parseAdd(j *Job, data string, keep bool) error {
	parse := parseIDX
	if j.XML = strings.HasPrefix(data, "<"); j.XML {
		parse = parseXML
	}
	documents, err := parse(data)
	if err != nil {
		return err
	}
	for i, d := range documents {
		if d.Reference == "" {
			return errors.New("a document has no reference")
		}
		documents[i].Fields = slices.DeleteFunc(d.Fields, func(f Field) bool {
			return strings.EqualFold(f.Name, "DREDBNAME") && strings.EqualFold(f.Value, j.database)
		})
		for _, f := range documents[i].Fields {
			for _, reserved := range [...]string{"DREDBNAME", "DREREFERENCE", "DOCUMENT"} {
				if strings.EqualFold(f.Name[strings.LastIndexByte(f.Name, '/')+1:], reserved) {
					return fmt.Errorf("the document %q has a stray %s", d.Reference, f.Name)
				}
			}
		}
	}
	j.run = func(db database) {
		for _, d := range documents {
			if _, exists := db[d.Reference]; exists && keep {
				continue
			}
			if j.processed++; s.options.Receive != nil {
				s.options.Receive(d)
			} else {
				db[d.Reference] = d.Fields
			}
		}
	}
	return nil
}

// parseReplace takes one directive on each line. A missing document is passed over.
func parseReplace(j *Job, data string, insert bool) (err error) {
	type edit struct {
		reference  string
		field      Field
		erase, set bool
	}
	var edits []edit
	var reference, name string
	for line := range strings.Lines(data) {
		directive, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		field := strings.TrimPrefix(value, "DOCUMENT/")
		switch {
		case strings.ContainsAny(value, "\r\x00"), hasMark(value):
			err = fmt.Errorf("%.100q could be read as two directives", line)
		case directive == "#DREFIELDVALUE" && name != "":
			edits, name = append(edits, edit{reference, Field{name, value}, !insert, true}), ""
		case name != "":
			err = fmt.Errorf("%s has no value", name)
		case directive == "#DREDOCREF":
			reference, err = unescape(value)
		case directive == "#DREFIELDNAME" && reference != "" && validName(field):
			name = field
		case directive == "#DREDELETEFIELD" && reference != "" && validName(field):
			edits = append(edits, edit{reference, Field{Name: field}, true, false})
		default:
			err = fmt.Errorf("%.100q is out of place", line)
		}
		if err != nil {
			return err
		}
	}
	if name != "" || len(edits) == 0 {
		return errors.New("the data ends early")
	}
	j.run = func(db database) {
		for _, e := range edits {
			if fields, exists := db[e.reference]; exists {
				fields = slices.DeleteFunc(fields, func(f Field) bool { return e.erase && strings.EqualFold(f.Name, e.field.Name) })
				if e.set {
					fields = append(fields, e.field)
				}
				db[e.reference] = fields
			}
		}
	}
	return nil
}
