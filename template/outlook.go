package template

import "slices"

// An outlook is what a value can hold, over all the branches of a template.
type outlook struct {
	fields map[string]*outlook
	// open is true if a column or a sub-table may give it further fields.
	open bool
}

func (o *outlook) add(e *element) {
	printed := func(e *element) bool {
		return slices.ContainsFunc(e.parts, func(p part) bool { return p.slot != noSlot })
	}
	o.open = o.open || e.kind == spliceElement || printed(e)
	for i := range e.items {
		o.add(&e.items[i])
	}
	for _, m := range e.members {
		// Until the template is bound, a sub-table among XML elements looks like text.
		o.open = o.open || m.kind == spliceElement || m.name == "#text" && printed(&m.element)
		if o.fields == nil {
			o.fields = map[string]*outlook{}
		}
		if o.fields[m.name] == nil {
			o.fields[m.name] = &outlook{}
		}
		o.fields[m.name].add(&m.element)
	}
}

func (o *outlook) mayHave(path []string, matches func(key, name string) bool) bool {
	if len(path) == 0 || o.open || path[0] == "#text" {
		return true
	}
	for key, field := range o.fields {
		if matches(key, path[0]) && field.mayHave(path[1:], matches) {
			return true
		}
	}
	return false
}

// MayHave is false if no row can give a document the field at path, which passes
// through lists. matches says whether a key of the document is a name of the path.
func (t *Template) MayHave(path []string, matches func(key, name string) bool) bool {
	return t.outlook.mayHave(path, matches)
}

// Roots returns the names that an XML template's root element has in its branches.
func (t *Template) Roots() []string { return t.roots }
