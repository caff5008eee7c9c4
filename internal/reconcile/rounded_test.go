package reconcile

import "testing"

func TestRoundedLikeness(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1.10,"b":"\u00e9"}`, `{"b":"é","a":1.1}`, true},
		{`{"a":[1e2,{"b":5}]}`, `{"a":[100.0,{"b":5.0}]}`, true},
		{`{"a":12345678901234567890.0123456789}`, `{"a":1.2345678901234567e19}`, true},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":1234567890.12}`, `{"a":1234567890.13}`, false},
		{`{"a":1,"b":2}`, `{"a":2,"b":1}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
		{`{"a":[]}`, `{"a":{}}`, false},
		{`{"a":null}`, `{}`, false},
	} {
		a, b := []byte(c.a), []byte(c.b)
		if same, digests := sameRounded(a, b), roundedDigest(a) == roundedDigest(b); same != c.same || digests != c.same {
			t.Errorf("%s and %s: same %t, equal digests %t", a, b, same, digests)
		}
	}
}
