package tracker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/internal/state"
)

// A block holds each entry as its difference from the one before. Format 1 is:
//
//	block   = 0x01 entry...
//	entry   = step changed text...
//	step    = nanoseconds since the entry before, or since 1970, as a signed varint
//	changed = a byte with a bit for each text that follows; from the lowest: outcome,
//	          task, type, place, id, reference, reason. Before the first entry all are empty
//	text    = its length as an unsigned varint, then its bytes
//
// Stored blocks outlive releases: a change needs a new first byte.
const blockFormat = 1

const (
	maxBlockEntries = 1000
	maxBlockBytes   = 64 << 10 // the entry that reaches it is the last
	maxText         = 512
	maxReason       = 2048
)

var errDamaged = errors.New("a row of tablefeed_messages is damaged; empty that table")

func (e *Entry) texts() [7]*string {
	return [...]*string{&e.Outcome, &e.Task, &e.Type, &e.Place, &e.ID, &e.Reference, &e.Reason}
}

// clip shortens a text to limit bytes, of which the last are an ellipsis.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len("…")
	for range utf8.UTFMax - 1 {
		if !utf8.RuneStart(text[end]) {
			end--
		}
	}
	return text[:end] + "…"
}

// A packer turns entries into blocks.
type packer struct {
	blockEntries int
	blocks       []state.Block
	sealed       bool // the last block takes no more entries
	// The last block was left with these, whose bytes are a part of it.
	nanos int64
	texts [7][]byte
}

func (p *packer) add(e *Entry, now time.Time) {
	if n := len(p.blocks); n == 0 || p.sealed || p.blocks[n-1].Entries >= p.blockEntries || len(p.blocks[n-1].Data) >= maxBlockBytes {
		size := 256
		if n > 0 {
			size = len(p.blocks[n-1].Data) * 9 / 8
		}
		*p = packer{blockEntries: p.blockEntries, blocks: append(p.blocks, state.Block{Data: append(make([]byte, 0, size), blockFormat)})}
	}
	b := &p.blocks[len(p.blocks)-1]
	if !e.Time.IsZero() {
		now = e.Time
	}
	nanos := now.UnixNano()
	if b.Entries++; b.Entries == 1 || nanos > b.Newest.UnixNano() {
		b.Newest = now
	}
	data := append(binary.AppendVarint(b.Data, nanos-p.nanos), 0)
	changed := len(data) - 1
	for i, field := range e.texts() {
		limit := maxText
		if field == &e.Reason {
			limit = maxReason
		}
		if text := clip(*field, limit); text != string(p.texts[i]) {
			data[changed] |= 1 << i
			data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
			p.texts[i] = data[len(data)-len(text):]
		}
	}
	b.Data, p.nanos = data, nanos
}

// unpack returns a block's entries in the order in which they were added.
func unpack(data []byte) (entries []Entry, err error) {
	if len(data) == 0 || data[0] == 0 {
		return nil, errDamaged
	}
	if data[0] != blockFormat {
		return nil, fmt.Errorf("tracked messages are stored in format %d; run the newer tablefeed that wrote them", data[0])
	}
	var e Entry
	var nanos int64
	for data = data[1:]; len(data) > 0; {
		step, n := binary.Varint(data)
		if n <= 0 || n == len(data) {
			return nil, errDamaged
		}
		changed := data[n]
		nanos, data = nanos+step, data[n+1:]
		for i, field := range e.texts() {
			if changed&(1<<i) == 0 {
				continue
			}
			length, n := binary.Uvarint(data)
			if n <= 0 || length > uint64(len(data)-n) {
				return nil, errDamaged
			}
			*field, data = string(data[n:][:length]), data[n:][length:]
		}
		e.Time = time.Unix(0, nanos).UTC()
		entries = append(entries, e)
	}
	return entries, nil
}
