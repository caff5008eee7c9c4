package document

import "testing"

func TestPatchMatches(t *testing.T) {
	const fields = `{"n":42,"s":"042","d":1.50,"list":[true,["deep"],null],"o":{"k":1},"a.b":"\u00e9","nil":null}`
	for _, tc := range []struct {
		name, value string
		want        bool
	}{
		{"n", `"42"`, true},
		{"n", `42.0`, false},
		{"s", `42`, false},
		{"d", `"1.50"`, true},
		{"d", `1.5`, false},
		{"list", `"true"`, true},
		{"list", `"deep"`, false},
		{"o", `1`, false},
		{"o.k", `1`, false},
		{"a.b", `"é"`, true},
		{"nil", `null`, false},
		{"missing", `""`, false},
	} {
		p := Patch{Match: []Field{{"n", []byte(`42`)}, {tc.name, []byte(tc.value)}}}
		if got := p.Matches([]byte(fields)); got != tc.want {
			t.Errorf("%s=%s matches: %t", tc.name, tc.value, got)
		}
	}
	if (Patch{}).Matches([]byte(fields)) {
		t.Error("a patch without keys matches")
	}
}

func TestPatchApply(t *testing.T) {
	p := Patch{Set: []Field{{`"`, []byte(`1`)}}, Refresh: []Field{{"a", []byte(`null`)}, {`"`, []byte(`2`)}}}
	for before, want := range map[string]string{
		`{}`:                        `{"\"":1}`,
		`{"\u0061":1,"b":[ 1.50 ]}`: `{"\u0061":null,"b":[ 1.50 ],"\"":1}`,
		`{ "\"": 1, "a": null }`:    `{ "\"": 1, "a": null }`,
	} {
		if got := string(p.Apply([]byte(before))); got != want {
			t.Errorf("%s became %s, want %s", before, got, want)
		}
	}
}
