package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // zones must resolve on Windows and in bare containers

	"github.com/robfig/cron/v3"
)

const (
	minInterval = time.Millisecond
	everyHour   = 1<<24 - 1
	forms       = "write five cron fields (*/5 * * * *), six with seconds first, @hourly, or @every 10s"
)

// descriptors gives each shorthand as six fields.
var descriptors = map[string]string{
	"@hourly":   "0 0 * * * *",
	"@daily":    "0 0 0 * * *",
	"@midnight": "0 0 0 * * *",
	"@weekly":   "0 0 0 * * 0",
	"@monthly":  "0 0 0 1 * *",
	"@yearly":   "0 0 0 1 1 *",
	"@annually": "0 0 0 1 1 *",
}

// Parse reads five cron fields, six with seconds first, a shorthand such as
// @hourly, or @every and a duration. TZ=Zone or CRON_TZ=Zone may come first;
// without it, times are the machine's.
func Parse(text string) (Schedule, error) {
	s := Schedule{text: strings.TrimSpace(text)}
	zone, fields, err := cutZone(strings.Fields(text))
	if err != nil {
		return Schedule{}, err
	}
	if len(fields) == 0 {
		return Schedule{}, errors.New("no schedule is given; " + forms)
	}
	switch word := strings.ToLower(fields[0]); {
	case word == "@every":
		s.every, err = parseInterval(strings.Join(fields[1:], " "))
	case word[0] == '@' && (len(fields) > 1 || descriptors[word] == ""):
		err = fmt.Errorf("%q is not a schedule; use @hourly, @daily, @weekly, @monthly, @yearly or @every 10s", s.text)
	case word[0] == '@':
		err = s.setCron(strings.Fields(descriptors[word]), zone)
	case len(fields) == 5:
		err = s.setCron(slices.Insert(fields, 0, "0"), zone)
	case len(fields) == 6:
		err = s.setCron(fields, zone)
	default:
		err = fmt.Errorf("%q is not a schedule; %s", s.text, forms)
	}
	if err != nil {
		return Schedule{}, err
	}
	return s, nil
}

func cutZone(fields []string) (*time.Location, []string, error) {
	if len(fields) == 0 {
		return time.Local, nil, nil
	}
	key, name, _ := strings.Cut(fields[0], "=")
	if !strings.EqualFold(key, "TZ") && !strings.EqualFold(key, "CRON_TZ") {
		return time.Local, fields, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return nil, nil, fmt.Errorf("unknown time zone %q; write a name such as TZ=Europe/Paris or TZ=UTC, in that letter case", name)
	}
	return zone, fields[1:], nil
}

func parseInterval(text string) (time.Duration, error) {
	every, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; write @every 500ms, @every 10s or @every 1h30m", text)
	}
	if every < minInterval {
		return 0, fmt.Errorf("the interval %s is too short; the least is @every %s", text, minInterval)
	}
	return every, nil
}

// setCron takes six fields, seconds first.
func (s *Schedule) setCron(fields []string, zone *time.Location) error {
	fields[5] = sundayAsZero(fields[5])
	parser := cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
	parsed, err := parser.Parse("TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return fmt.Errorf("%q is not a schedule (%w); %s", s.text, err, forms)
	}
	wall := parsed.(*cron.SpecSchedule)
	// A field of only commas matches nothing, which Next would take years of steps to find.
	empty := slices.Contains([]uint64{wall.Second, wall.Minute, wall.Hour, wall.Dom, wall.Month, wall.Dow}, 0)
	if empty || wall.Next(time.Unix(0, 0).UTC()).IsZero() {
		return fmt.Errorf("%q never fires; name a time and a date that exist", s.text)
	}
	s.wall, s.zone = wall, zone
	s.fixedHour = !strings.ContainsAny(fields[2], "*?") && wall.Hour&everyHour != everyHour
	return nil
}

// sundayAsZero rewrites day 7, which crontabs accept and the parser does not.
func sundayAsZero(weekdays string) string {
	items := strings.Split(weekdays, ",")
	for i, item := range items {
		if item == "7" || item == "7-7" {
			items[i] = "0"
		} else if first, ok := strings.CutSuffix(item, "-7"); ok {
			items[i] = first + "-6,0"
		}
	}
	return strings.Join(items, ",")
}
