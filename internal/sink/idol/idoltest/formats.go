package idoltest

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// parseIDX takes "#DRE" in any case and anywhere for the start of a directive.
func parseIDX(data string) (documents []Document, err error) {
	data, opened := strings.CutPrefix(strings.TrimSuffix(data, "\n"), "#DRE")
	if !opened || strings.Contains(data, "\x00") {
		return nil, errors.New("the data is not IDX")
	}
	var d *Document
	for directive := range strings.SplitSeq(data, "\n#DRE") {
		name, value := directive, ""
		if i := strings.IndexAny(directive, " \n"); i >= 0 {
			name, value = directive[:i], directive[i+1:]
		}
		oneLine := !strings.ContainsAny(value, "\r\n")
		switch {
		case hasMark(value):
			return nil, fmt.Errorf("%.100q could be read as two directives", directive)
		case name == "REFERENCE" && d == nil && oneLine:
			d = &Document{Reference: strings.TrimSpace(value), Fields: make([]Field, 0, 6)}
		case d == nil:
			return nil, fmt.Errorf("#DRE%.100s stands outside a document", directive)
		case directive == "ENDDOC":
			documents, d = append(documents, *d), nil
		case name == "FIELD":
			name, value, _ = strings.Cut(value, `="`)
			value, closed := strings.CutSuffix(value, `"`)
			if !closed || !validName(name) || strings.Contains(value, "\"\n") || strings.Contains(value, "\"\r") {
				return nil, fmt.Errorf("#DRE%.100s is not one field", directive)
			}
			d.Fields = append(d.Fields, Field{name, value})
		case name == "CONTENT", name == "TITLE",
			oneLine && (name == "DATE" || name == "DBNAME" || name == "SECTION" || name == "STORECONTENT"):
			d.Fields = append(d.Fields, Field{"DRE" + name, value})
		default:
			return nil, fmt.Errorf("#DRE%.100s is unknown or out of place", directive)
		}
	}
	if d != nil {
		return nil, errors.New("#DREENDDOC is missing")
	}
	return documents, nil
}

func hasMark(text string) bool {
	for found := true; found; {
		if _, text, found = strings.Cut(text, "#"); hasPrefixFold(text, "DRE") {
			return true
		}
	}
	return false
}

func validName(name string) bool {
	return name != "" && !strings.ContainsAny(name[:1], "0123456789.-") && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && !strings.ContainsRune("_.-", r)
	})
}

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []element  `xml:",any"`
}

func parseXML(data string) (documents []Document, err error) {
	for decoder := xml.NewDecoder(strings.NewReader(data)); ; {
		var e element
		switch err := decoder.Decode(&e); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case e.XMLName.Local != "DOCUMENT", len(e.Children) == 0, e.Children[0].XMLName.Local != "DREREFERENCE":
			return nil, errors.New("each document must be a DOCUMENT that starts with DREREFERENCE")
		}
		reference := e.Children[0].Text
		e.Children = e.Children[1:]
		documents = append(documents, Document{reference, e.appendFields(nil, "")})
	}
}

func (e element) appendFields(fields []Field, prefix string) []Field {
	for _, a := range e.Attributes {
		fields = append(fields, Field{prefix + "@" + a.Name.Local, a.Value})
	}
	for _, child := range e.Children {
		name := prefix + child.XMLName.Local
		if child.Text != "" || len(child.Children) == 0 {
			fields = append(fields, Field{name, child.Text})
		}
		fields = child.appendFields(fields, name+"/")
	}
	return fields
}
