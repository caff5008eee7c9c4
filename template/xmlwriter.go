package template

import (
	"bytes"
	"strings"

	"github.com/tablefeed/tablefeed/document"
)

type xmlContext uint8

const (
	inMarkup xmlContext = iota // written as it is
	inText
	inAttribute
	inCDATA
	inReference // stands for the whole reference, with its prefix
	inSplice    // stands for the elements of a hole, whose number is the slot
	inConstants // stands for Options.Constants; its text is the argument of addToXML
)

type xmlPart struct {
	part
	context xmlContext
}

// inXML reports whether XML 1.0 can hold r at all.
func inXML(r rune) bool {
	return r >= ' ' && r != 0xFFFE && r != 0xFFFF || r == '\t' || r == '\n' || r == '\r'
}

// xmlEscapes has, for each context, what to write in place of a byte.
var xmlEscapes = func() (tables [inCDATA + 1][256]string) {
	for context := range tables {
		for c := range ' ' {
			if !inXML(c) {
				tables[context][c] = "\uFFFD"
			}
		}
	}
	text, attribute := &tables[inText], &tables[inAttribute]
	text['&'], text['<'], text['>'], text['\r'] = "&amp;", "&lt;", "&gt;", "&#13;"
	*attribute = *text
	attribute['"'], attribute['\''], attribute['\n'], attribute['\t'] = "&quot;", "&apos;", "&#10;", "&#9;"
	tables[inCDATA]['\r'], tables[inCDATA]['>'] = "]]>&#13;<![CDATA[", ">"
	return tables
}()

// xmlSpecial has a 1 for each byte that appendXML may have to act on.
var xmlSpecial = func() (table [256]byte) {
	for c, escape := range xmlEscapes[inAttribute] {
		if escape != "" || c == 0xEF {
			table[c] = 1
		}
	}
	return table
}()

func (w *writer) xml(out []byte, parts []xmlPart, reference string) []byte {
	for _, p := range parts {
		switch {
		case p.context == inMarkup:
			out = append(out, p.text...)
		case p.context == inReference:
			out = appendXML(out, reference, inText)
		case p.context == inSplice:
			out = append(out, w.fills[p.slot].xml...)
		case p.context == inConstants:
			if w.constants != nil {
				out = w.constants.addToXML(out, p.text)
			}
		case p.slot == noSlot:
			out = appendXML(out, p.text, p.context)
		case !w.admit(out, w.slots[p.slot]):
		case w.slots[p.slot].Kind == document.Binary:
			out = w.slots[p.slot].AppendText(out)
		default:
			out = appendXML(out, w.slots[p.slot].Data, p.context)
		}
	}
	return out
}

// appendXML escapes valid UTF-8.
func appendXML[T string | []byte](out []byte, text T, context xmlContext) []byte {
	escapes, done := &xmlEscapes[context], 0
	for i := 0; i < len(text); i++ {
		for i+4 < len(text) && xmlSpecial[text[i]]|xmlSpecial[text[i+1]]|xmlSpecial[text[i+2]]|xmlSpecial[text[i+3]] == 0 {
			i += 4
		}
		c := text[i]
		if c == 0xEF && text[i+1] == 0xBF && text[i+2] >= 0xBE { // U+FFFE and U+FFFF
			out, done = append(append(out, text[done:i]...), "\uFFFD"...), i+3
		}
		if escapes[c] == "" {
			continue
		}
		out, done = append(out, text[done:i]...), i+1
		if context == inCDATA && c == '>' && bytes.HasSuffix(out, []byte("]]")) {
			out = append(out, "]]><![CDATA["...)
		}
		out = append(out, escapes[c]...)
	}
	return append(out, text[done:]...)
}

// joinMarkup merges neighbouring markup, so that it is written in one step.
func joinMarkup(parts []xmlPart) (joined []xmlPart) {
	for i := 0; i < len(parts); {
		if parts[i].context != inMarkup {
			joined, i = append(joined, parts[i]), i+1
			continue
		}
		var text strings.Builder
		for ; i < len(parts) && parts[i].context == inMarkup; i++ {
			text.WriteString(parts[i].text)
		}
		joined = append(joined, xmlPart{part{text.String(), noSlot}, inMarkup})
	}
	return joined
}
