package template

import (
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
)

type column struct {
	name  string
	value document.Value
}

func valueOf(kind document.Kind, data string) document.Value {
	return document.Value{Kind: kind, Data: []byte(data)}
}

func text(name, data string) column    { return column{name, valueOf(document.Text, data)} }
func integer(name, data string) column { return column{name, valueOf(document.Integer, data)} }
func null(name string) column          { return column{name: name} }

func rowOf(columns ...column) document.Row {
	rows := &document.Rows{}
	for _, c := range columns {
		rows.Columns = append(rows.Columns, c.name)
		rows.Append(c.value)
	}
	return rows.Row(0)
}

// product has a column of every kind.
func product() document.Row {
	return rowOf(
		integer("id", "7"), text("title", `Tea "Ü" <1>`), null("none"), text("blank", ""), integer("zero", "0"),
		integer("long", "123456789012345678901234567890"), text("unit price", "cheap"), text("größe", "XL"),
		text("stored", `{"n":9007199254740993}`), text("bad", "caf\xe9"),
		column{"price", valueOf(document.Number, "12345678901234567890.0150")},
		column{"small", valueOf(document.Number, "2.50")},
		column{"free", valueOf(document.Number, "0.00")},
		column{"yes", valueOf(document.Bool, "true")},
		column{"no", valueOf(document.Bool, "false")},
		column{"at", valueOf(document.Time, "2024-01-01T23:30:00.5Z")},
		column{"wall", valueOf(document.Time, "2024-03-10 02:30:00")},
		column{"day", valueOf(document.Time, "1979-03-21")},
		column{"tags", valueOf(document.JSON, `["a,b",null,"c"]`)},
		column{"info", valueOf(document.JSON, `{"z":1.10,"a":{"b":null},"n":9007199254740993}`)},
		column{"word", valueOf(document.JSON, `"w\u00e9"`)},
		column{"blob", valueOf(document.Binary, "\xff\x00")},
	)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// build makes a renderer for the row's columns. An empty source is no template.
func build(source string, row document.Row, o Options) (*Renderer, error) {
	var t *Template
	if source != "" {
		var err error
		if t, err = Parse("t", source); err != nil {
			return nil, err
		}
	}
	if o.Columns = row.Rows.Columns; o.ReferenceColumns == nil {
		o.ReferenceColumns = o.Columns[:1]
	}
	return New(t, o)
}

func mustBuild(t failer, source string, row document.Row, o Options) *Renderer {
	t.Helper()
	r, err := build(source, row, o)
	if err != nil {
		t.Fatalf("%s\n%v", source, err)
	}
	return r
}

func render(t failer, source string, op document.Op, row document.Row) document.Change {
	t.Helper()
	change, _, err := mustBuild(t, source, row, Options{RemoveOnly: op == document.Remove}).Render(nil, op, row)
	if err != nil {
		t.Fatalf("%s\n%v", source, err)
	}
	return change
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
