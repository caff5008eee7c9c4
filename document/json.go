package document

import (
	"encoding/base64"
	"encoding/binary"
	"math/bits"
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

// AppendEscaped appends text as the inside of a JSON string.
func AppendEscaped[T string | []byte](dst []byte, text T) []byte {
	for rest := []byte(text); ; {
		n := plainPrefix(rest)
		if dst = append(dst, rest[:n]...); n == len(rest) {
			return dst
		}
		dst, rest = append(dst, escapes[rest[n]]...), rest[n+1:]
	}
}

// plainPrefix counts the bytes before the first quote, backslash or control. Most
// of a document passes through here, so it tests eight at a time.
func plainPrefix(text []byte) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n <= len(text)-8; n += 8 {
		w := binary.LittleEndian.Uint64(text[n : n+8])
		// A borrow can flag a byte wrongly only after one that is flagged rightly.
		if found := ((w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) &^ w & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && escapes[text[n]] == "" {
		n++
	}
	return n
}

var escapes = func() (table [256]string) {
	const hex = "0123456789abcdef"
	for c := range 0x20 {
		table[c] = `\u00` + hex[c>>4:][:1] + hex[c&15:][:1]
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()
