package template

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tablefeed/tablefeed/document"
)

func TestShortcutsAgreeWithTheirHelpers(t *testing.T) {
	piece := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		" ", "\u00a0", "@AZ[`az{", "ßǅİÿɐ", "\xff", "\xc3", "2006-01-02 15h", "2024-03-10 02:30:00", "2024-01-01T23:30:00+02:00",
	}))
	value := rapid.Map(rapid.SliceOfN(piece, 0, 3), func(pieces []string) document.Value { return document.TextValue(strings.Join(pieces, "")) })
	for name := range shortcuts {
		args := []string{".a", ".text"}[2-min(2, signatureOf(helpers()[name]).NumIn()):]
		source := fmt.Sprintf(`{"v": {{%s %s}} }`, name, strings.Join(args, " "))
		fast, slow, err := twins(source, 0)
		if err != nil {
			t.Fatal(err)
		}
		rapid.Check(t, func(t *rapid.T) {
			var null document.Value
			agree(t, source, fast, slow, shopRow("1", document.TextValue(piece.Draw(t, "first")), value.Draw(t, "last"), null, null, null))
		})
	}
}
