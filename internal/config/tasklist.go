package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const numberKey = "Number"

// listSettings is what [FetchTasks] holds beside the names and the tasks' defaults.
type listSettings struct {
	Number int `ini:"Number" min:"0" help:"How many tasks the list has. Optional; an error if it disagrees with the list."`
}

func isPosition(key string) bool { return strings.Trim(key, "0123456789") == "" }

func isListKey(key string) bool { return isPosition(key) || strings.EqualFold(key, numberKey) }

// taskList returns the sections that [FetchTasks] lists.
func (l *loader) taskList(list *section) []*section {
	if len(l.brokers) == 0 && !slices.ContainsFunc(list.entries, func(e entry) bool { return isPosition(e.key) }) {
		l.report(list.name, "", "lists no tasks; add 0=Name, and a section [Name] with the task's settings")
		return nil
	}
	return l.numbered(list, "task", func(*section) bool { return false })
}

// numbered returns the sections that a list names, in the order of their numbers.
// taken says which of them have another meaning.
func (l *loader) numbered(list *section, noun string, taken func(*section) bool) []*section {
	type item struct {
		entry
		position uint64
	}
	var items []item
	for _, e := range list.entries {
		if isPosition(e.key) {
			position, _ := strconv.ParseUint(e.key, 10, 32) // the largest, if out of range
			items = append(items, item{e, position})
		}
	}
	if len(items) > maxListed {
		l.report(list.name, "", "lists %d %ss and the limit is %d; share them between several files", len(items), noun, maxListed)
		return nil
	}
	var settings listSettings
	if st := l.decode(list, &settings, func(string) bool { return true }); st[numberKey] == given && settings.Number != len(items) {
		l.report(list.name, numberKey, "is %d but the list has %d; write Number=%[2]d, or add or remove %ss", settings.Number, len(items), noun)
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.position, b.position) })

	var sections []*section
	var next uint64
	for _, it := range items {
		if it.position > next {
			l.report(list.name, it.key, "the list has no %s %d; number the %[1]ss from 0, without gaps", noun, next)
		} else if it.position < next {
			l.report(list.name, it.key, "two %ss have the number %d; give each its own", noun, it.position)
		}
		next = it.position + 1
		switch s := l.listed(list, it.entry, noun); {
		case s == nil:
		case slices.Contains(sections, s):
			l.report(list.name, it.key, "lists %s a second time; list each %s once", s.name, noun)
		case taken(s):
			l.report(list.name, it.key, "[%s] has another meaning already; give the %s a section of its own", s.name, noun)
		default:
			s.used = true
			sections = append(sections, s)
		}
	}
	return sections
}

// listed returns the section that one line of the list names, or nil.
func (l *loader) listed(list *section, e entry, noun string) *section {
	name, err := Expand(e.value, l.dir)
	switch {
	case err != nil:
		l.report(list.name, e.key, "%v", err)
	case name == "":
		l.report(list.name, e.key, "is empty; give the name of a %s's section, or remove the line", noun)
	default:
		return l.named(list.name, e.key, name, e.value)
	}
	return nil
}
