package template

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A tag is an element of an XML skeleton.
type tag struct {
	name       string
	at         int // of its <
	attributes []member
	children   []*tag
	text       []part
	// first and last are the range of text from its first to its last part that is
	// not bare white space.
	first, last int
	// from and to are the range of the output that its content takes.
	from, to int
	end      int      // of its content in the skeleton
	splice   *element // if the tag only stands for a hole's elements
}

// An xmlParser reads a skeleton as XML in which a slot is a part of a text, of an
// attribute's value or of a CDATA section, and notes how to write it out again.
type xmlParser struct {
	*skeleton
	at  int
	out []xmlPart
}

var (
	xmlName        = regexp.MustCompile(`^[\pL_:][\pL\pN\pM_:.-]*`)
	xmlEntity      = regexp.MustCompile(`^&(#x[0-9a-fA-F]+|#[0-9]+|\w+);`)
	xmlDeclaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*("1\.[01]"|'1\.[01]')(\s+encoding\s*=\s*["'][\w.-]+["'])?(\s+standalone\s*=\s*("yes"|"no"|'yes'|'no'))?\s*\?>`)
	xmlEntities    = map[string]string{"amp": "&", "lt": "<", "gt": ">", "quot": `"`, "apos": "'"}
)

func compileXML(s *skeleton) (*layout, error) {
	for i, r := range s.text {
		if !inXML(r) {
			return nil, s.errorf(i, "XML cannot hold the character %U", r)
		}
	}
	p := xmlParser{skeleton: s, at: s.skipSpace(0)}
	if s.template.role != asDocument {
		return p.fragment()
	}
	if m := xmlDeclaration.FindStringSubmatch(p.rest()); m != nil {
		// The output is UTF-8, however the file was saved.
		p.markup(`<?xml version="1.0" encoding="UTF-8"` + m[3] + "?>\n")
		p.at += len(m[0])
	}
	var root *tag
	for p.at = p.skipSpace(p.at); p.at < len(p.text); p.at = p.skipSpace(p.at) {
		skipped, err := p.aside()
		switch {
		case skipped || err != nil:
		case p.text[p.at] != '<' || strings.HasPrefix(p.rest(), "</"):
			err = p.errorf(p.at, "%s stands outside the root element", excerpt(p.rest()))
		case root != nil:
			err = p.errorf(p.at, "%s; put all elements inside one <DOCUMENT>", oneHint)
		default:
			root, err = p.element(0)
		}
		if err != nil {
			return nil, err
		}
	}
	if root == nil {
		return nil, p.errorf(0, "the XML has no element; put the fields inside <DOCUMENT>")
	}
	return p.layout(root)
}

func (p *xmlParser) rest() string { return p.text[p.at:] }

func (p *xmlParser) markup(text string) {
	p.out = append(p.out, xmlPart{part{text, noSlot}, inMarkup})
}

// accept passes over text if it comes next.
func (p *xmlParser) accept(text string) bool {
	ok := strings.HasPrefix(p.rest(), text)
	if ok {
		p.at += len(text)
	}
	return ok
}

// until passes over the next closing and returns where it began.
func (p *xmlParser) until(closing string) (int, error) {
	n := strings.Index(p.rest(), closing)
	if n < 0 {
		return 0, p.errorf(p.at, "%s is missing", closing)
	}
	p.at += n + len(closing)
	return p.at - len(closing), nil
}

// aside drops a comment or copies a processing instruction, if one comes next.
func (p *xmlParser) aside() (found bool, err error) {
	switch start := p.at; {
	case p.accept("<!--"):
		_, err = p.until("-->")
	case p.accept("<?"):
		target := xmlName.FindString(p.rest())
		if _, err = p.until("?>"); err != nil {
			break
		}
		if text := p.text[start:p.at]; target == "" || strings.EqualFold(target, "xml") || strings.Contains(text, slotMark) {
			return true, p.errorf(start, "%s is malformed, misplaced or holds an action", excerpt(text))
		}
		p.markup(p.text[start:p.at])
	case p.accept("<!DOCTYPE"):
		err = p.errorf(start, "a DOCTYPE is not supported; remove it")
	default:
		return false, nil
	}
	return true, err
}

func (p *xmlParser) name() (string, error) {
	name := xmlName.FindString(p.rest())
	if strings.HasPrefix(p.rest()[len(name):], slotMark) {
		return "", p.errorf(p.at, "an action stands in a tag, outside quotes; %s", nameHint)
	}
	if name == "" {
		return "", p.errorf(p.at, "the XML needs a name, but has %s; write < in text as &lt;", excerpt(p.rest()))
	}
	p.at += len(name)
	return name, nil
}

func (p *xmlParser) element(depth int) (t *tag, err error) {
	if depth >= maxDepth {
		return nil, p.errorf(p.at, "the XML is %w", errTooDeep)
	}
	t = &tag{at: p.at}
	p.at++
	if t.name, err = p.name(); err != nil {
		return nil, err
	}
	p.markup("<" + t.name)
	for seen := map[string]bool{}; ; {
		p.at = p.skipSpace(p.at)
		if p.accept("/>") {
			p.markup("/>")
			t.from, t.to, t.end = len(p.out), len(p.out), p.at
			return t, nil
		}
		if p.accept(">") {
			p.markup(">")
			return t, p.content(t, depth)
		}
		if err := p.attribute(t, seen); err != nil {
			return nil, err
		}
	}
}

func (p *xmlParser) attribute(t *tag, seen map[string]bool) error {
	start := p.at
	name, err := p.name()
	if err != nil {
		return err
	}
	if seen[name] {
		return p.errorf(start, "<%s> has the attribute %s twice", t.name, name)
	}
	seen[name] = true
	p.at = p.skipSpace(p.at)
	assigned := p.accept("=")
	p.at = p.skipSpace(p.at)
	if !assigned || !p.accept(`"`) && !p.accept("'") {
		return p.errorf(start, `the attribute %s needs ="value"`, name)
	}
	quote := p.text[p.at-1 : p.at]
	p.markup(" " + name + "=" + quote)
	var value tag
	if err := p.characters(&value, quote+"<", inAttribute); err != nil {
		return err
	}
	if !p.accept(quote) {
		return p.errorf(start, "the attribute %s has no closing quote, or a < that should be &lt;", name)
	}
	p.markup(quote)
	if name != "xmlns" && !strings.HasPrefix(name, "xmlns:") {
		t.attributes = append(t.attributes, newMember("@"+name, element{parts: value.text}))
	}
	return nil
}

func (p *xmlParser) content(t *tag, depth int) error {
	t.from = len(p.out)
	for {
		if err := p.characters(t, "<", inText); err != nil {
			return err
		}
		t.to, t.end = len(p.out), p.at
		skipped, err := p.aside()
		switch {
		case skipped:
		case p.at == len(p.text):
			return p.errorf(t.at, "<%s> is not closed", t.name)
		case p.accept("</"):
			return p.closing(t)
		case p.accept("<![CDATA["):
			err = p.cdata(t)
		default:
			var child *tag
			child, err = p.element(depth + 1)
			t.children = append(t.children, child)
		}
		if err != nil {
			return err
		}
	}
}

func (p *xmlParser) closing(t *tag) error {
	name, err := p.name()
	if err != nil {
		return err
	}
	if p.template.role != asDocument && p.rest() == ">" && t.at > 0 { // the tag that encloses a fragment
		return p.errorf(t.at, "<%s> is not closed", t.name)
	}
	if p.at = p.skipSpace(p.at); name != t.name || !p.accept(">") {
		return p.errorf(t.end, "the XML needs </%s>, but has %s", t.name, excerpt(p.text[t.end:]))
	}
	p.markup("</" + name + ">")
	return nil
}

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
