package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func mustParse(t testing.TB, text string) Schedule {
	t.Helper()
	var s Schedule
	if err := s.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return s
}

func instant(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestFirings(t *testing.T) {
	const newYork = "TZ=America/New_York "
	tests := []struct{ name, schedule, after, want string }{
		{"a millisecond", "@every 1ms", "2024-01-01T00:00:00Z", "2024-01-01T00:00:00.001Z 2024-01-01T00:00:00.002Z"},
		{"five fields", "TZ=UTC */5 * * * *", "2024-01-01T00:04:59.999Z", "2024-01-01T00:05:00Z 2024-01-01T00:10:00Z"},
		{"six fields", "cron_tz=UTC\t*/20  * * * * *", "2024-01-01T00:00:20Z", "2024-01-01T00:00:40Z 2024-01-01T00:01:00Z"},
		{"shorthand", "TZ=Asia/Kathmandu @Hourly", "2024-01-01T00:00:00Z", "2024-01-01T06:00:00+05:45 2024-01-01T07:00:00+05:45"},
		{"weekly", "TZ=UTC @weekly", "2024-01-01T00:00:00Z", "2024-01-07T00:00:00Z"},
		{"Sunday as 7", "TZ=UTC 0 0 * * 6-7", "2024-01-01T00:00:00Z", "2024-01-06T00:00:00Z 2024-01-07T00:00:00Z 2024-01-13T00:00:00Z"},
		{"leap days eight years apart", "TZ=UTC 0 0 29 2 *", "2096-02-29T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"the end of a far leap year", newYork + "0 12 * * *", "2040-12-30T13:00:00-05:00", "2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},
		{
			"skipped hour", newYork + "30 2 * * *", "2024-03-09T00:00:00-05:00",
			"2024-03-09T02:30:00-05:00 2024-03-10T03:00:00-04:00 2024-03-11T02:30:00-04:00",
		},
		{"several in the skipped hour", newYork + "0,30 2,3 * * *", "2024-03-10T01:59:59.999999999-05:00", "2024-03-10T03:00:00-04:00 2024-03-10T03:30:00-04:00"},
		{"skipped midnight", "TZ=America/Santiago @daily", "2024-09-07T12:00:00-04:00", "2024-09-08T01:00:00-03:00 2024-09-09T00:00:00-03:00"},
		{"skipped day", "TZ=Pacific/Apia 0 9 * * *", "2011-12-29T10:00:00-10:00", "2011-12-31T00:00:00+14:00 2011-12-31T09:00:00+14:00"},
		{"repeated hour", newYork + "30 1 * * *", "2024-11-03T00:00:00-04:00", "2024-11-03T01:30:00-04:00 2024-11-04T01:30:00-05:00"},
		{"started in the repeat", newYork + "30 1,2 * * *", "2024-11-03T01:10:00-05:00", "2024-11-03T02:30:00-05:00"},
		{
			"wildcard through the gap", newYork + "30 * * * *", "2024-03-10T01:00:00-05:00",
			"2024-03-10T01:30:00-05:00 2024-03-10T03:30:00-04:00",
		},
		{
			"wildcard through the repeat", newYork + "30 0-23 * * *", "2024-11-03T01:00:00-04:00",
			"2024-11-03T01:30:00-04:00 2024-11-03T01:30:00-05:00 2024-11-03T02:30:00-05:00",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s, at := mustParse(t, test.schedule), instant(t, test.after)
			for want := range strings.FieldsSeq(test.want) {
				if at = s.Next(at); !at.Equal(instant(t, want)) {
					t.Fatalf("fired at %s, want %s", at, want)
				}
			}
		})
	}
}

func TestAYearOfClockChanges(t *testing.T) {
	for _, zone := range []string{"Europe/London", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Antarctica/Troll"} {
		location, err := time.LoadLocation(zone)
		if err != nil {
			t.Fatal(err)
		}
		start := time.Date(2024, 1, 1, 0, 0, 0, 0, location).Add(-time.Second)
		for _, daily := range []string{"0 0", "30 0", "0 1", "45 1", "0 2", "15 2", "0 3"} {
			s, at := mustParse(t, "TZ="+zone+" "+daily+" * * *"), start
			for day := 1; day <= 366; day++ {
				if at = s.Next(at); at.YearDay() != day {
					t.Fatalf("%s: firing %d is at %s, want one on each day", s, day, at)
				}
			}
		}
		s := mustParse(t, "TZ="+zone+" */30 * * * *")
		for at := s.Next(start); at.Year() == 2024; at = at.Add(30 * time.Minute) {
			if gap := s.Next(at).Sub(at); gap != 30*time.Minute {
				t.Fatalf("%s: the firing after %s is %s later", s, at, gap)
			}
		}
	}
}

func TestFirst(t *testing.T) {
	now := instant(t, "2024-01-01T00:10:00Z")
	got := []time.Time{mustParse(t, "@every 1h").First(now), mustParse(t, "TZ=UTC @hourly").First(now), Schedule{}.First(now)}
	if want := []time.Time{now, now.Add(50 * time.Minute), {}}; !slices.EqualFunc(got, want, time.Time.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

var refusals = map[string]string{
	"":                       "no schedule",
	"TZ=UTC":                 "no schedule",
	"TZ= @daily":             "unknown time zone",
	"TZ=Mars/Olympus @daily": "unknown time zone",
	"TZ=UTC TZ=UTC * * * *":  "is not a schedule",
	"0 0 30 2 *":             "never fires",
	", * * * * *":            "never fires",
	"61 * * * *":             "above maximum",
	"*/0 * * * *":            "is not a schedule",
	"* * * *":                "five cron fields",
	"10s":                    "@every 10s",
	"@reboot":                "@hourly",
	"@daily 5":               "@hourly",
	"@every":                 "not a duration",
	"@every 5":               "not a duration",
	"@every 999us":           "the least is @every 1ms",
	"@every -1s":             "the least is @every 1ms",
}

func TestRefusals(t *testing.T) {
	for text, want := range refusals {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range refusals {
		f.Add(text, uint32(0))
	}
	f.Add("TZ=Europe/Paris 30 2 * MAR sun", uint32(1711846700))
	f.Add("@every 1h30m", uint32(1))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		s, err := Parse(text)
		if after := time.Unix(int64(seconds), 0); err == nil && !s.Next(after).After(after) {
			t.Errorf("%q: Next(%s) = %s", text, after, s.Next(after))
		}
	})
}
