package template

// ReferenceColumns returns the columns that the template's reference names.
func (t *Template) ReferenceColumns() (columns []string) {
	for n := range all(t.reference) {
		columns = append(columns, n.columns...)
	}
	return columns
}
