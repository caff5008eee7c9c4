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

func TestFragmentsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile(`(?m)^\| .(.*Tags.*). \| .(.+). \| .(.+). \|`).FindAllStringSubmatch(string(manual), -1)
	if len(examples) != 6 {
		t.Fatalf("found %d examples, want 6", len(examples))
	}
	row := shop(document.TextValue("green"), document.TextValue("loose")).Row(0)
	for _, example := range examples {
		r := sources{product: strings.ReplaceAll(example[1], "`<br>`", "\n"), tags: example[2]}.mustBuild(t, Options{})
		if got, _, err := r.Render(nil, document.Add, row); err != nil || string(got.Fields) != example[3] {
			t.Errorf("%s\ngives %s, %v", example[0], got.Fields, err)
		}
	}
}
