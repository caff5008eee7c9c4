package eventhub

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/config"
)

func newHub(t testing.TB, subscriptions string, acls map[string][]string) *Hub {
	t.Helper()
	h, err := New(config.EventHub{Username: "hub", Subscriptions: subscriptions, ACLs: acls})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// render spoils the row afterwards, as its source would by reusing it.
func render(h *Hub, eventType, body string) (document.Change, error) {
	rows := &document.Rows{Columns: broker.Columns}
	broker.Message{EventType: eventType, Body: []byte(body)}.AppendTo(rows)
	event := h.Event(rows.Row(0))
	change, _, err := event.Task.Render([]byte("earlier"), event.Row)
	clear(rows.Buffer())
	return change, err
}

// describe writes each patch as its match, its set and its refresh.
func describe(patches []document.Patch) string {
	var words []string
	for _, p := range patches {
		for i, fields := range [][]document.Field{p.Match, p.Set, p.Refresh} {
			for _, f := range fields {
				words = append(words, [...]string{"?", "", "~"}[i]+f.Name+"="+string(f.Value))
			}
		}
	}
	return strings.Join(words, " ")
}

func TestEvents(t *testing.T) {
	const found, by = `?DocumentType="D" ?M3_K=1 `, `ModifiedBy="hub"`
	acls := map[string][]string{"d": {"AAcl", "7-true"}, "open": nil}
	for _, test := range []struct{ name, entries, body, search, want string }{
		{
			"the vendor's example", example, `{"ITNO":"4711","DIM2":"North","DIVI":"AAA","Other":1}`, `/ADCSupInv[@M3_CONO="4711"]`,
			`?DocumentType="ADCSupInv" ?M3_CONO="4711" ADC_TotalAmount="4711" M3_DIM2="North" ACL="AAAAcl" ` + by,
		},
		{"no update maps", "M3:MITMAS:U,D,K", "\n{ \"K\" : 1 ,\n \"\\u00e9\": [1, 2], \"N\": null }", `/D[@M3_K="1"]`, found + by + ` ~M3_K=1 ~M3_é=[1,2] ~M3_N=null`},
		{"spaces on one line", "M3:MITMAS:U,D,K:V", `{ "K" : 1 , "V" : { "a" : 1 } }`, `/D[@M3_K="1"]`, found + `M3_V={ "a" : 1 } ` + by},
		{"missing, null and empty", "M3:MITMAS:U,D,K:A,B,C", `{"K":1,"a":1,"B":null,"C":""}`, `/D[@M3_K="1"]`, found + `M3_B=null M3_C="" ` + by},
		{
			"values stay data", "M3:MITMAS:U,D,a=K,b=_id:V", `{"K":"\"] OR [\u0000","_id":9007199254740993,"V":0.10000000000000000001}`,
			`/D[@a="\"] OR [\u0000" AND @b="9007199254740993"]`, `?DocumentType="D" ?a="\"] OR [\u0000" ?b=9007199254740993 M3_V=0.10000000000000000001 ` + by,
		},
		{"a listed ACL", "M3:MITMAS:U,D,K:V:{A}-{B}", `{"K":1,"A":7,"B":true}`, `/D[@M3_K="1"]`, found + `ACL="7-true" ` + by},
		{"a fixed ACL", "M3:MITMAS:U,D,K:K:AAcl", `{"K":1}`, `/D[@M3_K="1"]`, found + `M3_K=1 ACL="AAcl" ` + by},
		{"an unlisted ACL", "M3:MITMAS:U,D,K:K:{A}Acl", `{"K":1,"A":"a"}`, `/D[@M3_K="1"]`, found + `M3_K=1 ` + by},
		{"an empty list", "M3:MITMAS:U,Open,K:V:{K}", `{"K":"\""}`, `/Open[@M3_K="\""]`, `?DocumentType="Open" ?M3_K="\"" ACL="\"" ` + by},
		{
			"several entries", "M3:MITMAS:UC,D,K:a=V;M3:MITMAS:C,D,K:b=V;M3:MITMAS:U,D,K:c=X;M3:MITMAS:U,E,V:d=K", `{"K":1,"V":2}`,
			`/D[@M3_K="1"] | /E[@M3_V="2"]`, found + `a=2 ` + by + ` ?DocumentType="E" ?M3_V=2 d=1 ` + by,
		},
	} {
		change, err := render(newHub(t, test.entries, acls), "M3:MITMAS:U", test.body)
		if got := describe(change.Patches); err != nil || change.Op != document.Update || change.Reference != test.search || got != test.want {
			t.Errorf("%s: %v\ngot  %s %s\nwant %s %s", test.name, err, change.Reference, got, test.search, test.want)
		}
	}
}

func TestKeyWithoutAValueNamesNothing(t *testing.T) {
	for member, flaw := range map[string]string{
		`"x":1`: "is missing", `"X":null`: "is null", `"X":""`: "is empty", `"X":[1]`: "is a list", `"X":{}`: "is a list or an object",
		`"X":"` + strings.Repeat("x", maxKeyValue+1) + `"`: "has more than 4096 bytes",
	} {
		body := `{"K":1,` + member + `}`
		change, err := render(newHub(t, "P:T:U,D,K;P:T:U,D,K,X", nil), "P:T:U", body)
		if err == nil || !strings.HasPrefix(err.Error(), "the search key X of entry 2 "+flaw) || change.Patches != nil || change.Reference != "" {
			t.Errorf("%s: %v, %v", flaw, change, err)
		}
		change, err = render(newHub(t, "P:T:U,D,K:K:{K}and{X}", nil), "P:T:U", body)
		if got := describe(change.Patches); err != nil || got != `?DocumentType="D" ?M3_K=1 M3_K=1 ModifiedBy="hub"` {
			t.Errorf("%s in an ACL: %s, %v", flaw, got, err)
		}
	}
}

func TestFaults(t *testing.T) {
	h := newHub(t, "P:T:U,D,K:V", nil)
	for _, test := range []struct{ eventType, body, want string }{
		{"P:T:C", `{"K":1,"V":1}`, `no entry of Subscriptions takes events of the type "P:T:C"`},
		{"", `{"K":1,"V":1}`, `no entry`},
		{"P:T:U", ``, "the body is empty"},
		{"P:T:U", `[1]`, "not an object"},
		{"P:T:U", `{"K":1,"K":2,"V":1}`, "twice"},
		{"P:T:U", `{"K":1,"v":1}`, "such as V, so it changes nothing"},
	} {
		if change, err := render(h, test.eventType, test.body); err == nil || !strings.Contains(err.Error(), test.want) || change.Patches != nil {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
	rows := &document.Rows{Columns: []string{"id"}}
	rows.Append(document.TextValue("1"))
	if _, _, err := h.Task().Render(nil, rows.Row(0)); err == nil {
		t.Error("a table's row was taken for an event")
	}
}

func TestMisspeltTypeDoesNotLiftItsACLs(t *testing.T) {
	acls := map[string][]string{"adcsupinvv": {"A"}}
	if _, err := New(config.EventHub{Subscriptions: example, ACLs: acls}); err == nil || !strings.Contains(err.Error(), "no entry uses the ACLs of [adcsupinvv]") {
		t.Error(err)
	}
	newHub(t, example+"P:T:U,ADCSupInvv,K", acls)
	acls["adcsupinv"] = nil
	newHub(t, example, acls)
}

func TestTypesAndSamples(t *testing.T) {
	h := newHub(t, "P:T:UC,D,K:a=K,V:{A}x;P:T:U,E,L", nil)
	var got []string
	for _, m := range h.Samples() {
		got = append(got, m.EventType+string(m.Body))
	}
	const first = `{"K":"sample-K","V":"sample-V","A":"sample-A"`
	if diff := cmp.Diff([]string{"P:T:C" + first + "}", "P:T:U" + first + `,"L":"sample-L"}`}, got); diff != "" || !slices.Equal(h.Types(), []string{"P:T:C", "P:T:U"}) {
		t.Error(diff, h.Types())
	}
	if types := newHub(t, "", nil).Types(); len(types) > 0 {
		t.Error(types)
	}
}

// A refuser refuses every patch for the document type Bad, or else fails with err.
type refuser struct {
	fetchtask.Index
	got []document.Patch
	err error
}

func (r *refuser) Patch(_ context.Context, patches []document.Patch) (refusals []fetchtask.Refusal, err error) {
	r.got = patches
	for i, p := range patches {
		if string(p.Match[0].Value) == `"Bad"` {
			refusals = append(refusals, fetchtask.Refusal{Index: i, Reason: p.Set[0].Name})
		}
	}
	return refusals, r.err
}

func TestSinkKeepsOrderAndRefusesAnEventOnce(t *testing.T) {
	h := newHub(t, "P:T:CU,D,K:a=K;P:T:CU,D,K:b=K;P:T:U,Bad,K:c=K;P:T:U,Bad,K:d=K", nil)
	var changes []document.Change
	var want []document.Patch
	for _, eventType := range []string{"P:T:C", "P:T:U", "P:T:C"} {
		change, _ := render(h, eventType, `{"K":1}`)
		changes, want = append(changes, change), append(want, change.Patches...)
	}
	index := &refuser{}
	refusals, err := Sink(index).Apply(t.Context(), changes)
	if diff := cmp.Diff([]fetchtask.Refusal{{Index: 1, Reason: "c"}}, refusals) + cmp.Diff(want, index.got); diff != "" || err != nil || len(want) != 8 {
		t.Error(diff, err)
	}
	index.err = errors.New("away")
	if refusals, err := Sink(index).Apply(t.Context(), changes); refusals != nil || !errors.Is(err, index.err) {
		t.Error(refusals, err)
	}
	if _, folds := Sink(index).(fetchtask.Index); folds {
		t.Error("the loop would fold and reorder the events")
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"K":1,"V":{"a":[null]},"A":"x"}`)
	f.Add("\ufeff {\"\\u004b\" : \"\\ud800\" ,\n\"V\":-1e5}")
	h := newHub(f, "P:T:U,D,K;P:T:U,D,K:V:{A}x", nil)
	f.Fuzz(func(t *testing.T, body string) {
		change, err := render(h, "P:T:U", body)
		if err != nil {
			return
		}
		if !utf8.ValidString(change.Reference) || strings.ContainsAny(change.Reference, "\x00\n") {
			t.Errorf("reference %q", change.Reference)
		}
		for _, p := range change.Patches {
			for _, field := range slices.Concat(p.Match, p.Set, p.Refresh) {
				if len(p.Match) != 2 || !json.Valid(field.Value) || !utf8.ValidString(field.Name+string(field.Value)) || slices.Contains(field.Value, '\n') {
					t.Errorf("%q in %s", field.Value, describe(change.Patches))
				}
			}
		}
	})
}
