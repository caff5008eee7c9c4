package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tablefeed/tablefeed/internal/config"
)

const (
	maxSchemaSize = 16 << 20
	// maxDigits bounds a number's length and exponent, since a schema's checks
	// write it out in full.
	maxDigits  = 1000
	maxReasons = 3
)

// localFiles loads a schema and those that it refers to, never from the network.
type localFiles struct{}

func (localFiles) Load(url string) (any, error) {
	file, err := jsonschema.FileLoader{}.ToFile(url)
	if err != nil {
		return nil, errors.New("only files are read; save a copy beside the schema, and refer to it by its file name")
	}
	text, err := config.ReadText(config.Path(file), maxSchemaSize)
	if err != nil {
		return nil, err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		line := 1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
		return nil, fmt.Errorf("line %d: %w; a schema is one JSON value, without comments or spare commas", line, syntax)
	}
	return jsonschema.UnmarshalJSON(strings.NewReader(text))
}

func compileSchema(file config.Path) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(localFiles{})
	return compiler.Compile(string(file))
}

func validate(schema *jsonschema.Schema, object []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(object))
	if err != nil {
		return err
	}
	if hasVastNumber(value) {
		return fmt.Errorf("a number has more than %d digits or an exponent beyond that, so it cannot be checked against the Schema", maxDigits)
	}
	err = schema.Validate(value)
	mismatch, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	reasons := appendReasons(nil, mismatch, message.NewPrinter(language.English))
	slices.Sort(reasons)
	if reasons = slices.Compact(reasons); len(reasons) > maxReasons {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", len(reasons)-maxReasons))
	}
	return fmt.Errorf("the document does not satisfy its Schema: %s", strings.Join(reasons, "; "))
}

// appendReasons describes the innermost causes, each with its field.
func appendReasons(reasons []string, e *jsonschema.ValidationError, printer *message.Printer) []string {
	for _, cause := range e.Causes {
		reasons = appendReasons(reasons, cause, printer)
	}
	if len(e.Causes) > 0 {
		return reasons
	}
	reason := fmt.Sprintf("%.150s", e.ErrorKind.LocalizedString(printer))
	if len(e.InstanceLocation) > 0 {
		reason = fmt.Sprintf("field %.100q: %s", path(e.InstanceLocation), reason)
	}
	return append(reasons, reason)
}

func hasVastNumber(value any) bool {
	switch value := value.(type) {
	case json.Number:
		_, digits, _ := strings.Cut(strings.ToLower(string(value)), "e")
		exponent, _ := strconv.Atoi(digits) // the nearest int, if out of range
		return len(value) > maxDigits || exponent > maxDigits || exponent < -maxDigits
	case []any:
		return slices.ContainsFunc(value, hasVastNumber)
	case map[string]any:
		for _, field := range value {
			if hasVastNumber(field) {
				return true
			}
		}
	}
	return false
}
