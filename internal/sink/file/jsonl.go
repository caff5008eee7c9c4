package file

import (
	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/sink"
)

func appendJSONLine(dst []byte, change document.Change) ([]byte, error) {
	return append(sink.AppendRecord(append(dst, '{'), change), "}\n"...), nil
}

// tornJSONLine finds a last line that opens as ours do and is not yet JSON.
func tornJSONLine(c contents) (int64, error) {
	start, err := c.lastLine("")
	if err != nil {
		return 0, err
	}
	for op := document.Add; op <= document.Remove; op++ {
		ours, err := c.mayOpen(start, "{"+sink.RecordOpening(op))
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
