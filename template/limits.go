package template

import (
	"errors"
	"fmt"
)

// MaxSize is the largest template that Parse accepts, in bytes.
const MaxSize = 1 << 20

const (
	defaultDocumentSize = 16 << 20

	// maxDepth bounds every kind of nesting: blocks, calls, elements and values.
	maxDepth = 100
	// maxNodes bounds a template once its calls are written out.
	maxNodes = 100_000
	// maxSteps bounds the pieces and actions that loops and calls run for one row.
	maxSteps = 1_000_000
	// maxDigits bounds the numbers in arithmetic, which has no fixed precision.
	maxDigits = 1000
	// workFactor is how many values of the largest size helpers may handle for one row.
	workFactor = 8
	// elementSize is what a list's or an object's element counts for, beside its text.
	elementSize = 16
)

var (
	errTooLarge    = errors.New("larger than MaxDocumentSize")
	errTooDeep     = fmt.Errorf("nested more than %d levels deep", maxDepth)
	errTooLong     = fmt.Errorf("the template takes more than %d steps for this row; look for a runaway range or call", maxSteps)
	errTooBusy     = errors.New("the template's helpers handle too much data for this row; look for a runaway range, or raise MaxDocumentSize")
	errTooManyRows = fmt.Errorf("the document has more than %d child rows; narrow the query", maxSteps)
	errNotUTF8     = errors.New("not valid UTF-8")
)

// A budget stops a runaway template. It counts and never looks at the clock, so
// that a busy machine cannot turn a good row into a dead letter.
type budget struct {
	largest int // bytes in one value, and in the output
	work    int // bytes left for helpers to read and write
	steps   int
}

// newBudget leaves room to work on columns larger than the document they go into.
func newBudget(maxDocumentSize, rowSize int) budget {
	largest := maxDocumentSize + 2*rowSize + MaxSize
	return budget{largest: largest, work: workFactor * largest, steps: maxSteps}
}

func (b *budget) step(n int) error {
	if b.steps -= n; b.steps < 0 {
		return errTooLong
	}
	return nil
}

// spend takes a float so that a product of sizes cannot overflow.
func (b *budget) spend(bytes float64) error {
	if bytes > float64(b.work) {
		return errTooBusy
	}
	b.work -= int(bytes)
	return nil
}

// charge spends the size of v, which also proves that v is finite.
func (b *budget) charge(v any) error {
	size, err := weigh(v, b.largest, 0)
	if err != nil {
		return err
	}
	return b.spend(float64(size))
}

// weigh returns the size of v. It gives up early, because a list that holds
// another twice can be vast and yet take no memory.
func weigh(v any, room, depth int) (int, error) {
	if depth > maxDepth {
		return 0, errTooDeep
	}
	size := 0
	switch v := v.(type) {
	case string:
		size = len(v)
	case encoded:
		size = len(v)
	case number:
		size = cap(v)
	case []any:
		for _, item := range v {
			n, err := weigh(item, room-size-elementSize, depth+1)
			if err != nil {
				return 0, err
			}
			size += elementSize + n
		}
	case map[string]any:
		for key, item := range v {
			n, err := weigh(item, room-size-elementSize-len(key), depth+1)
			if err != nil {
				return 0, err
			}
			size += elementSize + len(key) + n
		}
	}
	if size > room {
		return 0, errTooLarge
	}
	return size, nil
}
