package template

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	xmlEntity   = regexp.MustCompile(`^&(#x[0-9a-fA-F]+|#[0-9]+|\w+);`)
	xmlEntities = map[string]string{"amp": "&", "lt": "<", "gt": ">", "quot": `"`, "apos": "'"}
)

func (p *xmlParser) cdata(t *tag) error {
	start := p.at
	end, err := p.until("]]>")
	if err != nil {
		return err
	}
	p.markup("<![CDATA[")
	for _, part := range p.parts(start, end) {
		t.add(part)
		p.out = append(p.out, xmlPart{part, inCDATA})
	}
	p.markup("]]>")
	return nil
}

// characters adds text to t, up to one of the stop characters.
func (p *xmlParser) characters(t *tag, stop string, context xmlContext) error {
	for {
		n := strings.IndexAny(p.rest(), stop+"&")
		if n < 0 {
			n = len(p.rest())
		}
		for _, part := range p.parts(p.at, p.at+n) {
			if hole := p.hole(part.slot, asFields); hole >= 0 && context == inText {
				p.addSplice(t, hole)
				continue
			}
			if part.slot != noSlot {
				t.add(part)
				p.out = append(p.out, xmlPart{part, context})
				continue
			}
			if context == inAttribute { // as every XML reader does
				part.text = strings.ReplaceAll(strings.ReplaceAll(part.text, "\n", " "), "\t", " ")
			}
			t.addBare(part.text)
			// A value that ends in ]] must not meet a bare >.
			p.markup(strings.ReplaceAll(part.text, ">", "&gt;"))
		}
		if p.at += n; !strings.HasPrefix(p.rest(), "&") {
			return nil
		}
		entity := xmlEntity.FindString(p.rest())
		text := decodeEntity(strings.Trim(entity, "&;"))
		if text == "" {
			return p.errorf(p.at, "%s is not an entity of XML; write & as &amp;", excerpt(p.rest()))
		}
		t.add(part{text, noSlot})
		p.markup(entity)
		p.at += len(entity)
	}
}

// decodeEntity returns "" for an unknown name.
func decodeEntity(name string) string {
	digits, numeric := strings.CutPrefix(name, "#")
	if !numeric {
		return xmlEntities[name]
	}
	base := 10
	if hex, ok := strings.CutPrefix(digits, "x"); ok {
		digits, base = hex, 16
	}
	if n, err := strconv.ParseInt(digits, base, 32); err == nil && utf8.ValidRune(rune(n)) && inXML(rune(n)) {
		return string(rune(n))
	}
	return ""
}

func (t *tag) add(p part) {
	if t.last == 0 {
		t.first = len(t.text)
	}
	t.text = append(t.text, p)
	t.last = len(t.text)
}

// addBare adds literal text, of which white space at either end may be mere layout.
func (t *tag) addBare(text string) {
	core := strings.Trim(text, space)
	before, after, _ := strings.Cut(text, core)
	if before != "" {
		t.text = append(t.text, part{before, noSlot})
	}
	if core != "" {
		t.add(part{core, noSlot})
	}
	if after != "" {
		t.text = append(t.text, part{after, noSlot})
	}
}
