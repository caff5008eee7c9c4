package idol

import (
	"bytes"
	"encoding/xml"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

// appendXML appends a DOCUMENT element. It is made from the fields even for an XML
// template, whose own output may lack the reference or hold the end-of-data marker.
func appendXML(dst []byte, change document.Change) []byte {
	w := xmlWriter{dst, fromXML(change)}
	fields := gjson.ParseBytes(change.Fields)
	w.open("DOCUMENT", fields)
	w.markup("<DREREFERENCE>")
	w.text(change.Reference)
	w.markup("</DREREFERENCE>")
	for key, field := range fields.ForEach {
		if !strings.EqualFold(key.Str, databaseField) {
			w.member(key.Str, field)
		}
	}
	w.markup("</DOCUMENT>\n")
	return w.out
}

type xmlWriter struct {
	out []byte
	// nests says that objects are elements, with "@name" and "#text" as an XML
	// template gives them. Otherwise an object is JSON text, as it is in IDX.
	nests bool
}

func (w *xmlWriter) markup(parts ...string) {
	for _, part := range parts {
		w.out = append(w.out, part...)
	}
}

// text escapes # too, because IDOL looks for the end-of-data marker before it parses.
func (w *xmlWriter) text(text string) {
	for i, part := range strings.Split(text, "#") {
		if i > 0 {
			w.markup("&#35;")
		}
		buffer := bytes.NewBuffer(w.out)
		_ = xml.EscapeText(buffer, []byte(part)) // a Buffer takes all
		w.out = buffer.Bytes()
	}
}

func (w *xmlWriter) open(name string, value gjson.Result) {
	w.markup("<", name)
	if w.nests && value.IsObject() {
		seen := map[string]bool{}
		for key, field := range value.ForEach {
			if name, ok := strings.CutPrefix(key.Str, "@"); ok {
				for name = fieldName(name); seen[name]; {
					name += "_"
				}
				seen[name] = true
				w.markup(" ", name, `="`)
				w.text(text(field))
				w.markup(`"`)
			}
		}
	}
	w.markup(">")
}

func (w *xmlWriter) member(key string, field gjson.Result) {
	if w.nests && strings.HasPrefix(key, "@") {
		return
	}
	if w.nests && key == "#text" {
		w.text(text(field))
		return
	}
	name := fieldName(key)
	eachValue(field, func(value gjson.Result) {
		w.open(name, value)
		if w.nests && value.IsObject() {
			for key, field := range value.ForEach {
				w.member(key.Str, field)
			}
		} else {
			w.text(text(value))
		}
		w.markup("</", name, ">")
	})
}
