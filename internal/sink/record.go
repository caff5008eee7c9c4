package sink

import "github.com/tablefeed/tablefeed/document"

var recordOpenings = [...]string{
	document.Add:    `"op":"add","reference":`,
	document.Update: `"op":"update","reference":`,
	document.Remove: `"op":"remove","reference":`,
}

// RecordOpening returns the text that AppendRecord starts with.
func RecordOpening(op document.Op) string { return recordOpenings[op] }

// AppendRecord appends the JSON members op, reference, fields and clear, the last
// two where they apply. The caller adds the braces, and any members of its own.
func AppendRecord(dst []byte, change document.Change) []byte {
	dst = document.AppendQuoted(append(dst, RecordOpening(change.Op)...), change.Reference)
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
	return dst
}
