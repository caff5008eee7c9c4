package eventhub

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/broker"
	"github.com/tablefeed/tablefeed/internal/config"
)

const example = "M3:MITMAS:U,ADCSupInv,M3_CONO=ITNO:ADC_TotalAmount=ITNO,DIM2:{DIVI}Acl;"

// canonical writes entries with nothing left out.
func canonical(entries []*entry) string {
	list := func(maps []keyMap) string {
		var items []string
		for _, m := range maps {
			if m.attribute == defaultPrefix+m.key && len(m.attribute) > maxName {
				m.attribute = "" // too long to be written out
			}
			items = append(items, m.attribute+"="+m.key)
		}
		return strings.Join(items, ",")
	}
	var b strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&b, "%s:%s:%s,%s,%s:%s:", e.publisher, e.table, e.operations, e.documentType, list(e.search), list(e.update))
		for _, part := range e.acl {
			if b.WriteString(part.text); part.key != "" {
				b.WriteString("{" + part.key + "}")
			}
		}
		b.WriteString(";")
	}
	return b.String()
}

var spellings = map[string]string{
	"":                                     "",
	" ;;\n":                                "",
	example:                                "M3:MITMAS:U,ADCSupInv,M3_CONO=ITNO:ADC_TotalAmount=ITNO,M3_DIM2=DIM2:{DIVI}Acl;",
	"P:T:udcU,D,K":                         "P:T:CDU,D,M3_K=K::;",
	"P:T:U,D,=K,a=L:":                      "P:T:U,D,M3_K=K,a=L::;",
	"P:T:U,D,K::;":                         "P:T:U,D,M3_K=K::;",
	"P:T:U,D,K:=V:":                        "P:T:U,D,M3_K=K:M3_V=V:;",
	"P:T:U,D,K:V:myOwnACL":                 "P:T:U,D,M3_K=K:M3_V=V:myOwnACL;",
	"P:T:U,D,K:V:{A}x{ B }{C}":             "P:T:U,D,M3_K=K:M3_V=V:{A}x{B}{C};",
	"P:T:U,D,K:V: Team {A} B # why":        "P:T:U,D,M3_K=K:M3_V=V:Team {A} B;",
	"P:T:U,D,K\n        :V:{A};":           "P:T:U,D,M3_K=K:M3_V=V:{A};",
	"P:T:U,D,K,\nL:\nV\n;":                 "P:T:U,D,M3_K=K,M3_L=L:M3_V=V:;",
	"P:T:U,D,K:V:A\r\n  Q:T:U,E,L":         "P:T:U,D,M3_K=K:M3_V=V:A;Q:T:U,E,M3_L=L::;",
	"P:T:U,D,K;Q:T:U,E,L;":                 "P:T:U,D,M3_K=K::;Q:T:U,E,M3_L=L::;",
	"# a; b\n//P:T:U,D,K;\nQ:T:U,E,L":      "Q:T:U,E,M3_L=L::;",
	"é.*:T#1:U,Größe,a.b=@名":               "é.*:T#1:U,Größe,a.b=@名::;",
	" P : T\t: U ,\u00a0Due bill , a = K ": "P:T:U,Due bill,a=K::;",
}

func TestEntriesOnSeveralLines(t *testing.T) {
	entries, mistakes := parse(`# Items
M3:MITMAS:CU, ItemSheet, CONO, ITNO
M3:OCUSMA:U,  Contract,  Customer=CUNO
              : CustomerName=CUNM, TOWN
              : {DIVI}Acl`)
	const want = "M3:MITMAS:CU,ItemSheet,M3_CONO=CONO,M3_ITNO=ITNO::;M3:OCUSMA:U,Contract,Customer=CUNO:CustomerName=CUNM,M3_TOWN=TOWN:{DIVI}Acl;"
	if got := canonical(entries); got != want {
		t.Error(got, mistakes)
	}
}

func TestSpellings(t *testing.T) {
	for text, want := range spellings {
		if entries, mistakes := parse(text); mistakes != nil || canonical(entries) != want {
			t.Errorf("%q\ngot  %s %v\nwant %s", text, canonical(entries), mistakes, want)
		}
	}
}

var wrongEntries = map[string]string{
	"M3":                           `entry 1, position 3: expected ":" and the table, found the end`,
	":T:U,D,K":                     `entry 1, position 1: expected the publisher`,
	"P::U,D,K":                     `entry 1, position 3: expected the table, found ":U,D,K"`,
	"P:T,D,K":                      `entry 1, position 4: expected ":" and the operations`,
	"P:T:,D,K":                     `entry 1, position 5: expected the operations as letters`,
	"P:T:U2,D,K":                   `entry 1, position 5: expected the operations as letters, such as U or CUD, found "U2"`,
	"P:T:Update,D,K":               `entry 1, position 5: expected the operations as letters`,
	"P:T:U,,K":                     `entry 1, position 7: expected the document type`,
	"M3:MITMAS:U,ADCSupInv:ITNO;":  `entry 1, position 22: expected "," and a search key map, found ":ITNO;"`,
	"P:T:U,D,:V":                   `entry 1, position 9: expected a search key map`,
	"P:T:U,D,K,":                   `entry 1, position 11: expected a search key map`,
	"P:T:U,D,a=":                   `entry 1, position 11: expected the event's key after "="`,
	"P:T:U,D,a=b=c":                `entry 1, position 12: expected ",", ":" or ";"`,
	"P:T:U,Dé,K L":                 `entry 1, position 12: expected ",", ":" or ";", found "L"`,
	"P:T:U,D,K,=K":                 `entry 1, position 11: expected each attribute once, found M3_K again`,
	"P:T:U,D,_id=K":                `entry 1, position 9: expected another attribute than _id`,
	"P:T:U,D,DocumentType=K":       `entry 1, position 9: expected another attribute than DocumentType`,
	"P:T:U,D,K:_id=V":              `entry 1, position 11: expected another attribute than _id`,
	"P:T:U,D,K:DocumentType=V":     `entry 1, position 11: expected another attribute than DocumentType`,
	"P:T:U,D,K:ModifiedBy=V":       `entry 1, position 11: expected another attribute than ModifiedBy`,
	"P:T:U,D,K:ACL=V":              `entry 1, position 11: expected another attribute than ACL: set it with an ACL map`,
	"P:T:U,D,K:{A}":                `entry 1, position 11: expected an update key map`,
	"P:T:U,D,K::{A}":               `entry 1, position 12: expected update key maps before the ACL map`,
	"P:T:U,D,K:V:{A":               `entry 1, position 15: expected "}"`,
	"P:T:U,D,K:V:{}":               `entry 1, position 14: expected the event's key after "{"`,
	"P:T:U,D,K:V:'A'":              `entry 1, position 13: expected an ACL map without quotes`,
	"P:T:U,D,K:V:A}":               `entry 1, position 14: expected ";" after the ACL map`,
	"P:T:U,D,K:V:A Q:T:U,D,K":      `entry 1, position 16: expected ";" after the ACL map`,
	"P:T:U,D,K\xff":                `entry 1, position 10: expected`,
	"P:T:U,D,K;P:T":                `entry 2, position 14: expected`,
	"P:T:U,D,K\n  P:T:U,D":         `entry 2, position 10 on line 2 of the value: expected`,
	"P:T:U,D,K\n;Q:T:U,D,K":        `entry 2, position 1 on line 2 of the value: expected an entry, found a line that starts with ";"`,
	strings.Repeat("P", maxName+1): `entry 1, position 1: expected a name of at most 120 bytes`,
}

func TestWrongEntries(t *testing.T) {
	for text, want := range wrongEntries {
		_, err := New(config.EventHub{Subscriptions: text})
		if _, ok := errors.AsType[*fetchtask.TaskError](err); !ok || !strings.HasPrefix(err.Error(), "[EventHub] Subscriptions: "+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestEveryWrongEntryIsReported(t *testing.T) {
	for _, separator := range []string{";", "\n", ";\n"} {
		_, mistakes := parse(strings.Join([]string{"P:T:1,D,K", "P:T:U,D,K", "P:T:U,D,K::A", "P:T:U,D,K"}, separator))
		if len(mistakes) != 2 || !strings.HasPrefix(mistakes[0].Error(), "entry 1,") || !strings.HasPrefix(mistakes[1].Error(), "entry 3,") {
			t.Errorf("%q: %v", separator, mistakes)
		}
	}
}

func TestLimits(t *testing.T) {
	keys := func(n int) (list string) {
		for i := range n {
			list += fmt.Sprint(",K", i)
		}
		return list[1:]
	}
	for _, test := range []struct {
		limit int
		text  func(n int) string
	}{
		{maxEntries, func(n int) string { return strings.Repeat("P:T:U,D,K;", n) }},
		{maxSearchMaps, func(n int) string { return "P:T:U,D," + keys(n) }},
		{maxUpdateMaps, func(n int) string { return "P:T:U,D,K:" + keys(n) }},
		{maxACLParts, func(n int) string { return "P:T:U,D,K:V:" + strings.Repeat("{A}", n) }},
	} {
		_, within := parse(test.text(test.limit))
		if _, beyond := parse(test.text(test.limit + 1)); within != nil || len(beyond) != 1 || !strings.Contains(beyond[0].Error(), fmt.Sprint(" ", test.limit, " ")) {
			t.Errorf("limit %d: %v, and beyond it %v", test.limit, within, beyond)
		}
	}
	if _, mistakes := parse(strings.Repeat("x;", 1000)); len(mistakes) != maxMistakes+1 {
		t.Errorf("%d mistakes", len(mistakes))
	}
}

// FuzzParse checks that what is accepted survives being written out and gives
// usable events, and that what is refused is given a place.
func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{spellings, wrongEntries} {
		for text := range seeds {
			f.Add(text)
		}
	}
	placed := regexp.MustCompile(`^entry \d+, position \d+.*: expected `)
	f.Fuzz(func(t *testing.T, text string) {
		entries, mistakes := parse(text)
		if mistakes != nil {
			if entries != nil || !placed.MatchString(mistakes[0].Error()) {
				t.Fatal(entries, mistakes)
			}
			return
		}
		if again, mistakes := parse(canonical(entries)); canonical(again) != canonical(entries) {
			t.Fatalf("%s became %s %v", canonical(entries), canonical(again), mistakes)
		}
		h := newHub(t, text, nil)
		for _, m := range h.Samples() {
			change, err := render(h, m.EventType, string(m.Body))
			if err = errors.Join(err, broker.CheckEventType(m.EventType)); err != nil || len(change.Patches) != len(h.entries[m.EventType]) {
				t.Fatal(change, err)
			}
		}
	})
}
