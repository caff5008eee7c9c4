package sink

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tablefeed/tablefeed/internal/config"
)

// These errors of a rebuild are no outage: trying again will not mend them.
var (
	// ErrMapping means that a mapping is malformed, or that the sink rejects it.
	ErrMapping = errors.New("the mapping cannot be used")
	// ErrNoGeneration means that a generation was never created, or has been deleted.
	ErrNoGeneration = errors.New("the new index is missing")
)

var generationName = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

// CheckGeneration accepts only names that need no escaping in SQL or in a URL.
func CheckGeneration(name string) error {
	if !generationName.MatchString(name) {
		return fmt.Errorf("%q cannot name a generation; use 1 to 64 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// MaxMappingFile bounds the file that the setting Mapping names.
const MaxMappingFile = 16 << 20

// CheckMapping has a sink judge the text of that file, if there is one.
func CheckMapping(path config.Path, judge func(text string) error) error {
	if path == "" {
		return nil
	}
	text, err := config.ReadText(path, MaxMappingFile)
	if err != nil {
		return fmt.Errorf("read Mapping: %w", err)
	}
	if err := judge(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
