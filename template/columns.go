package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

func checkNames(columns []string) error {
	seen := map[string]bool{}
	for _, name := range columns {
		if seen[name] {
			return fmt.Errorf("the query gives two columns named %q; rename one with AS", name)
		}
		if !utf8.ValidString(name) {
			return fmt.Errorf("the column name %q is %w; rename it with AS", name, errNotUTF8)
		}
		seen[name] = true
	}
	return nil
}

func findColumn(columns []string, name string) (int, error) {
	if i := slices.Index(columns, name); i >= 0 {
		return i, nil
	}
	problem := fmt.Sprintf("the query has no column %.100q (it has %s)", name, strings.Join(columns, ", "))
	nearest, least := "", max(2, len(name)/3)+1
	for _, column := range columns {
		if len(name) >= len(column)+least {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(column)); d < least {
			nearest, least = column, d
		}
	}
	if nearest == "" {
		return 0, errors.New(problem)
	}
	return 0, fmt.Errorf("%s; did you mean %q?", problem, nearest)
}

func keyColumns(o Options) ([]int, error) {
	if len(o.ReferenceColumns) == 0 {
		return nil, errors.New("nothing gives the documents a reference; set ReferenceColumns, or put one in the template")
	}
	keys := make([]int, len(o.ReferenceColumns))
	for i, name := range o.ReferenceColumns {
		var err error
		if keys[i], err = findColumn(o.Columns, name); err != nil {
			return nil, fmt.Errorf("reference: %w", err)
		}
	}
	return keys, nil
}
