package document

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // the command line is read later, and can override it
	}
	os.Exit(m.Run())
}

func TestMerge(t *testing.T) {
	const stored = `{"DRECONTENT":"é","a":{"x":1},"b":1.10,"c.d":9007199254740993}`
	for _, c := range []struct {
		name, fields string
		clear        []string
		want         string
	}{
		{"other content replaces", `{"DRECONTENT":"new"}`, nil, `{"DRECONTENT":"new"}`},
		{"the same content, however escaped, keeps the rest", `{"DRECONTENT":"\u00e9"}`, []string{"a"}, `{"b":1.10,"c.d":9007199254740993,"DRECONTENT":"\u00e9"}`},
		{"a field is set whole", `{"\u0061":{"y":2}}`, []string{"c.d"}, `{"DRECONTENT":"é","b":1.10,"\u0061":{"y":2}}`},
		{"empty content is none", `{"DRECONTENT":""}`, nil, stored},
		{"null content is none", `{"DRECONTENT":null}`, nil, stored},
		{"content is never cleared", `{}`, []string{ContentField}, stored},
	} {
		update := Change{Op: Update, Fields: []byte(c.fields), Clear: c.clear}
		if got := Merge([]byte(stored), update); string(got) != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
		if got := Merge(nil, update); string(got) != c.fields {
			t.Errorf("%s: a missing document became %s", c.name, got)
		}
	}
}

func TestMergeSeesEveryDigitOfNumericContent(t *testing.T) {
	update := Change{Op: Update, Fields: []byte(`{"DRECONTENT":0.10000000000000000002}`)}
	if got := Merge([]byte(`{"DRECONTENT":0.10000000000000000001,"a":1}`), update); string(got) != string(update.Fields) {
		t.Errorf("got %s", got)
	}
}

var anyChange = rapid.Custom(func(t *rapid.T) Change {
	c := Change{Op: rapid.SampledFrom([]Op{Update, Update, Update, Add, Remove}).Draw(t, "op"), Reference: "r"}
	if c.Op == Remove {
		return c
	}
	fields := map[string]json.RawMessage{}
	for _, name := range []string{ContentField, "a", `b."`} {
		switch value := rapid.SampledFrom([]string{"absent", "clear", `"x"`, `"y"`, `""`, "null", `{"n":1}`}).Draw(t, name); {
		case value == "clear" && c.Op == Update:
			c.Clear = append(c.Clear, name)
		case value != "clear" && value != "absent":
			fields[name] = json.RawMessage(value)
		}
	}
	c.Fields, _ = json.Marshal(fields)
	return c
})

func apply(stored []byte, c Change) []byte {
	if c.Op == Update {
		return Merge(stored, c)
	}
	return c.Fields
}

func decode(t *rapid.T, fields []byte) (object map[string]any) {
	if fields == nil {
		return nil
	}
	if err := json.Unmarshal(fields, &object); err != nil || len(object) != len(members(fields)) {
		t.Fatalf("%s is invalid or has a key twice (%v)", fields, err)
	}
	return object
}

func TestFoldHasTheEffectOfItsChangesInTurn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			stored := anyChange.Draw(t, "stored").Fields
			pending := anyChange.Draw(t, "first")
			want := apply(stored, pending)
			for _, next := range rapid.SliceOfN(anyChange, 1, 4).Draw(t, "rest") {
				want = apply(want, next)
				folded, ok := Fold(pending, next)
				if !ok {
					if pending.Op != Update || next.Op != Update {
						t.Fatalf("%v and %v do not fold", pending.Op, next.Op)
					}
					stored, folded = apply(stored, pending), next
				}
				pending = folded
			}
			if diff := cmp.Diff(decode(t, want), decode(t, apply(stored, pending))); diff != "" || pending.Reference != "r" {
				t.Fatalf("%+v\n%s", pending, diff)
			}
			for _, name := range pending.Clear {
				if _, set := decode(t, pending.Fields)[name]; set {
					t.Fatalf("%s both sets and clears %s", pending.Fields, name)
				}
			}
		}
	})
}
