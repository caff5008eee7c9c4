package connector

import "github.com/zeebo/xxh3"

const (
	// exactReferences is how many references a set tells apart exactly.
	exactReferences = 50_000
	// filterBits holds a million references with about one error in a thousand.
	filterBits = 1 << 24
)

// A referenceSet holds any number of references in at most 2 MiB. A large one is
// a Bloom filter: it may claim a reference wrongly, but never denies one.
type referenceSet struct {
	exact  map[uint64]struct{}
	filter []uint64
}

func (s *referenceSet) empty() bool { return s.exact == nil && s.filter == nil }

func (s *referenceSet) add(reference string) {
	hash := xxh3.HashString(reference)
	if s.filter != nil {
		s.set(hash)
		return
	}
	if s.exact == nil {
		s.exact = make(map[uint64]struct{})
	}
	if s.exact[hash] = struct{}{}; len(s.exact) > exactReferences {
		s.filter = make([]uint64, filterBits/64)
		for hash := range s.exact {
			s.set(hash)
		}
		s.exact = nil
	}
}

func (s *referenceSet) mayHave(reference string) bool {
	hash := xxh3.HashString(reference)
	if s.filter == nil {
		_, ok := s.exact[hash]
		return ok
	}
	word, bits := place(hash)
	return s.filter[word]&bits == bits
}

func (s *referenceSet) set(hash uint64) {
	word, bits := place(hash)
	s.filter[word] |= bits
}

// place picks one word of the filter, and six bits in it.
func place(hash uint64) (word int, bits uint64) {
	for shift := 0; shift < 36; shift += 6 {
		bits |= 1 << (hash >> shift & 63)
	}
	return int(hash >> 36 % (filterBits / 64)), bits
}
