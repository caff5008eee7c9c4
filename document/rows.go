package document

import "slices"

// Rows is a table of values, packed into one buffer so that a batch costs a few
// allocations however many cells it has. It holds less than 4 GiB.
type Rows struct {
	Columns   []string
	SubTables []SubTable

	data  []byte
	ends  []uint32
	kinds []Kind
}

// A SubTable holds the child rows of every row of its parent.
type SubTable struct {
	Name string
	Rows *Rows
	// Of[i] lists, in order, the positions in Rows of the children of parent row i.
	Of [][]int
}

// A Row is one row of a Rows.
type Row struct {
	Rows  *Rows
	Index int
}

// Len returns the number of complete rows.
func (r *Rows) Len() int {
	if len(r.Columns) == 0 {
		return 0
	}
	return len(r.ends) / len(r.Columns)
}

// Size returns the bytes that the cells take up, without sub-tables.
func (r *Rows) Size() int { return len(r.data) + 5*len(r.ends) }

// Row returns row i.
func (r *Rows) Row(i int) Row { return Row{r, i} }

// Column returns the position of the column with exactly this name, or -1.
func (r *Rows) Column(name string) int { return slices.Index(r.Columns, name) }

// Append copies v into the next cell. Cells fill each row from left to right.
func (r *Rows) Append(v Value) { r.EndCell(v.Kind, append(r.data, v.Data...)) }

// Buffer and EndCell add a cell without a copy: append the cell's bytes to
// Buffer's result, and pass what comes of it to EndCell.
func (r *Rows) Buffer() []byte { return r.data }

// EndCell completes the cell that was appended to Buffer.
func (r *Rows) EndCell(kind Kind, buffer []byte) {
	r.data = buffer
	r.ends = append(r.ends, uint32(len(buffer)))
	r.kinds = append(r.kinds, kind)
}

// AppendRow copies the cells of a row that has the same columns.
func (r *Rows) AppendRow(row Row) {
	for c := range r.Columns {
		r.Append(row.Value(c))
	}
}

// Reset empties r and keeps its columns and its memory.
func (r *Rows) Reset() {
	r.data, r.ends, r.kinds, r.SubTables = r.data[:0], r.ends[:0], r.kinds[:0], nil
}

// Value returns the cell in the given column.
func (r Row) Value(column int) Value {
	rows := r.Rows
	cell := r.Index*len(rows.Columns) + column
	var start uint32
	if cell > 0 {
		start = rows.ends[cell-1]
	}
	end := rows.ends[cell]
	return Value{rows.kinds[cell], rows.data[start:end:end]}
}
