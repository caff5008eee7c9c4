package template

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // dateInZone must work on a machine without a zone database
)

// An instant has the methods of time.Time, and prints as it was stored.
type instant struct {
	time.Time
	text string
}

func (i instant) String() string { return i.text }

// Local hides the machine's zone.
func (i instant) Local() time.Time { return i.UTC() }

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05Z07", time.TimeOnly,
}

// parseTime reads a zoneless time as UTC, in which every time of day exists.
func parseTime(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}

// timeOf also takes text, as SQLite stores times, and seconds since 1970.
func timeOf(v any) (time.Time, error) {
	switch v := v.(type) {
	case instant:
		return v.Time, nil
	case time.Time:
		return v, nil
	case string:
		if t, ok := parseTime(v); ok {
			return t, nil
		}
	case int, int64, number, float64:
		seconds, err := intOf(v)
		return time.Unix(int64(seconds), 0).UTC(), err
	}
	return time.Time{}, fmt.Errorf("%s is not a time; read it with toDate", excerpt(textOf(v)))
}

var zones sync.Map // of *time.Location by name, because loading one reads a file

func dateInZone(layout string, t time.Time, name string) (string, error) {
	zone, _ := zones.Load(name)
	location, ok := zone.(*time.Location)
	if !ok {
		var err error
		if location, err = time.LoadLocation(name); err != nil || name == "Local" {
			return "", fmt.Errorf("%s is not a time zone; use a name such as Europe/Paris", excerpt(name))
		}
		zones.Store(name, location)
	}
	return t.In(location).Format(layout), nil
}

func dateModify(change string, t time.Time) (time.Time, error) {
	d, err := time.ParseDuration(change)
	return t.Add(d), err
}

func toDate(layout, text string) (any, error) {
	if text == "" {
		return nil, nil
	}
	return time.ParseInLocation(layout, text, time.UTC)
}

// timeHelpers replaces Sprig's, which use the machine's zone and take the present
// for any value that they do not know.
func timeHelpers() map[string]any {
	return map[string]any{
		"now":        func() time.Time { return time.Now().UTC() },
		"ago":        func(t time.Time) string { return time.Since(t).Round(time.Second).String() },
		"date":       func(layout string, t time.Time) string { return t.UTC().Format(layout) },
		"htmlDate":   func(t time.Time) string { return t.UTC().Format(time.DateOnly) },
		"unixEpoch":  func(t time.Time) any { return newNumber(strconv.FormatInt(t.Unix(), 10)) },
		"duration":   func(seconds int) string { return (time.Duration(seconds) * time.Second).String() },
		"dateInZone": dateInZone, "date_in_zone": dateInZone,
		"dateModify": dateModify, "date_modify": dateModify, "mustDateModify": dateModify, "must_date_modify": dateModify,
		"toDate": toDate, "mustToDate": toDate,
		"htmlDateInZone": func(t time.Time, zone string) (string, error) { return dateInZone(time.DateOnly, t, zone) },
	}
}
