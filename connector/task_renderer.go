package connector

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/fetchtask"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/documents"
	"github.com/tablefeed/tablefeed/template"
)

// maxTemplateFile leaves room for UTF-16; the template package has the real limit.
const maxTemplateFile = 4 << 20

func (t *task) buildRenderer() (err error) {
	t.renderer = &fetchtask.Task{
		Name: t.Name, Op: eventTableTypes[t.EventTableType], OperationColumn: t.OperationColumn,
		Options: template.Options{
			ReferenceColumns: t.ReferenceColumns, ReferencePrefix: t.ReferencePrefix, MaxDocumentSize: int(t.MaxDocumentSize),
		},
	}
	t.recipe = sha256.New()
	fmt.Fprintf(t.recipe, "%q %q %q", t.DocumentSQL, t.ReferenceColumns, t.ReferencePrefix)
	for _, constant := range t.Constants {
		fmt.Fprintf(t.recipe, "%q", constant)
		t.renderer.Options.Constants = append(t.renderer.Options.Constants, template.Constant(constant))
	}
	t.renderer.Template, err = readTemplate(t.Name, t.Template, t.recipe, template.Parse)
	t.renderer.Origin = &document.Origin{Task: t.Name, Document: t.Document, EventType: t.EventType, Queue: t.queue, Topic: t.topic}
	if source := t.renderer.Template; source != nil {
		t.renderer.Origin.Format = source.Format()
	}
	// Beside a template's own reference, the key may be an event's and name no document.
	if source := t.renderer.Template; len(t.ReferenceColumns) == 0 && (source == nil || !source.HasReference()) {
		t.renderer.Options.ReferenceColumns = t.PrimaryKeys
	}
	return err
}

func readSubTables(settings []config.SubTable, recipe io.Writer) (list []documents.SubTable, problems error) {
	for _, s := range settings {
		fmt.Fprintf(recipe, "%q %q %q %d", s.Name, s.SQL, s.JoinOn, len(s.SubTables))
		fragment, fragmentErr := readTemplate(s.Name, s.Template, recipe, template.ParseFragment)
		nested, nestedErr := readSubTables(s.SubTables, recipe)
		sub := documents.SubTable{Name: s.Name, SQL: s.SQL, Template: fragment, SubTables: nested}
		for _, join := range s.JoinOn {
			sub.JoinOn = append(sub.JoinOn, documents.Join{Child: join.Child, Parent: join.Parent})
		}
		list, problems = append(list, sub), errors.Join(problems, fragmentErr, nestedErr)
	}
	return list, problems
}

// readTemplate returns nil for no path.
func readTemplate[T any](section string, path config.Path, recipe io.Writer, parse func(name, source string) (*T, error)) (parsed *T, err error) {
	if path == "" {
		return nil, nil
	}
	source, err := config.ReadText(path, maxTemplateFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; paths start from the folder of the configuration file", err)
	}
	if err == nil {
		fmt.Fprintf(recipe, "%q", source)
		parsed, err = parse(filepath.Base(string(path)), source)
	}
	if err != nil {
		return nil, &fetchtask.TaskError{Task: section, Setting: "Template", Err: err}
	}
	return parsed, nil
}
