package fetchtask

import "github.com/tablefeed/tablefeed/document"

// Keys returns the keys that could have this reference, once the task is bound.
// See template.Renderer.Keys.
func (t *Task) Keys(reference string) (keys [][]string, ok bool) { return t.renderer.Keys(reference) }

// Affixes returns the text with which the bound task's references begin and end.
func (t *Task) Affixes() (prefix, suffix string) { return t.renderer.Affixes() }

// reference renders that alone, or "" if a row of the bound columns has none.
func (t *Task) reference(row document.Row) string {
	change, _, _ := t.renderer.Render(nil, document.Remove, row)
	return change.Reference
}
