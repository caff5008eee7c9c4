package file

import (
	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

var jsonOpenings = [...]string{
	document.Add:    `{"op":"add","reference":`,
	document.Update: `{"op":"update","reference":`,
	document.Remove: `{"op":"remove","reference":`,
}

func appendJSONLine(dst []byte, change document.Change) ([]byte, error) {
	dst = document.AppendQuoted(append(dst, jsonOpenings[change.Op]...), change.Reference)
	if change.Op != document.Remove {
		dst = append(append(dst, `,"fields":`...), change.Fields...)
	}
	if change.Op == document.Update && len(change.Clear) > 0 {
		dst = append(dst, `,"clear":[`...)
		for _, name := range change.Clear {
			dst = append(document.AppendQuoted(dst, name), ',')
		}
		dst[len(dst)-1] = ']'
	}
	return append(dst, "}\n"...), nil
}

// tornJSONLine finds a last line that opens as ours do and is not yet JSON.
func tornJSONLine(c contents) (int64, error) {
	start, err := c.lastLine("")
	if err != nil {
		return 0, err
	}
	for _, opening := range jsonOpenings {
		ours, err := c.mayOpen(start, opening)
		if err != nil {
			return 0, err
		}
		if !ours {
			continue
		}
		if line, err := c.read(start, c.size); err != nil || !gjson.ValidBytes(line) {
			return start, err
		}
	}
	return c.size, nil
}
