package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tablefeed/tablefeed/internal/schedule"
)

const (
	actionsKey   = "IngestActions"
	repeatKey    = "ScheduleRepeatSecs"
	startTimeKey = "ScheduleStartTime"
)

// idolSettings are the settings of a task in the spelling of an IDOL connector.
type idolSettings struct {
	RepeatSecs int            `ini:"ScheduleRepeatSecs" min:"1" max:"315360000" help:"Seconds from the start of one run to the next, in place of a Schedule. A day if only ScheduleStartTime is set."`
	StartTime  startTime      `ini:"ScheduleStartTime" help:"When the first run starts: now, HH:MM or HH:MM:SS, by the machine's clock."`
	Cycles     int            `ini:"ScheduleCycles" default:"-1" min:"-1" help:"How often the task runs after start-up; -1 is for ever."`
	Scheduled  bool           `ini:"EnableScheduledTasks" default:"true" help:"With false, the task runs only with run --once."`
	Actions    []ingestAction `ini:"IngestActions" help:"Fields that every added or updated document gains, each written META:Field=Value. Lua and other actions are not supported."`
}

// A startTime is a time of day, or zero for now.
type startTime struct{ clock time.Time }

func (s *startTime) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "now") {
		return nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, string(text)); err == nil {
			s.clock = clock
			return nil
		}
	}
	return fmt.Errorf("%q is not a time of day; write now, HH:MM or HH:MM:SS", text)
}

var nextAction = regexp.MustCompile(`(?i),\s*(meta|lua):`)

// isOneAction reports whether quotes around value belong to a list's only item,
// whose commas they protect, and not to the whole list.
func isOneAction(key, value string) bool {
	return strings.EqualFold(key, actionsKey) && !nextAction.MatchString(value)
}

type ingestAction Constant

func (a *ingestAction) UnmarshalText(text []byte) error {
	kind, field, _ := strings.Cut(string(text), ":")
	name, value, assigned := strings.Cut(field, "=")
	switch kind = fold(trim(kind)); {
	case kind == "lua":
		return errors.New(noLua)
	case kind != "meta" || !assigned || trim(name) == "":
		return errors.New(`only META:Field=Value is supported; remove other actions, and write a comma in a value as \,`)
	}
	*a = ingestAction{trim(name), unquote(trim(value))}
	return nil
}

// decodeIDOL stores a section's IDOL settings over those in into, and adds what it
// says of them to own.
func (l *loader) decodeIDOL(s *section, into *idolSettings, own statuses) {
	maps.Copy(own, l.decode(s, into, func(string) bool { return true }))
	for _, key := range rivals(scheduleKey) {
		if own[key] == given && own[scheduleKey] == given {
			l.report(s.name, key, "%s", besideSchedule)
			own[key] = failed
		}
	}
}

const besideSchedule = "cannot be set beside Schedule; keep one of the two"

var idolKeys = keysOf(settingsOf(&idolSettings{}))

func isIDOLSetting(key string) bool {
	return slices.ContainsFunc(idolKeys, func(known string) bool { return strings.EqualFold(known, key) })
}

// applyIDOL completes a task whose own section has the statuses own.
func (l *loader) applyIDOL(t *Task, idol idolSettings, own, st statuses) {
	for _, action := range idol.Actions {
		t.Constants = append(t.Constants, Constant(action))
	}
	t.Unscheduled = !idol.Scheduled || idol.Cycles == 0
	if own[scheduleKey] != given {
		if idol.RepeatSecs > 0 {
			t.Schedule = schedule.Every(time.Duration(idol.RepeatSecs) * time.Second)
		} else if !idol.StartTime.clock.IsZero() {
			t.Schedule = schedule.Every(24 * time.Hour)
		}
		if !idol.StartTime.clock.IsZero() {
			var err error
			if t.Schedule, err = t.Schedule.StartingAt(idol.StartTime.clock); err != nil {
				l.report(t.Name, startTimeKey, "%v", err)
				st[startTimeKey] = failed
			}
		}
	}
	if idol.Cycles > 0 {
		t.Schedule = t.Schedule.Times(idol.Cycles)
	}
}

// rivals returns the keys that say the same as key in another way, so that setting
// one of them cancels an inherited key.
func rivals(key string) []string {
	switch fold(key) {
	case fold(scheduleKey):
		return []string{repeatKey, startTimeKey}
	case fold(repeatKey), fold(startTimeKey):
		return []string{scheduleKey}
	case fold(eventTableTypeKey):
		return []string{operationColumnKey}
	case fold(operationColumnKey):
		return []string{eventTableTypeKey}
	case fold(documentKey):
		return []string{eventTypeKey}
	case fold(eventTypeKey):
		return []string{documentKey}
	}
	return nil
}

// overrides reports whether s leaves no room for inheriting key.
func (s *section) overrides(key string) bool {
	return s.has(key) || slices.ContainsFunc(rivals(key), s.has)
}
