package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrChanged refuses an edit that would overwrite somebody else's.
var ErrChanged = errors.New("the configuration has changed since it was read; read it again, and repeat the edit")

var (
	reservedName = anyOf(strings.Join([]string{connector, fetchTasks, eventHub, services, users, "Default", "Ingestion", "Indexing"}, "|"))
	newName      = regexp.MustCompile(`^[\pL\pN_]([\pL\pM\pN_. -]*[\pL\pM\pN_])?$`)
)

// EditDocuments drafts the files in which a broker has the given documents. It writes nothing.
func EditDocuments(path string, sinkTypes map[string]func() any, want BrokerDocuments) (*Draft, error) {
	old, err := newSnapshot(path, sinkTypes, contents{})
	if err != nil {
		return nil, err
	}
	broker := old.section(want.Broker)
	switch {
	case want.Revision != old.contents.revision():
		return nil, ErrChanged
	case !slices.Contains(old.brokers, broker):
		return nil, fmt.Errorf("there is no broker %q; name a section with a broker's Type", want.Broker)
	case len(want.Documents) > maxListed:
		return nil, fmt.Errorf("there are more than %d documents; remove some", maxListed)
	}

	ed := &editor{snapshot: old, pages: map[string]*page{}, touched: map[address]bool{}}
	have := old.describe(broker)
	routes := slices.Clone(want.Documents)
	for i, r := range routes {
		if slices.ContainsFunc(routes[:i], func(other Route) bool { return fold(other.Name) == fold(r.Name) }) {
			return nil, fmt.Errorf("%q is listed twice; list each document once", r.Name)
		}
		if routes[i], err = ed.route(r); err != nil {
			return nil, err
		}
	}
	if want.UseDefaultQueue != have.UseDefaultQueue {
		ed.set(broker, "UseDefaultQueue", strconv.FormatBool(want.UseDefaultQueue))
	}
	if !slices.EqualFunc(routes, have.Documents, func(a, b Route) bool { return a.Name == b.Name }) {
		ed.set(broker, documentsKey, ed.list(broker, routes)...)
	}

	next, err := ed.result()
	if err != nil {
		return nil, err
	}
	if got := next.describe(next.section(broker.name)); got.UseDefaultQueue != want.UseDefaultQueue || !slices.Equal(got.Documents, routes) {
		return nil, Problem{broker.name, documentsKey, "would not read back as it was given; edit the file by hand"}
	}
	return &Draft{Config: next.config, path: old.path, before: old.contents, after: next.contents}, nil
}

// An editor gathers changes to the lines of a snapshot.
type editor struct {
	*snapshot
	pages   map[string]*page // by file name
	touched map[address]bool
}

func (ed *editor) page(at place) *page {
	name := cmp.Or(at.file, ed.path)
	if ed.pages[name] == nil {
		ed.pages[name] = newPage(ed.contents[name])
	}
	return ed.pages[name]
}

// route changes or adds a document's section, and returns r as it will be read.
func (ed *editor) route(r Route) (Route, error) {
	s := ed.section(r.Name)
	was := Document{Name: r.Name}
	switch {
	case slices.Contains(ed.candidates, s):
		was = ed.document(s).Document
	case s != nil || reservedName.MatchString(r.Name):
		return r, fmt.Errorf("[%s] is not a document's section; choose another name", r.Name)
	case !newName.MatchString(r.Name) || len(r.Name) > 200:
		return r, fmt.Errorf("%.200q cannot name a document; use up to 200 letters, digits and _, with dots, hyphens or spaces between them", r.Name)
	default:
		ed.setDefaults(r.Name, &was)
		if r.Format == "" && was.IsBOD() {
			r.Format = FormatBOD
		}
	}
	r.Name, r.Format = was.Name, cmp.Or(fold(r.Format), was.Format, FormatJSON)

	var lines []string
	for _, change := range [][3]string{
		{formatKey, was.Format, r.Format},
		{"Write", strconv.FormatBool(was.Write), strconv.FormatBool(r.Write)},
		{"Read", strconv.FormatBool(was.Read), strconv.FormatBool(r.Read)},
		{"Priority", strconv.Itoa(was.Priority), strconv.Itoa(r.Priority)},
		{"WriteQueue", was.WriteQueue, r.WriteQueue},
		{"ReadQueue", was.ReadQueue, r.ReadQueue},
	} {
		switch key, old, value := change[0], change[1], change[2]; {
		case value == old:
		case !isPlain(value):
			return r, Problem{r.Name, key, "cannot be saved; use up to 255 bytes, without line breaks, double quotes, ${ or blanks at the ends"}
		case s != nil:
			ed.set(s, key, value)
		default:
			lines = append(lines, key+"="+value)
			ed.touched[address{fold(r.Name), fold(key)}] = true
		}
	}
	if s == nil {
		// Only the main file is sure to be read whole.
		ed.page(place{}).addSection(r.Name, lines)
	}
	return r, nil
}

// isPlain reports whether a value means only itself when it follows an equals sign.
func isPlain(value string) bool {
	return len(value) <= maxQueueName && utf8.ValidString(value) && value == trim(value) && !strings.Contains(value, "${") &&
		!strings.ContainsFunc(value, func(r rune) bool { return r == '"' || !unicode.IsGraphic(r) })
}

// list returns the items for a broker's Documents. Those that stay are as they were written.
func (ed *editor) list(broker *section, routes []Route) (items []string) {
	e, _ := broker.find(documentsKey)
	spelling := map[string]string{}
	var empty []string // variables that name no document here, but may elsewhere
	for _, item := range splitList(e.value) {
		if name, _ := Expand(item, ed.dir); name == "" {
			empty = append(empty, item)
		} else {
			spelling[fold(name)] = item
		}
	}
	for _, r := range routes {
		items = append(items, cmp.Or(spelling[fold(r.Name)], strings.ReplaceAll(r.Name, "${", "$${")))
	}
	items = append(items, empty...)
	for i, item := range items {
		items[i] = strings.ReplaceAll(item, ",", `\,`)
	}
	return items
}

// set changes the line that gives a section its key, or adds one after the section's last.
func (ed *editor) set(s *section, key string, items ...string) {
	ed.touched[address{fold(s.name), fold(key)}] = true
	if e, found := s.find(key); found && !e.borrowed {
		ed.page(e.place).replace(e.place.line, e.last, items)
		return
	}
	first, last := s.place.line, s.place.line
	for _, e := range s.entries {
		if !e.borrowed && e.place.file == s.place.file && e.last > last {
			first, last = e.place.line, e.last
		}
	}
	ed.page(s.place).insert(first, last, key, strings.Join(items, ","))
}

// result loads the edited files, and makes sure that no other setting has changed.
func (ed *editor) result() (*snapshot, error) {
	edited := maps.Clone(ed.contents)
	for name, p := range ed.pages {
		var ok bool
		if edited[name], ok = p.bytes(); !ok {
			return nil, fmt.Errorf("includes give one line of %s to several documents; edit the file by hand", name)
		}
	}
	next, err := newSnapshot(ed.path, ed.sinkTypes, edited)
	if err != nil {
		return nil, err
	}
	for at, value := range next.written {
		if old, existed := ed.written[at]; (!existed || value != old) && !ed.touched[at] {
			s := next.section(at.section)
			e, _ := s.find(at.key)
			return nil, Problem{s.name, cmp.Or(e.key, at.key), "would change too, since an include shares the line; edit the file by hand"}
		}
	}
	return next, nil
}
