package template

import (
	"encoding/binary"
	"fmt"
	"text/template"

	"github.com/tablefeed/tablefeed/document"
)

// maxCache bounds the weight of the layouts that a machine keeps.
const maxCache = 2 << 20

// A machine runs a rewritten template, which prints only the numbers of
// instructions, and hands its values to emit. It tries closures first, and gives
// a row that they fail on to text/template.
type machine struct {
	*program
	executable   *template.Template
	closures     block // nil if only text/template can run the template
	instructions []instruction
	names        []string // of the columns, and then of the sub-tables
	loaded       []int    // those of names that pipelines read
	layouts      map[string]*layout
	cached       int

	// The rest belongs to the current row.
	row      document.Row
	cells    []any // one for each of loaded
	views    []view
	data     map[string]any // the cells by name, once settled
	settled  bool
	budget   budget
	depth    int
	printed  int
	skeleton []byte // the numbers of the pieces so far
	values   []document.Value
	arena    []byte // holds the computed values
}

// An instruction is what printing its number does.
type instruction struct {
	piece  *node // if not nil, is added to the skeleton
	column int   // fills the piece's slot
	steps  int
	depth  int // 1 on entering a call, -1 on leaving it
}

func newMachine(p *program, body []*node, names []string, loaded []int) (m *machine, err error) {
	m = &machine{program: p, names: names, loaded: loaded, cells: make([]any, len(loaded)), layouts: map[string]*layout{}, data: map[string]any{}}
	if m.executable, err = m.rewrite(body); err == nil {
		m.closures = m.compile()
	}
	return m, err
}

func (m *machine) run(row document.Row) (*layout, []document.Value, error) {
	if m.closures == nil || m.start(row) != nil || !m.closures.try(m) {
		if err := m.start(row); err != nil {
			return nil, nil, err
		}
		if err := m.executable.Execute(m, m.object()); err != nil {
			return nil, nil, trimmed{err}
		}
	}
	l, err := m.layout()
	return l, m.values, err
}

// start forgets the last run, and loads the row.
func (m *machine) start(row document.Row) error {
	m.row, m.depth, m.printed, m.settled = row, 0, 0, false
	m.skeleton, m.values, m.arena, m.views = m.skeleton[:0], m.values[:0], m.arena[:0], m.views[:0]
	size := 0
	for _, column := range m.used {
		size += len(row.Value(column).Data)
	}
	children := budget{steps: maxSteps}
	for i, column := range m.loaded {
		var err error
		if sub := column - len(m.options.Columns); sub >= 0 {
			if m.cells[i], err = m.template.tables[sub].load(row, &children, &size); err != nil {
				return err
			}
		} else if v := row.Value(column); v.Kind != document.Null && v.Kind != document.JSON {
			m.cells[i] = m.view(v)
		} else if m.cells[i], err = load(v); err != nil {
			return fmt.Errorf("column %q is %w", m.names[column], err)
		}
	}
	m.budget = newBudget(m.options.MaxDocumentSize, size)
	return nil
}

// object returns the row as one value, which helpers may then alter.
func (m *machine) object() map[string]any {
	if !m.settled {
		m.settled = true
		clear(m.data)
		for i, column := range m.loaded {
			m.data[m.names[column]] = settle(m.cells[i])
		}
	}
	return m.data
}

func (m *machine) layout() (*layout, error) {
	if l := m.layouts[string(m.skeleton)]; l != nil {
		return l, nil
	}
	pieces := make([]*node, len(m.skeleton)/4)
	for i := range pieces {
		pieces[i] = m.instructions[binary.LittleEndian.Uint32(m.skeleton[4*i:])].piece
	}
	s := newSkeleton(m.template, pieces)
	l, err := s.compile()
	if err != nil || s.weight() > maxCache {
		return l, err
	}
	if m.cached += s.weight(); m.cached > maxCache {
		clear(m.layouts)
		m.cached = s.weight()
	}
	m.layouts[string(m.skeleton)] = l
	return l, nil
}

// Write carries out the instructions whose numbers the template prints.
func (m *machine) Write(numbers []byte) (int, error) {
	for rest := numbers; len(rest) > 0; rest = rest[4:] {
		number := binary.LittleEndian.Uint32(rest)
		var err error
		switch in := &m.instructions[number]; {
		case in.piece == nil:
			if m.depth += in.depth; m.depth > maxDepth {
				return 0, fmt.Errorf("the template's calls are %w", errTooDeep)
			}
			err = m.budget.step(in.steps)
		case in.piece.kind == literal:
			err = m.add(number, len(in.piece.text))
		default:
			v := cell(m.row, in.column)
			m.values = append(m.values, v)
			err = m.add(number, len(v.Data))
		}
		if err != nil {
			return 0, err
		}
	}
	return len(numbers), nil
}

// emit fills the slot of an action with the value of its pipeline.
func (m *machine) emit(number int, v any) (bool, error) {
	if _, err := weigh(v, m.budget.largest, 0); err != nil {
		return false, err
	}
	start := len(m.arena)
	var kind document.Kind
	m.arena, kind = appendValue(m.arena, v)
	m.values = append(m.values, document.Value{Kind: kind, Data: m.arena[start:]})
	return true, m.add(uint32(number), len(m.arena)-start)
}

func (m *machine) add(number uint32, size int) error {
	m.skeleton = binary.LittleEndian.AppendUint32(m.skeleton, number)
	if m.printed += size; m.printed > m.budget.largest {
		return errTooLarge
	}
	return nil
}
