package template

// A Fragment is a sub-table's template. It is safe for concurrent use.
type Fragment struct{ name, source string }

// ParseFragment reads a sub-table's template. Its format is that of the place
// where it is used, so only New can tell whether it is well formed.
func ParseFragment(name, source string) (*Fragment, error) {
	return &Fragment{name, source}, nil
}
