package subscription

import (
	"fmt"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/state"
)

func TestRefreshTakesTheOneRowOfEachKey(t *testing.T) {
	eachRig(t, func(r rig) {
		r.exec(`CREATE TABLE parts (label VARCHAR(40), id INTEGER, code VARCHAR(9), since DATE)`,
			`INSERT INTO parts VALUES ('1-old', 1, 'a', '2026-01-02'), ('2-old', 1, 'A', '2026-01-02'), ('3-old', NULL, 'é', NULL),
				('4-left', 4, 'a', NULL), ('5-twin', 5, 'a', NULL), ('6-twin', 5, 'a', NULL)`)
		w := r.watch("parts", `SELECT * FROM parts ORDER BY label`, 0, "id", "code", "since")
		p := r.open(w)
		defer p.Close()
		keyless := &document.Rows{Columns: []string{"label"}}
		keyless.Append(document.TextValue("0-keyless"))
		letters := []state.Letter{{Row: keyless}}
		for _, event := range r.read(p).Events() {
			row := &document.Rows{Columns: event.Row.Rows.Columns}
			row.AppendRow(event.Row)
			letters = append(letters, state.Letter{Row: row})
		}
		letters = append(letters, letters[1])

		r.exec(`DELETE FROM parts WHERE id = 4`, `UPDATE parts SET label = REPLACE(REPLACE(label, 'old', 'new'), 'twin', 'other')`)
		must(r, w.Refresh(r.Context(), letters))
		must(r, w.Refresh(r.Context(), letters[:1]))
		var got []string
		for _, letter := range letters {
			got = append(got, letter.Row.Row(0).Value(0).String())
		}
		if fmt.Sprint(got) != "[0-keyless 1-new 2-new 3-new 4-left 5-twin 6-twin 1-new]" {
			r.Errorf("got %v", got)
		}
	})
}
