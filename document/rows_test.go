package document

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

var anyValue = rapid.Custom(func(t *rapid.T) Value {
	return Value{Kind(rapid.IntRange(0, int(Binary)).Draw(t, "kind")), rapid.SliceOfN(rapid.Byte(), 0, 5).Draw(t, "data")}
})

func TestRowsKeepTheirCells(t *testing.T) {
	rows := &Rows{Columns: []string{"a", "b"}}
	rapid.Check(t, func(t *rapid.T) {
		table := rapid.SliceOf(rapid.SliceOfN(anyValue, 2, 2)).Draw(t, "table")
		rows.Reset()
		copied, decoded := &Rows{Columns: rows.Columns}, &Rows{Columns: rows.Columns}
		for i, row := range table {
			if rows.Append(row[0]); rows.Len() != i {
				t.Fatalf("half a row counts: %d", rows.Len())
			}
			rows.EndCell(row[1].Kind, append(rows.Buffer(), row[1].Data...))
			copied.AppendRow(rows.Row(i))
		}
		if rest := decoded.Decode(append(rows.Encode(nil), "rest"...)); string(rest) != "rest" {
			t.Fatalf("Decode left %q", rest)
		}
		for _, r := range []*Rows{rows, copied, decoded} {
			if r.Len() != len(table) || r.Size() != rows.Size() {
				t.Fatalf("%d rows in %d bytes", r.Len(), r.Size())
			}
			for i, row := range table {
				for c, want := range row {
					got := r.Row(i).Value(c)
					if got.Kind != want.Kind || !bytes.Equal(got.Data, want.Data) {
						t.Fatalf("cell %d, %d is %#v, want %#v", i, c, got, want)
					}
					_ = append(got.Data, 0xAA) // must not reach the next cell
				}
			}
		}
	})
}

func TestColumnNamesAreExact(t *testing.T) {
	rows := &Rows{Columns: []string{"id", "ID"}}
	if rows.Column("ID") != 1 || rows.Column("Id") != -1 || new(Rows).Len() != 0 {
		t.Errorf("got %d and %d", rows.Column("ID"), rows.Column("Id"))
	}
}
