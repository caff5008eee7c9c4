package document

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func checkQuoted(t *testing.T, text string) {
	t.Helper()
	quoted := AppendQuoted([]byte("before"), text)
	if fromBytes := AppendQuoted([]byte("before"), []byte(text)); !bytes.Equal(quoted, fromBytes) {
		t.Fatalf("a string gives %s, and bytes give %s", quoted, fromBytes)
	}
	var got string
	want := string([]rune(text)) // encoding/json reads each invalid byte as U+FFFD
	if err := json.Unmarshal(bytes.TrimPrefix(quoted, []byte("before")), &got); err != nil || got != want {
		t.Fatalf("%q became %s, which reads as %q (%v)", text, quoted, got, err)
	}
	if utf8.Valid(quoted) != TextValue(text).Valid() {
		t.Fatalf("Valid is wrong about %q", text)
	}
}

func TestEveryByteIsEscapedAtEveryOffset(t *testing.T) {
	for c := range 256 {
		for offset := range 18 {
			checkQuoted(t, strings.Repeat("a", offset)+string([]byte{byte(c)})+strings.Repeat("é", 5))
		}
	}
}

func FuzzAppendQuoted(f *testing.F) {
	for _, seed := range []string{"", `12345678"`, "商品😀\x00\u2028", `\\\\\\\\\`, "caf\xe9 \x7f\x1f !#[]"} {
		f.Add(seed)
	}
	f.Fuzz(checkQuoted)
}

func TestValueAsJSONAndText(t *testing.T) {
	for _, c := range []struct {
		kind             Kind
		data, json, text string
	}{
		{Null, "", "null", ""},
		{Text, `{"a"}`, `"{\"a\"}"`, `{"a"}`},
		{Integer, "-9007199254740993", "-9007199254740993", "-9007199254740993"},
		{Number, "0.2150", "0.2150", "0.2150"},
		{Bool, "true", "true", "true"},
		{Time, "1979-03-21", `"1979-03-21"`, "1979-03-21"},
		{JSON, `[1,null]`, `[1,null]`, `[1,null]`},
		{Binary, "\xff\x00", `"/wA="`, "/wA="},
	} {
		v := Value{c.kind, []byte(c.data)}
		if string(v.AppendJSON(nil)) != c.json || string(v.AppendText(nil)) != c.text || v.String() != c.text || !v.Valid() {
			t.Errorf("%v: got %s and %s", c.kind, v.AppendJSON(nil), v)
		}
	}
}
