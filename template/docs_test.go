package template

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

func TestExamplesInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	row := rowOf(integer("id", "1"), text("name", "Sencha"), text("brand", "Uji"), text("currency", "EUR"),
		text("description", "Steamed leaves."), null("discount"),
		column{"price", valueOf(document.Number, "4.50")}, column{"tags", valueOf(document.JSON, `["green","loose"]`)})
	page := strings.ReplaceAll(string(manual), "\r", "")
	examples := regexp.MustCompile("```\n([^`]+)```\n\n```json\n(.+)\n```").FindAllStringSubmatch(page, -1)
	if len(examples) != 3 {
		t.Fatalf("found %d examples, want one for each format", len(examples))
	}
	for _, example := range examples {
		if got := render(t, example[1], document.Add, row); got.Reference != "product-1" || string(got.Fields) != example[2] {
			t.Errorf("%s\ngives %q, %s", example[1], got.Reference, got.Fields)
		}
	}
}
