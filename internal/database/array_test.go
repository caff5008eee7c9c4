package database

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
)

func TestMalformedArraysStayText(t *testing.T) {
	for _, text := range []string{``, `{`, `{a`, `{a,}`, `{"a}`, `{"a\`, `{a}b`, `{{a}`, `{"a"b}`, `[1:2]`, `{{{{{{{a}}}}}}}`} {
		if kind, got := appendPostgres([]byte("x"), traits{delimiter: ','}, []byte(text)); kind != document.Text || string(got) != "x"+text {
			t.Errorf("%s gives the %v %s", text, kind, got)
		}
	}
}

func FuzzArray(f *testing.F) {
	for _, text := range []string{`{{1,NULL},{-2.5,NaN}}`, `[0:1]={"a\"b",""}`, `{"\\xff00","a\\000"}`, `{"2024-01-01 00:00:00+08",infinity}`, `{"{\"a\": 1}"}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for form := range asClockZone + 1 {
			if got, ok := appendArray(nil, traits{form: form, delimiter: ','}, []byte(text)); ok && (!json.Valid(got) || slices.Contains(got, '\n')) {
				t.Errorf("%q as form %d gives %q", text, form, got)
			}
		}
		if !utf8.ValidString(text) {
			return
		}
		keys := keysOf([]Column{{Name: "k"}}, text, "NULL").Keys
		got, _ := appendArray(nil, traits{delimiter: ','}, []byte(postgresArray([]document.Row{keys.Row(0), keys.Row(1)}, 0)))
		var back []string
		if err := json.Unmarshal(got, &back); err != nil || !slices.Equal(back, []string{text, "NULL"}) {
			t.Errorf("%q comes back as %s", text, got)
		}
	})
}
