package config

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	maxIncludeDepth = 8
	maxIncludes     = 2 * maxListed
	maxTaken        = 200_000         // settings, by the includes of one file
	maxIncluded     = 4 * maxFileSize // bytes, of all included files
)

var includeForm = regexp.MustCompile(`^<\s*(?:"([^"]+)"|([^\s"\[]+))\s*(?:\[([^\[\]]+)\]\s*([\pL\pN_.*?-]*))?\s*(?:(?:;|#|//).*)?$`)

// An include is a line that takes a file, one of its sections, or some keys of that.
type include struct {
	file, section, keys string
	// base is true if it follows a header, whose own keys then override what it gives.
	base bool
}

// parseInclude reads the text from the < on. header is the section that precedes
// it on the line, if any.
func parseInclude(text, header string) (inc include, ok bool) {
	m := includeForm.FindStringSubmatch(text)
	if m == nil {
		return inc, false
	}
	inc = include{file: m[1] + m[2], section: trim(m[3]), keys: m[4], base: header != ""}
	if inc.section == "" {
		inc.section = header
	}
	return inc, true
}

// contents are the bytes of a configuration's files, by absolute name.
type contents map[string][]byte

func (c contents) text(name string) (string, error) {
	if _, known := c[name]; !known {
		raw, err := readBytes(Path(name), maxFileSize)
		if err != nil {
			return "", err
		}
		c[name] = raw
	}
	return decodeText(Path(name), c[name], maxFileSize)
}

// A library reads the files of one configuration, each once.
type library struct {
	contents contents
	read     map[string]*file
	included []string // in the order of reading
	open     []string // the files being read, outermost first

	includes, size int
}

// include adds to f what the line names. Without it the rest of the configuration
// has no clear meaning, so an error ends the reading.
func (lib *library) include(f *file, inc include, at place) error {
	from, err := lib.file(inc.file)
	if err == nil {
		err = f.take(from, inc)
	}
	if err == nil || errors.As(err, new(Problems)) {
		return err
	}
	at.file = lib.open[len(lib.open)-1]
	return Problems{{Message: fmt.Sprintf("the include on %s: %v", at, err)}}
}

// file reads a file whose name starts from the folder of the one being read.
func (lib *library) file(written string) (*file, error) {
	name, err := Expand(written, filepath.Dir(lib.open[0]))
	if err != nil {
		return nil, err
	}
	if name = filepath.Clean(strings.ReplaceAll(name, `\`, "/")); !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(lib.open[len(lib.open)-1]), name)
	}
	switch lib.includes++; {
	case slices.Contains(lib.open, name):
		return nil, fmt.Errorf("%s would include itself; move what is shared to a file of its own", name)
	case len(lib.open) > maxIncludeDepth:
		return nil, fmt.Errorf("includes nest more than %d deep; merge some of the files", maxIncludeDepth)
	case lib.includes > maxIncludes:
		return nil, fmt.Errorf("there are more than %d includes; merge some of the files", maxIncludes)
	case lib.read[name] != nil:
		return lib.read[name], nil
	}
	if info, err := os.Stat(name); err != nil {
		return nil, fmt.Errorf("%w; copy the file there, or remove the line", err)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; name one", name)
	}
	text, err := lib.contents.text(name)
	if err != nil {
		return nil, err
	}
	if lib.size += len(text); lib.size > maxIncluded {
		return nil, fmt.Errorf("the included files hold more than %s; remove what is not needed", Size(maxIncluded))
	}
	lib.included = append(lib.included, name)
	lib.read[name], err = lib.parse(name, text)
	return lib.read[name], err
}

// take adds a part of another file, as if its lines stood in place of the include.
func (f *file) take(from *file, inc include) error {
	sections := from.sections
	if inc.section == "" {
		f.put(from.loose.entries...)
	} else if s := from.section(inc.section); s != nil {
		sections = []*section{s}
	} else {
		return fmt.Errorf("%s has no section [%s]; correct the name", from.name, inc.section)
	}
	for _, s := range sections {
		if !inc.base && inc.keys == "" {
			f.enter(s.name, s.place)
		}
		found := false
		for _, e := range s.entries {
			if match, _ := path.Match(fold(inc.keys), fold(e.key)); match || inc.keys == "" {
				e.base, e.borrowed, found = inc.base, e.borrowed || inc.base, true
				f.put(e)
			}
		}
		if !found && inc.keys != "" {
			return fmt.Errorf("[%s] in %s has no key %s; correct the name", s.name, from.name, inc.keys)
		}
		f.taken += len(s.entries)
	}
	if f.taken > maxTaken {
		return fmt.Errorf("the includes give more than %d settings; remove what is not needed", maxTaken)
	}
	for _, p := range from.problems {
		if inc.section != "" && strings.EqualFold(p.Section, inc.section) {
			p.Section = f.current.name
		} else if inc.section != "" {
			continue
		}
		if len(f.problems) <= maxProblems {
			f.problems = append(f.problems, p)
		}
	}
	return nil
}
