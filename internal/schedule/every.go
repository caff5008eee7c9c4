package schedule

import "time"

// Every returns the schedule "@every interval".
func Every(interval time.Duration) Schedule {
	return Schedule{text: "@every " + interval.String(), every: interval}
}
