package file

import "github.com/tablefeed/tablefeed/internal/sink"

// tornIDX finds a last document that has no end.
func tornIDX(c contents) (int64, error) {
	opened, err := c.lastLine(sink.IDXOpening)
	if err != nil {
		return 0, err
	}
	if closed, err := c.lastLine(sink.IDXClosing); err != nil || opened > closed {
		return opened, err
	}
	start, err := c.lastLine("")
	if err != nil {
		return 0, err
	}
	if ours, err := c.mayOpen(start, sink.IDXOpening); err != nil || ours {
		return start, err
	}
	return c.size, nil
}
