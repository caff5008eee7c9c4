package config

import (
	"maps"
	"slices"
)

const (
	eventTableTypeKey   = "EventTableType"
	operationColumnKey  = "OperationColumn"
	orderColumnKey      = "OrderColumn"
	referenceColumnsKey = "ReferenceColumns"
	documentSQLKey      = "DocumentSQL"
	scheduleKey         = "Schedule"
	sinkKey             = "Sink"
)

// tasks decodes the defaults in [FetchTasks] once, so that a mistake in them is
// reported once, and each task on top of a copy.
func (l *loader) tasks(c Connector, list *section, sections []*section) (defaults Task, tasks []Task) {
	l.setDefaults(list.name, &defaults)
	inherited := l.decode(list, &defaults, func(key string) bool { return isListKey(key) || isIDOLSetting(key) })
	var idolDefaults idolSettings
	l.setDefaults(list.name, &idolDefaults)
	l.decodeIDOL(list, &idolDefaults, inherited)
	l.checkTask(list, &defaults, inherited, sections)
	l.subTables.resolve(list, &defaults.SubTables, inherited)
	if inherited[scheduleKey] != given {
		defaults.Schedule = c.Schedule
	}
	defaults.Broken = list.faulty || inherited.anyFailed()

	for _, s := range sections {
		t := defaults
		t.Name = s.name
		t.PrimaryKeys, t.ReferenceColumns = slices.Clone(t.PrimaryKeys), slices.Clone(t.ReferenceColumns)
		own := l.decode(s, &t, isIDOLSetting)
		idol := idolDefaults
		l.decodeIDOL(s, &idol, own)
		l.checkTask(s, &t, own, sections)
		l.subTables.resolve(s, &t.SubTables, own)

		st := maps.Clone(inherited)
		// Setting one of two rivals cancels the other, if that is only inherited.
		for key, value := range map[string]*string{
			eventTableTypeKey: &t.EventTableType, operationColumnKey: &t.OperationColumn, documentKey: &t.Document, eventTypeKey: &t.EventType,
		} {
			if own[key] == absent && own[rivals(key)[0]] >= given {
				*value, st[key] = "", absent
			}
		}
		maps.Copy(st, own)

		if st[scheduleKey] != given {
			t.Schedule = c.Schedule
		}
		l.applyIDOL(&t, idol, own, st)
		l.requireSink(st)
		l.require(s.name, &t, st)
		l.fitToBrokers(&t, own, st)
		if st[eventTableTypeKey] < given && st[operationColumnKey] < given {
			l.report(s.name, eventTableTypeKey, "is missing; set it to add, update, remove or sync, or name the column that says which in OperationColumn")
			st[eventTableTypeKey] = failed
		}
		l.fitToType(&t, own, st)
		t.Sinks = slices.Clone(t.Sinks)
		t.Broken = s.faulty || st.anyFailed()
		tasks = append(tasks, t)
	}
	return defaults, tasks
}

// fitToType applies the rules for settings that only some types of task have. One
// that does not fit is a mistake in the task's own section, and ignored if inherited.
func (l *loader) fitToType(t *Task, own, st statuses) {
	if st[eventTableTypeKey] == failed {
		return
	}
	refuse := func(key, message string) {
		switch own[key] {
		case given:
			l.report(t.Name, key, "%s", message)
			st[key] = failed
		case absent:
			st[key] = absent
		}
	}
	need := func(key, message string) {
		if st[key] < given {
			l.report(t.Name, key, "is missing; %s", message)
			st[key] = failed
		}
	}
	if t.EventTableType == "sync" {
		need(documentSQLKey, "a sync task reads its documents with it, so add the SELECT that returns their current rows")
		need(referenceColumnsKey, "a sync task finds an event's row in DocumentSQL by them, so name the columns that both queries return")
		refuse(orderColumnKey, "has no use in a sync task, which always reads the current row; remove it")
		t.OrderColumn = ""
	} else {
		refuse(documentSQLKey, "is read only by a sync task; set EventTableType=sync, or remove it")
		t.DocumentSQL = ""
	}
	if t.EventTableType == "remove" {
		refuse(subTablesKey, "has no use in a remove task, which sends only references; remove it")
		t.SubTables = nil
	}
}

// checkTask checks what one section, a task's or [FetchTasks], sets by itself.
func (l *loader) checkTask(s *section, t *Task, own statuses, tasks []*section) {
	if own[eventTableTypeKey] == given && own[operationColumnKey] == given {
		remedy := "keep OperationColumn if each row names its operation, and EventTableType if not"
		if t.EventTableType == "sync" {
			remedy = "remove it, since a sync task tells an add from a remove by DocumentSQL"
		}
		l.report(s.name, operationColumnKey, "cannot be set beside EventTableType; %s", remedy)
		own[eventTableTypeKey], own[operationColumnKey] = failed, failed
	}
	if own[documentKey] == given && own[eventTypeKey] == given {
		l.report(s.name, eventTypeKey, "cannot be set beside Document; keep Document to write to a queue, and EventType to publish events")
		own[documentKey], own[eventTypeKey] = failed, failed
	}
	for _, list := range []struct {
		key     string
		columns []string
	}{{"PrimaryKeys", t.PrimaryKeys}, {referenceColumnsKey, t.ReferenceColumns}} {
		if own[list.key] == given && len(slices.Compact(slices.Sorted(slices.Values(list.columns)))) < len(list.columns) {
			l.report(s.name, list.key, "names a column twice; name each once")
			own[list.key] = failed
		}
	}
	if own[sinkKey] == given {
		if t.Sinks = l.sinkNames(s, t.Sinks, tasks); t.Sinks == nil {
			own[sinkKey] = failed
		}
	}
}
