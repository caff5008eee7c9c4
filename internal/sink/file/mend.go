package file

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/tablefeed/tablefeed/internal/sink"
)

// mend leaves the file ending in a line feed and in no unfinished record of
// ours, and returns its size. A confirmed record is whole, so it is never cut.
//
// Only its looks tell that an unfinished record is ours. It is therefore moved to
// a second file, not destroyed.
func mend(f *os.File, size int64, syntax format) (int64, error) {
	data := contents{f, size}
	keep, err := intact(data, syntax)
	if err != nil {
		return 0, err
	}
	if keep < size {
		if err := setAside(f.Name()+".torn", io.NewSectionReader(f, keep, size-keep)); err != nil {
			return 0, err
		}
		if err := cut(f, keep, size); err != nil {
			return 0, err
		}
	}
	if keep == 0 {
		return 0, nil
	}
	if last, err := data.read(keep-1, 1); err != nil || last[0] == '\n' {
		return keep, err
	}
	_, err = f.WriteString("\n")
	return keep + 1, err
}

// intact returns how much of the file to keep. After a power cut a file may have
// grown without its data, so zeros go too where they follow a record of ours.
func intact(c contents, syntax format) (int64, error) {
	data, err := c.withoutZeros()
	if err != nil {
		return 0, err
	}
	keep, err := syntax.torn(data)
	if err != nil || keep < data.size || keep == 0 {
		return keep, err
	}
	end, err := data.read(max(keep-blockSize, 0), blockSize)
	if err != nil || bytes.HasSuffix(bytes.TrimSuffix(end, []byte{'\n'}), []byte(syntax.closing)) {
		return keep, err
	}
	return c.size, nil
}

func setAside(path string, fragment io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, io.MultiReader(fragment, bytes.NewReader([]byte{'\n'})))
	return errors.Join(err, f.Sync(), f.Close(), sink.SyncName(path))
}

// cut shortens the file from size to keep, unless someone else has changed it.
func cut(f *os.File, keep, size int64) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() != size {
		return errors.New("another program is writing to the file")
	}
	return errors.Join(sink.Truncate(f, keep), f.Sync())
}

// contents is the first size bytes of a file, searched from the end.
type contents struct {
	file io.ReaderAt
	size int64
}

const blockSize = 4096

// read returns up to n bytes from offset.
func (c contents) read(offset, n int64) ([]byte, error) {
	data := make([]byte, max(min(n, c.size-offset), 0))
	_, err := io.ReadFull(io.NewSectionReader(c.file, offset, n), data)
	return data, err
}

func (c contents) withoutZeros() (contents, error) {
	for c.size > 0 {
		start := max(c.size-blockSize, 0)
		block, err := c.read(start, blockSize)
		if err != nil {
			return c, err
		}
		if c.size = start + int64(len(bytes.TrimRight(block, "\x00"))); c.size > start {
			break
		}
	}
	return c, nil
}

// lastLine returns the offset of the last line that starts with prefix, or -1.
// What follows the last line feed is a line, even if it is empty.
func (c contents) lastLine(prefix string) (int64, error) {
	pattern := []byte("\n" + prefix)
	for end := c.size; end > 0; end -= blockSize {
		start := max(end-blockSize, 0)
		block, err := c.read(start, end-start+int64(len(prefix)))
		if err != nil {
			return 0, err
		}
		if i := bytes.LastIndex(block, pattern); i >= 0 {
			return start + int64(i) + 1, nil
		}
	}
	if first, err := c.read(0, int64(len(prefix))); err != nil || string(first) == prefix {
		return 0, err
	}
	return -1, nil
}

// mayOpen reports whether the bytes at offset agree with opening as far as either goes.
func (c contents) mayOpen(offset int64, opening string) (bool, error) {
	head, err := c.read(offset, int64(len(opening)))
	return err == nil && string(head) == opening[:len(head)], err
}
