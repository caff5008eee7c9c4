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

// taskList returns the sections that [FetchTasks] lists, in the order of their numbers.
func (l *loader) taskList(list *section) []*section {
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
	if len(items) > maxTasks {
		l.report(list.name, "", "lists %d tasks and the limit is %d; share them between several files", len(items), maxTasks)
		return nil
	}
	l.checkNumber(list, len(items))
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.position, b.position) })

	var tasks []*section
	var next uint64
	for _, it := range items {
		if it.position > next {
			l.report(list.name, it.key, "the list has no task %d; number the tasks from 0, without gaps", next)
		} else if it.position < next {
			l.report(list.name, it.key, "two tasks have the number %d; give each its own", it.position)
		}
		next = it.position + 1
		if s := l.listed(list, it.entry); slices.Contains(tasks, s) {
			l.report(list.name, it.key, "lists %s a second time; list each task once", s.name)
		} else if s != nil {
			s.used = true
			tasks = append(tasks, s)
		}
	}
	return tasks
}

func (l *loader) checkNumber(list *section, count int) {
	var settings listSettings
	st := l.decode(list, &settings, func(string) bool { return true })
	if count == 0 && len(l.brokers) == 0 {
		l.report(list.name, "", "lists no tasks; add 0=Name, and a section [Name] with the task's settings")
	} else if st[numberKey] == given && settings.Number != count {
		l.report(list.name, numberKey, "is %d but the list has %d; write Number=%[2]d, or add or remove tasks", settings.Number, count)
	}
}

// listed returns the section that one line of the list names, or nil.
func (l *loader) listed(list *section, e entry) *section {
	name, err := expand(e.value)
	switch {
	case err != nil:
		l.report(list.name, e.key, "%v", err)
	case name == "":
		l.report(list.name, e.key, "is empty; give the name of a task's section, or remove the line")
	default:
		return l.named(list.name, e.key, name, e.value)
	}
	return nil
}
