package reconcile

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/tablefeed/tablefeed/internal/spill"
)

const (
	listMemory = 1 << 20
	// Suspects are queued in blocks, since the queue's file has no buffer.
	blockSize = 64 << 10

	// A chunk is the suspects whose documents are in memory at once.
	chunkLength = 2000
	chunkBytes  = 2 << 20
)

// A route is the way in which a suspect is read from the database.
type route uint8

const (
	byKey       route = iota // Refresh
	byReference              // Lookup
	byScan                   // only a Scan can tell whether it exists
	nameless                 // it has no reference, so no index can have it and it is not read again
)

// A suspect is a document that may be wrong in the index.
type suspect struct {
	reference, fault string
	key              []string
	route            route
	size             uint64 // of its fields, on the larger side
	database, index  digest // as last read
}

// A list is a sequence of suspects that overflows to disk.
type list struct {
	dir       string
	queue     *spill.Queue
	block     []byte
	length    uint64
	needsScan bool // a suspect has the route byScan
}

func newList(dir string) *list { return &list{dir: dir, queue: spill.NewQueue(dir, listMemory)} }

func (l *list) close() { l.queue.Close() }

// add keeps no part of s.
func (l *list) add(s suspect) error {
	for _, n := range [...]uint64{uint64(s.route), s.size, uint64(s.database), uint64(s.index), uint64(len(s.key))} {
		l.block = binary.AppendUvarint(l.block, n)
	}
	l.needsScan = l.needsScan || s.route == byScan
	l.addText(s.reference)
	l.addText(s.fault)
	for _, cell := range s.key {
		l.addText(cell)
	}
	if l.length++; len(l.block) < blockSize {
		return nil
	}
	return l.flush()
}

func (l *list) addText(text string) {
	l.block = append(binary.AppendUvarint(l.block, uint64(len(text))), text...)
}

func (l *list) flush() error {
	err := l.queue.Put(l.block)
	l.block = l.block[:0]
	return err
}

// A block is the unread part of what add wrote.
type block []byte

func (b *block) number() uint64 {
	n, width := binary.Uvarint(*b)
	*b = (*b)[width:]
	return n
}

func (b *block) text() string {
	length := b.number()
	text := string((*b)[:length])
	*b = (*b)[length:]
	return text
}

func (b *block) suspect() suspect {
	s := suspect{route: route(b.number()), size: b.number(), database: digest(b.number()), index: digest(b.number())}
	if cells := b.number(); cells > 0 {
		s.key = make([]string, cells)
	}
	s.reference, s.fault = b.text(), b.text()
	for i := range s.key {
		s.key[i] = b.text()
	}
	return s
}

// drain takes every suspect out, in order. Those that visit adds make up the list
// afterwards.
func (l *list) drain(ctx context.Context, visit func(suspect) error) error {
	if err := l.flush(); err != nil {
		return err
	}
	queue := l.queue
	defer queue.Close()
	queue.End(nil)
	*l = *newList(l.dir)

	var data []byte
	for {
		var err error
		if data, err = queue.Get(ctx, data); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for b := block(data); len(b) > 0; {
			if err := visit(b.suspect()); err != nil {
				return err
			}
		}
	}
}

// drainChunks is drain for several suspects at a time.
func (l *list) drainChunks(ctx context.Context, visit func([]suspect) error) error {
	var chunk []suspect
	var size uint64
	err := l.drain(ctx, func(s suspect) error {
		chunk, size = append(chunk, s), size+s.size+uint64(len(s.reference))
		if len(chunk) < chunkLength && size < chunkBytes {
			return nil
		}
		full := chunk
		chunk, size = chunk[:0], 0
		return visit(full)
	})
	if err != nil || len(chunk) == 0 {
		return err
	}
	return visit(chunk)
}
