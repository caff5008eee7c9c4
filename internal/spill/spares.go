package spill

// Spares keeps a few buffers for reuse. A sync.Pool would drop them at every
// other collection, and those come many times a second.
type Spares[T any] chan *T

// NewSpares has room for the buffers of one pipeline.
func NewSpares[T any]() Spares[T] { return make(Spares[T], 8) }

// Get returns a spare, or a new zero value.
func (s Spares[T]) Get() *T {
	select {
	case spare := <-s:
		return spare
	default:
		return new(T)
	}
}

// Put offers a value that is no longer in use.
func (s Spares[T]) Put(spare *T) {
	select {
	case s <- spare:
	default:
	}
}
