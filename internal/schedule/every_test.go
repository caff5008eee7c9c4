package schedule

import (
	"testing"
	"time"
)

func TestAnIntervalWithAStartingTime(t *testing.T) {
	at := func(day, hour, minute int) time.Time { return time.Date(2030, 1, day, hour, minute, 5, 0, time.Local) }
	s, err := Every(time.Hour).Times(3).StartingAt(at(1, 14, 30))
	if err != nil || s.Cycles() != 3 || Every(time.Hour).Cycles() != 0 {
		t.Fatal(s, err)
	}
	for i, pair := range [][2]time.Time{
		{s.First(at(10, 9, 0)), at(10, 14, 30)},
		{s.First(at(10, 15, 0)), at(11, 14, 30)},
		{s.Next(at(10, 14, 30)), at(10, 15, 30)},
	} {
		if !pair[0].Equal(pair[1]) {
			t.Errorf("%d: got %s, want %s", i, pair[0], pair[1])
		}
	}
}
