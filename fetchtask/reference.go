package fetchtask

// Keys returns the keys that could have this reference, once the task is bound.
// See template.Renderer.Keys.
func (t *Task) Keys(reference string) (keys [][]string, ok bool) { return t.renderer.Keys(reference) }

// Affixes returns the text with which the bound task's references begin and end.
func (t *Task) Affixes() (prefix, suffix string) { return t.renderer.Affixes() }
