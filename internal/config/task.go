package config

import (
	"maps"
	"slices"
)

const (
	eventTableTypeKey  = "EventTableType"
	operationColumnKey = "OperationColumn"
	scheduleKey        = "Schedule"
	sinkKey            = "Sink"
)

// tasks decodes the defaults in [FetchTasks] once, so that a mistake in them is
// reported once, and each task on top of a copy.
func (l *loader) tasks(c Connector) []Task {
	list := l.section(fetchTasks)
	if list == nil {
		return nil
	}
	sections := l.taskList(list)

	var defaults Task
	l.setDefaults(list.name, &defaults)
	inherited := l.decode(list, &defaults, isListKey)
	l.checkTask(list, &defaults, inherited, sections)

	var tasks []Task
	for _, s := range sections {
		t := defaults
		t.Name = s.name
		t.PrimaryKeys, t.ReferenceColumns = slices.Clone(t.PrimaryKeys), slices.Clone(t.ReferenceColumns)
		own := l.decode(s, &t, nil)
		l.checkTask(s, &t, own, sections)

		st := maps.Clone(inherited)
		if own[eventTableTypeKey] >= given && own[operationColumnKey] == absent {
			t.OperationColumn, st[operationColumnKey] = "", absent
		}
		if own[operationColumnKey] >= given && own[eventTableTypeKey] == absent {
			t.EventTableType, st[eventTableTypeKey] = "", absent
		}
		maps.Copy(st, own)

		if st[scheduleKey] != given {
			t.Schedule = c.Schedule
		}
		l.require(s.name, &t, st)
		if st[eventTableTypeKey] < given && st[operationColumnKey] < given {
			l.report(s.name, eventTableTypeKey, "is missing; set it to add, update or remove, or name the column that says which in OperationColumn")
			st[eventTableTypeKey] = failed
		}
		t.Broken = s.faulty || st.anyFailed()
		tasks = append(tasks, t)
	}
	return tasks
}

// checkTask checks what one section, a task's or [FetchTasks], sets by itself.
func (l *loader) checkTask(s *section, t *Task, own statuses, tasks []*section) {
	if own[eventTableTypeKey] == given && own[operationColumnKey] == given {
		l.report(s.name, operationColumnKey, "cannot be set beside EventTableType; keep OperationColumn if each row names its operation, and EventTableType if not")
		own[eventTableTypeKey], own[operationColumnKey] = failed, failed
	}
	for _, list := range []struct {
		key     string
		columns []string
	}{{"PrimaryKeys", t.PrimaryKeys}, {"ReferenceColumns", t.ReferenceColumns}} {
		if own[list.key] == given && len(slices.Compact(slices.Sorted(slices.Values(list.columns)))) < len(list.columns) {
			l.report(s.name, list.key, "names a column twice; name each once")
			own[list.key] = failed
		}
	}
	if own[sinkKey] != given {
		return
	}
	written, _ := s.find(sinkKey)
	switch sink := l.named(s.name, sinkKey, t.Sink, written.value); {
	case sink == nil:
		t.Sink, own[sinkKey] = "", failed
	case slices.Contains(tasks, sink):
		l.report(s.name, sinkKey, "[%s] is a task; give the sink a section of its own, with a Type", sink.name)
		t.Sink, own[sinkKey] = "", failed
	default:
		t.Sink = sink.name
	}
}
