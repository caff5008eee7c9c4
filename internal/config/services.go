package config

import (
	"slices"
	"strings"
)

const (
	services = "Services"
	users    = "Users"
)

// A Service is a section that [Services] lists: what an event subscription calls.
type Service struct {
	Name   string // as the section's header spells it
	Broken bool   // a Problem concerns it, so some settings may be missing

	Sinks      []string `ini:"Sink" required:"true" help:"The sections that say where its events go, separated by commas: usually one with Type=webhook, and never a broker."`
	AllowUsers []string `ini:"AllowUsers" default:"Administrator" help:"The users in whose name it may be called, separated by commas. They need not be listed in [Users]."`
}

// A User is a section that [Users] lists.
type User struct {
	Name string // as the section's header spells it

	Password    Secret `ini:"Password" help:"Sent with the user's name, by basic authentication, in place of the webhook's own credentials."`
	BearerToken Secret `ini:"BearerToken" help:"Sent as a bearer token in place of the webhook's own credentials. A user has this or Password."`
}

// special returns the section with this name, unless it is a task, a sub-table, a
// sink or a document. Tables are often called Users or Services, so those may be too.
func (l *loader) special(name string) *section {
	s := l.section(name)
	if s == nil || s.used || s.has(typeKey) || s.has(joinOnKey) || s.has("SQL") || l.isDocument(s) {
		return nil
	}
	return s
}

func (l *loader) isDocument(s *section) bool {
	return slices.ContainsFunc(l.brokers, func(broker *section) bool {
		e, _ := broker.find(documentsKey)
		return slices.ContainsFunc(splitList(e.value), func(item string) bool {
			name, _ := Expand(item, l.dir)
			return l.section(name) == s
		})
	})
}

// members returns the sections that [Services] or [Users] lists.
func (l *loader) members(name, noun string) []*section {
	list := l.special(name)
	if list == nil {
		if s := l.section(name); s != nil && s.has("0") {
			l.report(s.name, "", "is a task, a sub-table, a sink or a document, so it cannot also list the %ss; give that another name", noun)
			s.entries = slices.DeleteFunc(s.entries, func(e entry) bool { return isListKey(e.key) })
		}
		return nil
	}
	list.used = true
	for _, e := range list.entries {
		if !isListKey(e.key) {
			// The key is not quoted, since it may be a password on a line of its own.
			l.report(list.name, "", "%s is not part of the list; write 0=Name, 1=Name and so on, and give each %s a section of its own", e.place, noun)
		}
	}
	return l.numbered(list, noun, func(s *section) bool { return l.special(s.name) == nil || fold(s.name) == fold(eventHub) })
}

func (l *loader) services(sections []*section) (all []Service) {
	for _, s := range sections {
		service := Service{Name: s.name}
		l.setDefaults(s.name, &service)
		st := l.decode(s, &service, nil)
		l.require(s.name, &service, st)
		service.Sinks = l.destinations(s, service.Sinks, st, "name a webhook, a file or an index")
		service.Broken = s.faulty || st.anyFailed()
		all = append(all, service)
	}
	return all
}

// destinations reads the sinks to which a section sends events. It fails the
// setting if one is broken, or is a broker.
func (l *loader) destinations(in *section, items []string, st statuses, remedy string) []string {
	if st[sinkKey] != given {
		return nil
	}
	names := l.sinkNames(in, items, l.subTables.tasks)
	if brokers := l.brokersAmong(names); len(brokers) > 0 {
		l.report(in.name, sinkKey, "[%s] is a broker, which is where events come from; %s", brokers[0].name, remedy)
		names = nil
	} else if slices.Contains(names, in.name) {
		l.report(in.name, sinkKey, "names its own section; give the sink another, with a Type")
		names = nil
	}
	for _, name := range names {
		if l.sink(l.section(name)).Broken {
			st[sinkKey] = failed
		}
	}
	if names == nil {
		st[sinkKey] = failed
	}
	return names
}

func (l *loader) users(sections []*section) (all []User) {
	for _, s := range sections {
		user := User{Name: s.name}
		l.decode(s, &user, nil)
		if user.Password != "" && user.BearerToken != "" {
			l.report(s.name, "BearerToken", "cannot be set beside Password; keep one of the two")
		} else if user.Password != "" && strings.Contains(s.name, ":") {
			l.report(s.name, "Password", "basic authentication cannot send a name with a colon; rename the user, or give it a BearerToken")
		}
		all = append(all, user)
	}
	return all
}
