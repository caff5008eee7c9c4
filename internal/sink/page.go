package sink

import "context"

// A Page holds documents between reading and visiting them. Its memory is reused.
type Page struct {
	references []string
	ends       []int
	fields     []byte
}

// Write adds to the fields of the next document.
func (p *Page) Write(fields []byte) { p.fields = append(p.fields, fields...) }

// End completes a document.
func (p *Page) End(reference string) {
	p.references, p.ends = append(p.references, reference), append(p.ends, len(p.fields))
}

// Full reports whether the page has reached 1 MiB or 2,000 documents.
func (p *Page) Full() bool { return len(p.fields) >= 1<<20 || len(p.ends) >= 2000 }

// Last returns the last reference of a page that has one.
func (p *Page) Last() string { return p.references[len(p.references)-1] }

// Reset empties the page, and lets go of the room that a huge document took.
func (p *Page) Reset() {
	p.references, p.ends, p.fields = p.references[:0], p.ends[:0], p.fields[:0]
	if cap(p.fields) > 4<<20 {
		p.fields = nil
	}
}

// Visit stops at the first error, and returns it as it is.
func (p *Page) Visit(ctx context.Context, visit func(reference string, fields []byte) error) error {
	start := 0
	for i, end := range p.ends {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(p.references[i], p.fields[start:end:end]); err != nil {
			return err
		}
		start = end
	}
	return nil
}
