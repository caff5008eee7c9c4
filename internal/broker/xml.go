package broker

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// An xmlReader checks what encoding/xml leaves to the reader of raw tokens, which
// are the only ones that keep their prefixes.
type xmlReader struct {
	checkRoot func(name string) error
	open      []*element
	root      *element // once it is closed
	// documents are the outermost DOCUMENT elements, up to the second.
	documents []*element
}

// parseXML gives the fields that a template of the same text would.
func parseXML(body []byte, checkRoot func(name string) error) (content, error) {
	text, start, err := inUTF8(body)
	if err != nil {
		return content{}, err
	}
	r := xmlReader{checkRoot: checkRoot}
	for decoder := xml.NewDecoder(bytes.NewReader(text[start:])); ; {
		rest := text[start+int(decoder.InputOffset()):]
		if bytes.HasPrefix(rest, []byte("<!DOCTYPE")) {
			return content{}, errors.New("the XML has a DOCTYPE, which is refused because it can define entities; have the sender leave it out")
		}
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return content{}, malformed("%.200s", strings.TrimPrefix(err.Error(), "XML syntax error "))
		}
		if err := r.take(token, bytes.HasPrefix(rest, []byte("<![CDATA["))); err != nil {
			return content{}, err
		}
	}
	switch {
	case len(r.open) > 0:
		return content{}, malformed("<%.100s> is not closed", r.open[len(r.open)-1].name)
	case r.root == nil:
		return content{}, malformed("it has no element")
	case len(r.documents) == 1:
		r.root = r.documents[0]
	}
	reference := r.root.takeReference()
	fields := r.root.appendObject(nil)
	return content{whole: fields, fields: fields, xml: text, reference: reference}, nil
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("the body is not well-formed XML: %s", strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"))
}

func (r *xmlReader) take(token xml.Token, cdata bool) error {
	switch token := token.(type) {
	case xml.StartElement:
		return r.start(token)
	case xml.EndElement:
		return r.end(fullName(token.Name))
	case xml.CharData:
		if len(r.open) > 0 {
			r.open[len(r.open)-1].addText(token, cdata)
		} else if cdata || len(bytes.Trim(token, space)) > 0 {
			return malformed("it has text outside the root element")
		}
	case xml.Directive:
		return malformed("it has a declaration that belongs in a DOCTYPE")
	case xml.ProcInst:
		if strings.EqualFold(token.Target, "xml") {
			return malformed("its <?xml declaration is faulty, or not at the very start")
		}
	}
	return nil
}

func (r *xmlReader) start(tag xml.StartElement) error {
	e := &element{name: fullName(tag.Name)}
	switch {
	case r.root != nil:
		return malformed("<%.100s> follows the root element", e.name)
	case len(r.open) == maxDepth:
		return errTooDeep
	case len(r.open) == 0:
		if err := r.checkRoot(e.name); err != nil {
			return err
		}
	default:
		parent := r.open[len(r.open)-1]
		e.inDocument = parent.inDocument
		parent.hasChildren, parent.isObject = true, true
	}
	if e.name == "DOCUMENT" && !e.inDocument {
		e.inDocument, r.documents = true, append(r.documents[:min(1, len(r.documents))], e)
	}
	seen := map[string]bool{}
	for _, attribute := range tag.Attr {
		name := fullName(attribute.Name)
		if seen[name] {
			return malformed("<%.100s> has the attribute %.100s twice", e.name, name)
		}
		if seen[name] = true; name != "xmlns" && attribute.Name.Space != "xmlns" {
			e.isObject = true
			e.addString("@"+name, attribute.Value)
		}
	}
	r.open = append(r.open, e)
	return nil
}

func (r *xmlReader) end(name string) error {
	if len(r.open) == 0 {
		return malformed("</%.100s> closes nothing", name)
	}
	e := r.open[len(r.open)-1]
	if e.name != name {
		return malformed("<%.100s> is closed by </%.100s>", e.name, name)
	}
	if r.open = r.open[:len(r.open)-1]; len(r.open) == 0 {
		r.root = e
	} else {
		r.open[len(r.open)-1].addChild(e)
	}
	return nil
}

func fullName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

// localName drops the prefix of an element's name, or of a field's.
func localName(name string) string {
	_, local, prefixed := strings.Cut(name, ":")
	switch {
	case !prefixed:
		return name
	case name[0] == '@':
		return "@" + local
	}
	return local
}
