package spill

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
)

// headerSize is the length that precedes each record, in memory and on disk.
const headerSize = 8

var errEnded = errors.New("record put after the end of the queue")

// A Queue is a FIFO of byte records between one writer and one reader
// goroutine. The writer never waits for the reader. OnDisk and Close may be
// called from any goroutine.
type Queue struct {
	dir  string
	wake chan struct{}
	// Here and not on the stack, from which they would escape at every call.
	putHeader, getHeader [headerSize]byte

	// mu is not held while the file is read or written. Every record in memory
	// is older than every unread record in the file.
	mu            sync.Mutex
	memory        ring
	file          *file
	read, written int64 // the unread part of the file
	end           error
	closed        bool
}

// NewQueue returns a queue that keeps up to memory bytes in memory and the rest
// in a file in dir, whose space is used again once the reader has caught up.
func NewQueue(dir string, memory int) *Queue {
	return &Queue{dir: dir, wake: make(chan struct{}, 1), memory: ring{limit: memory}}
}

// Put appends a copy of record. After an error the queue is as it was before.
func (q *Queue) Put(record []byte) error {
	defer q.signal()
	binary.LittleEndian.PutUint64(q.putHeader[:], uint64(len(record)))
	f, offset, err := q.place(record)
	if f == nil {
		return err
	}
	if err := f.write(q.putHeader[:], offset); err != nil {
		return err
	}
	if err := f.write(record, offset+headerSize); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.written = offset + headerSize + int64(len(record))
	return nil
}

// place stores the record in memory, or else returns where to write it.
func (q *Queue) place(record []byte) (f *file, offset int64, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return nil, 0, ErrClosed
	case q.end != nil:
		return nil, 0, errEnded
	case q.read == q.written:
		q.read, q.written = 0, 0
		if q.memory.reserve(headerSize + len(record)) {
			q.memory.write(q.putHeader[:])
			q.memory.write(record)
			return nil, 0, nil
		}
	}
	if q.file == nil {
		q.file, err = createFile(q.dir)
	}
	return q.file, q.written, err
}

// End says that no more records follow. After the last one Get returns err, or
// io.EOF if err is nil. Only the first call counts.
func (q *Queue) End(err error) {
	defer q.signal()
	if err == nil {
		err = io.EOF
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.end == nil {
		q.end = err
	}
}

// Get waits for the oldest record and returns it, in buf if that is large
// enough. With an error it returns buf emptied, and has consumed nothing.
func (q *Queue) Get(ctx context.Context, buf []byte) ([]byte, error) {
	for ctx.Err() == nil {
		record, ok, err := q.take(buf)
		if err != nil {
			return buf[:0], err
		}
		if ok {
			return record, nil
		}
		select {
		case <-q.wake:
		case <-ctx.Done():
		}
	}
	return buf[:0], ctx.Err()
}

// take is Get without the wait.
func (q *Queue) take(buf []byte) (record []byte, ok bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return nil, false, ErrClosed
	case q.memory.used > 0:
		q.memory.read(q.getHeader[:])
		record = q.sized(buf)
		q.memory.read(record)
		return record, true, nil
	case q.read == q.written:
		return nil, false, q.end
	}

	f, offset := q.file, q.read
	q.mu.Unlock()
	if err = f.read(q.getHeader[:], offset); err == nil {
		record = q.sized(buf)
		err = f.read(record, offset+headerSize)
	}
	q.mu.Lock()
	if q.closed {
		return nil, false, ErrClosed
	}
	if err != nil {
		return nil, false, err
	}
	q.read += headerSize + int64(len(record))
	return record, true, nil
}

// sized returns buf at the length of the record whose header was just read.
func (q *Queue) sized(buf []byte) []byte {
	n := int(binary.LittleEndian.Uint64(q.getHeader[:]))
	return slices.Grow(buf[:0], n)[:n]
}

// Ahead returns a queue that gives the remaining records of an ended one, and
// consumes none of them. It is of use until q is closed, and needs no Close.
func (q *Queue) Ahead() *Queue {
	q.mu.Lock()
	defer q.mu.Unlock()
	return &Queue{memory: q.memory, file: q.file, read: q.read, written: q.written, end: q.end}
}

// OnDisk returns how many bytes of the file are in use. Records that have been
// read still count until the reader has caught up; then it is 0.
func (q *Queue) OnDisk() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.read == q.written {
		return 0
	}
	return q.written
}

// Close discards the records and wakes a waiting reader with ErrClosed.
func (q *Queue) Close() {
	defer q.signal()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.file.close()
	q.file, q.memory, q.closed = nil, ring{}, true
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}
