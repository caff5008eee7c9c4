package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tablefeed/tablefeed/document"
)

// A job's body holds all of it but its revision. In the terms of a letter's body,
// format 1 is:
//
//	body   = 0x01 text(task) text(kind) text(phase) text(target) text(error) counts [rows]
//	counts = rate, done and refused, each as 8 bytes, big-endian
//	rows   = the number of columns as an unsigned varint, text(name) for each, then cells
//	cell   = kind text(data)
const jobFormat = 1

func (j *Job) texts() []*string { return []*string{&j.Task, &j.Kind, &j.Phase, &j.Target, &j.Error} }

func encodeJob(j *Job) (body []byte, err error) {
	body = []byte{jobFormat}
	for _, text := range j.texts() {
		body = appendText(body, *text)
	}
	for _, count := range []uint64{math.Float64bits(j.Rate), uint64(j.Done), uint64(j.Refused)} {
		body = binary.BigEndian.AppendUint64(body, count)
	}
	if j.Rows == nil {
		return body, nil
	}
	if len(j.Rows.SubTables) > 0 {
		return nil, errors.New("a job holds no sub-tables")
	}
	body = binary.AppendUvarint(body, uint64(len(j.Rows.Columns)))
	for _, name := range j.Rows.Columns {
		body = appendText(body, name)
	}
	for i := range j.Rows.Len() {
		for column := range j.Rows.Columns {
			if body, err = appendCell(body, j.Rows.Row(i), column); err != nil {
				return nil, err
			}
		}
	}
	return body, nil
}

func decodeJob(body []byte) (j Job, err error) {
	if len(body) == 0 || body[0] == 0 {
		return Job{}, errDamaged
	}
	if body[0] != jobFormat {
		return Job{}, fmt.Errorf("it is stored in format %d; run the newer tablefeed that wrote it", body[0])
	}
	rest := body[1:]
	for _, field := range j.texts() {
		text, after, ok := cutText(rest)
		if !ok {
			return Job{}, errDamaged
		}
		*field, rest = string(text), after
	}
	if len(rest) < 24 {
		return Job{}, errDamaged
	}
	j.Rate = math.Float64frombits(binary.BigEndian.Uint64(rest))
	j.Done, j.Refused = int64(binary.BigEndian.Uint64(rest[8:])), int64(binary.BigEndian.Uint64(rest[16:]))
	if rest = rest[24:]; len(rest) > 0 {
		j.Rows, err = decodeRows(rest)
	}
	return j, err
}

func decodeRows(data []byte) (*document.Rows, error) {
	columns, n := binary.Uvarint(data)
	if n <= 0 {
		return nil, errDamaged
	}
	rows := &document.Rows{}
	for data = data[n:]; columns > 0; columns-- {
		name, rest, ok := cutText(data)
		if !ok {
			return nil, errDamaged
		}
		rows.Columns, data = append(rows.Columns, string(name)), rest
	}
	cells := 0
	for ; len(data) > 0; cells++ {
		value, rest, ok := cutCell(data)
		if !ok {
			return nil, errDamaged
		}
		rows.Append(value)
		data = rest
	}
	if cells != rows.Len()*len(rows.Columns) {
		return nil, errDamaged
	}
	return rows, nil
}
