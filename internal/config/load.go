package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

const (
	connector  = "Connector"
	fetchTasks = "FetchTasks"

	maxFileSize = 1 << 20
	maxListed   = 1000
	maxProblems = 100
)

// Load reads the configuration file at path. sinkTypes gives, for each Type of
// sink, a function that returns a pointer to a new settings struct.
//
// Mistakes in the file come back together as Problems, beside everything that
// could be decoded. The Config is nil only if the file cannot be read or split
// into sections.
func Load(path string, sinkTypes map[string]func() any) (*Config, error) {
	l, err := newLoader(path, sinkTypes, contents{})
	if err != nil {
		return nil, err
	}
	return l.load()
}

// newLoader splits the configuration into sections. It takes each file from known,
// or else reads it into that.
func newLoader(path string, sinkTypes map[string]func() any, known contents) (*loader, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := known.text(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; create the configuration file, or name another with -c", err)
	} else if err != nil {
		return nil, err
	}
	lib := &library{contents: known, read: map[string]*file{}}
	f, err := lib.parse(path, text)
	if err != nil {
		return nil, err
	}
	return &loader{
		file: f, path: path, dir: filepath.Dir(path), included: lib.included, sinkTypes: sinkTypes,
		sinks: map[string]Sink{}, documents: map[*section]listing{},
	}, nil
}

func (l *loader) load() (*Config, error) {
	l.brokers = l.findBrokers()
	c := &Config{Path: l.path, Files: l.included, Sinks: l.sinks}
	if l.section(connector) == nil {
		l.enter(connector, place{}) // to inherit from [Default]
	}
	list := &section{name: fetchTasks}
	var tasks []*section
	if written := l.section(fetchTasks); written != nil {
		list, tasks = written, l.taskList(written)
	}
	l.subTables = &subTableReader{loader: l, tasks: tasks, read: map[*section]forest{}}
	l.brokers = slices.DeleteFunc(l.brokers, func(s *section) bool { return s.used }) // a task has no Type
	hub, acls := l.claimHub()
	listedServices, listedUsers := l.members(services, "service"), l.members(users, "user")
	c.Notes = l.adopt(list, tasks)
	l.setDefaults(connector, &c.Connector)
	l.validate(connector, &c.Connector, l.decode(l.section(connector), &c.Connector, nil))
	for _, s := range l.brokers {
		c.Brokers = append(c.Brokers, l.sink(s).Name)
	}
	c.Defaults, c.Tasks = l.tasks(c.Connector, list, tasks)
	l.readSinks(c.Tasks)
	c.Services, c.Users = l.services(listedServices), l.users(listedUsers)
	if hub != nil {
		l.readHub(c, hub, acls)
	}
	l.checkUnused(hub != nil)

	if len(l.problems) > maxProblems {
		return c, append(l.problems[:maxProblems], Problem{Message: "there are more problems; mend these first"})
	} else if len(l.problems) > 0 {
		return c, l.problems
	}
	return c, nil
}

// checkUnused reports the sections that nothing names, except those that may be a
// task, a sub-table, a sink, a document, a service or a user that was taken off the list.
func (l *loader) checkUnused(hasHub bool) {
	hasWork := hasHub || l.section(fetchTasks) != nil || len(l.brokers) > 0
	for _, s := range l.sections {
		if s.used || len(l.problems) > maxProblems {
			continue
		}
		hasKey := func(match func(key string) bool) bool {
			return slices.ContainsFunc(s.entries, func(e entry) bool { return match(e.key) })
		}
		meant, near := nearest(s.name, []string{connector, fetchTasks, eventHub, services, users})
		switch {
		case s.has("Subscriptions"):
			meant = eventHub
		case hasKey(isListKey) && near:
		case hasKey(isListKey):
			meant = fetchTasks
		case hasKey(func(key string) bool { return declares(&Connector{}, key) && !declares(&Task{}, key) }):
			meant = connector
		case s.has(aclsKey) || s.has("AllowUsers") || l.section(users) != nil && hasKey(func(key string) bool { return declares(&User{}, key) }):
			continue
		case hasHub && s.has("ACL"):
			l.report(s.name, "ACL", "unknown key; did you mean %s?", aclsKey)
			continue
		case near && !s.has("SQL") && !s.has(typeKey) && !s.has(joinOnKey) && (meant == connector || meant == fetchTasks):
		case len(s.entries) == 0 || s.has(typeKey) || s.has(joinOnKey) || hasKey(func(key string) bool { return declares(&Task{}, key) }):
			continue
		case len(l.brokers) > 0 && hasKey(func(key string) bool { return declares(&Document{}, key) }):
			continue
		default:
			l.report(s.name, "", "unknown section: it is not [%s], [%s], a task, a sub-table or a sink; correct or remove it", connector, fetchTasks)
			continue
		}
		l.report(s.name, "", "unknown section; did you mean [%s]?", meant)
		hasWork = hasWork || meant == fetchTasks
	}
	if !hasWork {
		l.report(fetchTasks, "", "the section is missing; add it, and list the tasks in it as 0=Name, 1=Name and so on")
	}
}

// named returns the section that a key names. If there is none that could serve
// as a task, a sub-table or a sink, it reports that and returns nil.
func (l *loader) named(in, key, name, written string) *section {
	s := l.section(name)
	shown, quotable := show(written)
	switch {
	case fold(name) == fold(connector) || fold(name) == fold(fetchTasks):
		l.report(in, key, "%s is the name of a section with a meaning of its own; choose another", shown)
	case s != nil:
		return s
	case len(l.problems) > maxProblems:
	default:
		remedy := "add one, or correct the name"
		if quotable {
			remedy = fmt.Sprintf("add [%s], or correct the name", name)
			if best, near := nearest(name, l.unusedNames()); near {
				remedy = fmt.Sprintf("did you mean %s?", best)
			}
		}
		l.report(in, key, "%s names no section; %s%s", shown, remedy, commentHint(written))
	}
	return nil
}

func (l *loader) unusedNames() []string {
	var names []string
	for _, s := range l.sections {
		if !s.used {
			names = append(names, s.name)
		}
	}
	return names
}
