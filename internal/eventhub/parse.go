package eventhub

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxEntries    = 10_000
	maxSearchMaps = 100
	maxUpdateMaps = 1000
	maxACLParts   = 100
	maxMistakes   = 20
)

var (
	letters = regexp.MustCompile(`^[A-Za-z]+$`)
	// Read as a set, UPDATE would subscribe to deletes too.
	spelledOut = regexp.MustCompile(`^(?i:create|retrieve|update|delete|insert)$`)
	// nextEntry is where reading goes on after a mistake.
	nextEntry = regexp.MustCompile(`;|\n[^:,;=\n]+:[^:,;=\n]+:[^:,;=\n]+,`)
	// A line that starts with a semicolon is a comment elsewhere in the file.
	afterSemicolon = regexp.MustCompile(`^;` + blank + `*` + nameRune)

	// The attributes that no map may name, with the reason.
	notForSearch = map[string]string{
		typeField: "the entry's document type is searched for already",
		idField:   "the reference is not an attribute; put the key in a field of the document",
	}
	notForUpdate = map[string]string{
		typeField:     "an event cannot change a document's type",
		idField:       "an event cannot change a document's reference",
		modifierField: "it is set to Username",
		aclField:      "set it with an ACL map, such as :{KEY} after the update maps",
	}
)

// parse returns the entries of a Subscriptions value, or else its mistakes.
func parse(text string) (entries []*entry, mistakes []error) {
	s := &scanner{text: text}
	for number := 1; s.skip() < len(text); {
		switch {
		case len(mistakes) == maxMistakes:
			return nil, append(mistakes, errors.New("the rest was not read; mend these first"))
		case s.startsLine() && afterSemicolon.MatchString(s.rest()):
			s.fail(s.at, `expected an entry, found a line that starts with ";"; start a comment with # here, and put a semicolon at the end of its entry`)
			s.at++
		case s.take(";"):
			continue
		case number > maxEntries:
			return nil, append(mistakes, fmt.Errorf("has more than %d entries, which is the limit; share them between several files, each with its own Queue", maxEntries))
		default:
			entries = append(entries, s.entry(number))
		}
		if s.err != nil {
			mistakes = append(mistakes, fmt.Errorf("entry %d, %w", number, s.err))
			s.resume()
		}
		number++
	}
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return entries, nil
}

func (s *scanner) resume() {
	s.err = nil
	if next := nextEntry.FindStringIndex(s.rest()); next != nil {
		s.at += next[0] + 1
	} else {
		s.at = len(s.text)
	}
}

// entry reads publisher:table:operations,type,maps[:[maps][:[acl]]].
func (s *scanner) entry(number int) *entry {
	e := &entry{number: number}
	e.publisher = s.name("the publisher, such as M3")
	s.need(":", "the table")
	e.table = s.name("the table")
	s.need(":", "the operations")
	e.operations = s.operations()
	s.need(",", "the document type")
	e.documentType = s.phrase("the document type")
	s.need(",", "a search key map")
	e.search = s.keyMaps("a search key map", maxSearchMaps, notForSearch)
	next := `",", ":" or ";"`
	if s.take(":") {
		if !s.sees(":") && !s.seesEnd() {
			e.update = s.keyMaps("an update key map", maxUpdateMaps, notForUpdate)
		}
		if s.take(":") && !s.seesEnd() {
			if e.update == nil {
				s.fail(s.at, "expected update key maps before the ACL map, which cannot be used without them")
			}
			e.acl, next = s.aclMap(), `";" after the ACL map`
		}
	}
	// An entry may also end with its line, unless the next one goes on with a mark.
	if !s.seesEnd() && (!s.startsLine() || !word.MatchString(s.rest())) {
		s.expected(next)
	}
	return e
}

func (s *scanner) seesEnd() bool { return s.sees(";") || s.rest() == "" }

// operations returns capital letters, sorted and each once.
func (s *scanner) operations() string {
	const what = "the operations as letters, such as U or CUD"
	at, written := s.skip(), s.name(what)
	if !letters.MatchString(written) || spelledOut.MatchString(written) {
		s.fail(at, "expected %s, found %q", what, written)
	}
	set := []byte(strings.ToUpper(written))
	slices.Sort(set)
	return string(slices.Compact(set))
}

func (s *scanner) keyMaps(what string, limit int, reserved map[string]string) (maps []keyMap) {
	for more := true; more; more = s.take(",") {
		at, m := s.skip(), s.keyMap(what)
		switch {
		case reserved[m.attribute] != "":
			s.fail(at, "expected another attribute than %s: %s", m.attribute, reserved[m.attribute])
		case slices.ContainsFunc(maps, func(earlier keyMap) bool { return earlier.attribute == m.attribute }):
			s.fail(at, "expected each attribute once, found %s again", m.attribute)
		case len(maps) == limit:
			s.fail(at, "expected at most %d maps in this list", limit)
		}
		maps = append(maps, m)
	}
	return maps
}

func (s *scanner) keyMap(what string) keyMap {
	var left string
	if !s.sees("=") {
		left = s.name(what + ", written ATTRIBUTE=KEY or KEY")
	}
	if !s.take("=") {
		return keyMap{defaultPrefix + left, left}
	}
	key := s.name(`the event's key after "="`)
	if left == "" {
		left = defaultPrefix + key
	}
	return keyMap{left, key}
}

// aclMap reads text and {KEY}s, with nothing between them. Spaces inside count.
func (s *scanner) aclMap() (parts []aclPart) {
	for s.err == nil {
		if len(parts) > maxACLParts {
			s.fail(s.at, "expected an ACL map of at most %d keys and texts", maxACLParts)
		}
		if strings.HasPrefix(s.rest(), "{") {
			s.at++
			parts = append(parts, aclPart{key: s.name(`the event's key after "{"`)})
			if !s.take("}") {
				s.expected(`"}"`)
			}
			continue
		}
		text := s.words()
		if !strings.HasPrefix(s.rest()[len(text):], "{") {
			text = strings.TrimRight(text, " ")
		}
		if text == "" && parts != nil {
			break
		}
		parts = append(parts, aclPart{text: s.accept(text, "an ACL map without quotes, such as {DIVI}Acl or a fixed name")})
	}
	return parts
}
