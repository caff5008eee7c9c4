package schedule

import (
	"fmt"
	"strings"
	"time"
)

// Every returns the schedule "@every interval".
func Every(interval time.Duration) Schedule {
	return Schedule{text: "@every " + interval.String(), every: interval}
}

// StartingAt returns the interval s with its first run put off until the machine's
// clock next shows the time of day that clock has.
func (s Schedule) StartingAt(clock time.Time) (Schedule, error) {
	s.text += " from " + clock.Format(time.TimeOnly)
	err := s.setCron(strings.Fields(clock.Format("5 4 15 * * *")), time.Local)
	return s, err
}

// Times returns s for a job that ends after this many runs.
func (s Schedule) Times(cycles int) Schedule {
	s.text += fmt.Sprintf(" (cycles: %d)", cycles)
	s.cycles = cycles
	return s
}

// Cycles returns the number of runs after which the caller ends the job, or 0 if
// it goes on for ever.
func (s Schedule) Cycles() int { return s.cycles }
