package template

import (
	"regexp"
	"strings"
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
	xmlDeclaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*("1\.[01]"|'1\.[01]')(\s+encoding\s*=\s*["'][\w.-]+["'])?(\s+standalone\s*=\s*("yes"|"no"|'yes'|'no'))?\s*\?>`)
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
