package document

import (
	"encoding/base64"
	"unicode/utf8"
)

// AppendJSON appends v as a JSON value. Text must be valid UTF-8; see Valid.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case Null:
		return append(dst, "null"...)
	case Text, Time:
		return AppendQuoted(dst, v.Data)
	case Binary:
		return append(v.AppendText(append(dst, '"')), '"')
	default:
		return append(dst, v.Data...)
	}
}

// AppendText appends v as plain text: nothing for NULL, and base64 for binary.
func (v Value) AppendText(dst []byte) []byte {
	if v.Kind == Binary {
		return base64.StdEncoding.AppendEncode(dst, v.Data)
	}
	return append(dst, v.Data...)
}

// String returns v as plain text.
func (v Value) String() string {
	if v.Kind == Binary {
		return string(v.AppendText(nil))
	}
	return string(v.Data)
}

// Valid reports whether v can stand in a document unchanged.
func (v Value) Valid() bool { return v.Kind == Binary || utf8.Valid(v.Data) }

// AppendQuoted appends text as a JSON string.
func AppendQuoted[T string | []byte](dst []byte, text T) []byte {
	return append(AppendEscaped(append(dst, '"'), text), '"')
}

// AppendEscaped appends text as the inside of a JSON string. Most of a
// document's bytes pass through here, so it tests eight at a time.
func AppendEscaped[T string | []byte](dst []byte, text T) []byte {
	start := 0
	for i := 0; i < len(text); i++ {
		for i+8 <= len(text) && plain(text[i:i+8]) {
			i += 8
		}
		for i < len(text) && escapes[text[i]] == "" {
			i++
		}
		if i < len(text) {
			dst = append(append(dst, text[start:i]...), escapes[text[i]]...)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

// plain reports whether eight bytes are free of quotes, backslashes and controls.
func plain[T string | []byte](b T) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	_ = b[7]
	w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
		uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
	return ((w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&^w&highs == 0
}

var escapes = func() (table [256]string) {
	const hex = "0123456789abcdef"
	for c := range 0x20 {
		table[c] = `\u00` + hex[c>>4:][:1] + hex[c&15:][:1]
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()
