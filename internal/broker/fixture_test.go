package broker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/template"
)

// newCatalog has the BOD Sync.Order and the JSON document Invoice, both with the
// settings of d, and Idle, which is neither written nor read.
func newCatalog(t testing.TB, d config.Document) *Catalog {
	t.Helper()
	d.Write, d.Read = true, true
	bod, plain := d, d
	bod.Name, bod.Schema, plain.Name = "Sync.Order", "", "Invoice"
	c, err := NewCatalog("Broker", config.Broker{
		DefaultWriteQueue: "out", DefaultReadQueue: "in", UseDefaultQueue: true,
		Documents: []config.Document{bod, plain, {Name: "Idle"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func bod(inside string) Message { return rawBOD("<SyncOrder>" + inside + "</SyncOrder>") }

func rawBOD(body string) Message { return Message{ID: "m1", BODType: "Sync.Order", Body: []byte(body)} }

func invoice(body string) Message {
	return Message{ID: "m1", DocumentName: "Invoice", Body: []byte(body)}
}

func (m Message) with(operation, reference string, names ...string) Message {
	m.Operation, m.Reference, m.Clear = operation, reference, names
	return m
}

// asRow gives the second row, so that offsets matter.
func asRow(m Message) document.Row {
	rows := &document.Rows{Columns: Columns}
	invoice("{}").AppendTo(rows)
	m.AppendTo(rows)
	return rows.Row(1)
}

func receive(c *Catalog, m Message) (document.Change, error) {
	event := c.Event(asRow(m))
	change, _, err := event.Task.Render([]byte("earlier"), event.Row)
	return change, err
}

func writeFile(t testing.TB, dir, name, text string) config.Path {
	t.Helper()
	file := filepath.Join(dir, name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Path(file)
}

func parse(t testing.TB, source string) *template.Template {
	t.Helper()
	if source == "" {
		return nil
	}
	parsed, err := template.Parse("t", source)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// wantError expects a short error that holds want, or none if that is "".
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || len(err.Error()) > 600) {
		t.Errorf("got the error %.700v, want %q", err, want)
	}
}
