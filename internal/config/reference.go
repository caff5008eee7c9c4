package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Reference returns Markdown tables of every setting, under headings of level 2.
func Reference(sinkTypes map[string]func() any) string {
	var b strings.Builder
	writeTable(&b, "[Connector]", "", settingsOf(&Connector{}))
	writeTable(&b, "[FetchTasks]",
		"Lists the tasks as `0=Name`, `1=Name` and so on. A task setting given here is the default for every task.",
		settingsOf(&listSettings{}))
	writeTable(&b, "Tasks", "", settingsOf(&Task{}))
	writeTable(&b, "Tasks from an IDOL connector", "These may also stand in [FetchTasks], [Ingestion], [Connector] or [Default]. See [Migration](migration.md).", settingsOf(&idolSettings{}))
	writeTable(&b, "Sub-tables", "A section that `SubTables` names. It inherits nothing, and several tasks may share it.", settingsOf(&SubTable{}))
	writeTable(&b, "Documents", "A section that a broker's `Documents` names. See [Documents on queues](documents.md).", settingsOf(&Document{}))
	writeTable(&b, "Services", "A section that [Services] lists as `0=Name`, `1=Name` and so on. See [Subscriptions](subscriptions.md).", settingsOf(&Service{}))
	writeTable(&b, "Users", "A section that [Users] lists as `0=Name`, `1=Name` and so on. Only a user with credentials needs one.", settingsOf(&User{}))
	writeTable(&b, "[EventHub]", "See [Updating documents from events](eventhub.md).", settingsOf(&EventHub{}))
	writeTable(&b, "Document types", "A section named after a document type in the `Subscriptions` of [EventHub].", settingsOf(&typeSettings{}))
	writeTable(&b, "Sinks", "", []setting{typeSetting(sinkTypes)})

	// Types that have the same settings share a table.
	for names := sortedTypes(sinkTypes); len(names) > 0; {
		settings := sinkTypes[names[0]]()
		var same []string
		names = slices.DeleteFunc(names, func(name string) bool {
			if reflect.TypeOf(sinkTypes[name]()) != reflect.TypeOf(settings) {
				return false
			}
			same = append(same, name)
			return true
		})
		writeTable(&b, "Sinks with Type="+alternatives(same), "", settingsOf(settings))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func writeTable(b *strings.Builder, title, introduction string, settings []setting) {
	fmt.Fprintf(b, "## %s\n\n", title)
	if introduction != "" {
		fmt.Fprintf(b, "%s\n\n", introduction)
	}
	b.WriteString("| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n")
	for _, s := range settings {
		fallback := ""
		if s.fallback != "" {
			fallback = "`" + s.fallback + "`"
		} else if s.required {
			fallback = "required"
		}
		fmt.Fprintf(b, "| `%s` | %s | %s | %s |\n", s.key, s.describe(), fallback, strings.ReplaceAll(s.help, "|", `\|`))
	}
	b.WriteString("\n")
}

// describe says which values the setting takes.
func (s setting) describe() string {
	var kind string
	switch t := s.itemType(); {
	case len(s.oneOf) > 0:
		kind = alternatives(s.oneOf)
	case t == reflect.TypeFor[SubTable](), t == reflect.TypeFor[Document]():
		kind = "section name"
	case t == reflect.TypeFor[startTime]():
		kind = "time of day"
	case t == reflect.TypeFor[ingestAction]():
		kind = "action"
	case t == reflect.TypeFor[Join]():
		kind = "child=parent"
	case t == reflect.TypeFor[time.Duration]() || t.PkgPath() == reflect.TypeFor[Size]().PkgPath() || s.isUnmarshaler():
		kind = fold(t.Name())
	case t.Kind() == reflect.Bool:
		kind = "true or false"
	case t.Kind() == reflect.String:
		kind = "text"
	default:
		kind = "number"
	}
	switch {
	case s.isList():
		return kind + ", a list"
	case s.min != "" && s.max != "":
		return fmt.Sprintf("%s, %s to %s", kind, s.min, s.max)
	case s.min != "":
		return fmt.Sprintf("%s, at least %s", kind, s.min)
	case s.max != "":
		return fmt.Sprintf("%s, at most %s", kind, s.max)
	}
	return kind
}
