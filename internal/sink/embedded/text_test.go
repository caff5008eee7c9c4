package embedded

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
)

// decodedText is appendText by way of encoding/json.
func decodedText(t *testing.T, dst []byte, d *json.Decoder) []byte {
	token, err := d.Token()
	must(t, err)
	switch token := token.(type) {
	case json.Delim:
		for d.More() {
			if token == '{' {
				decodedText(t, nil, d)
			}
			dst = decodedText(t, dst, d)
		}
		_, err := d.Token()
		must(t, err)
	case string:
		for _, r := range token {
			dst = appendRune(dst, r)
		}
		dst = append(dst, ' ')
	case json.Number, bool:
		dst = fmt.Append(dst, token, " ")
	}
	return dst
}

func FuzzText(f *testing.F) {
	for _, fields := range []string{
		`{"a":"b", "c" : [1.5e3,true,null,{"d":"null"}],"":"","e":false }`,
		`{"a\"":"x\"y\\\/\n\b\u0001\u00e9\u0022 \\u0041 é東` + "\x7f" + `"}`,
		`["\ud83e\udd70","\ud83e","\ud83ex","\udd70\ud83e\udd70","\ud83e\u0041"]`,
		`{"cut":"\u12`, `"\`, "\"\xff\"", `12`,
	} {
		f.Add([]byte(fields))
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		got := appendText(nil, fields)
		if !json.Valid(fields) {
			return
		}
		d := json.NewDecoder(bytes.NewReader(fields))
		d.UseNumber()
		if want := bytes.TrimRight(decodedText(t, nil, d), " "); !bytes.Equal(got, want) {
			t.Errorf("text %q, want %q", got, want)
		}
	})
}
