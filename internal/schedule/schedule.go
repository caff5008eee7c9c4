// Package schedule says when a fetch task is due.
package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// A Schedule is a fixed interval, or a cron expression in a time zone. The zero
// Schedule is never due: its methods return the zero time.
type Schedule struct {
	text   string
	every  time.Duration // with wall too, that gives only the first firing
	cycles int

	// wall matches readings of the zone's clock, which are given to it as UTC so
	// that it never sees a clock change.
	wall *cron.SpecSchedule
	zone *time.Location
	// fixedHour is true for a job that is due at certain times of day, and false
	// for one that is due throughout the day.
	fixedHour bool
}

// String returns the schedule as it was written.
func (s Schedule) String() string { return s.text }

// UnmarshalText sets s to the result of Parse.
func (s *Schedule) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// First returns when a task that starts at now is first due: at once for an
// interval without a starting time, and otherwise at the next matching time.
func (s Schedule) First(now time.Time) time.Time {
	if s.every > 0 && s.wall == nil {
		return now
	}
	s.every = 0
	return s.Next(now)
}

// Next returns the first firing that is strictly later than after.
//
// A job with a fixed hour that the clocks skip fires once, as the gap ends, and
// in an hour that the clocks repeat it fires on the first pass only. A job with
// a wildcard hour fires whenever the clock shows a matching time.
func (s Schedule) Next(after time.Time) time.Time {
	switch {
	case s.every > 0:
		return after.Add(s.every)
	case s.wall == nil:
		return time.Time{}
	}
	// Each turn searches one period in which the zone's offset is constant.
	from := after.Add(time.Nanosecond).In(s.zone)
	for {
		start, end := period(from)
		offset := offsetAt(from)
		if s.fixedHour && !start.IsZero() {
			shift := offset - offsetAt(start.Add(-time.Second))
			if shift > 0 && from.Equal(start) && s.match(start, offset-shift).Before(start.Add(shift)) {
				return start.In(after.Location())
			}
			if repeatEnds := start.Add(-shift); from.Before(repeatEnds) {
				from = repeatEnds
				continue
			}
		}
		if firing := s.match(from, offset); end.IsZero() || firing.Before(end) {
			return firing.In(after.Location())
		}
		from = end
	}
}

// match returns the first instant, from the given one on, at which a clock that
// keeps this offset from UTC shows a matching time.
func (s Schedule) match(from time.Time, offset time.Duration) time.Time {
	reading := from.UTC().Add(offset - time.Nanosecond)
	next := s.wall.Next(reading)
	if next.IsZero() {
		// The search gives up after five years, and leap days can be eight apart.
		next = s.wall.Next(reading.AddDate(4, 0, 0))
	}
	return next.Add(-offset)
}

// period is ZoneBounds with an end that always lies after t. Past a zone's table
// of changes, ZoneBounds ends a leap year one day early.
func period(t time.Time) (start, end time.Time) {
	start, end = t.ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
