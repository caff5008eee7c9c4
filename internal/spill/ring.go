package spill

// A ring is a FIFO of bytes that grows on demand, up to limit, and never shrinks.
type ring struct {
	data       []byte
	head, used int
	limit      int
}

// reserve makes room for n more bytes, unless that would pass the limit.
func (r *ring) reserve(n int) bool {
	need := r.used + n
	if need > r.limit {
		return false
	}
	if need > len(r.data) {
		grown := make([]byte, min(2*need, r.limit))
		used := r.used
		r.read(grown[:used])
		r.data, r.head, r.used = grown, 0, used
	}
	return true
}

// write appends p, for which room has been reserved.
func (r *ring) write(p []byte) {
	n := copy(r.data[(r.head+r.used)%len(r.data):], p)
	copy(r.data, p[n:])
	r.used += len(p)
}

// read moves the oldest len(p) bytes into p.
func (r *ring) read(p []byte) {
	n := copy(p, r.data[r.head:])
	copy(p[n:], r.data)
	if r.used -= len(p); r.used == 0 {
		r.head = 0
	} else {
		r.head = (r.head + len(p)) % len(r.data)
	}
}
