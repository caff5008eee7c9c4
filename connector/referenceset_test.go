package connector

import (
	"strconv"
	"testing"
)

func TestAReferenceSetNeverDeniesAndRarelyErrs(t *testing.T) {
	const size = 3 * exactReferences
	var set referenceSet
	for i := range size {
		set.add(strconv.Itoa(i))
	}
	wrong := 0
	for i := range size {
		if !set.mayHave(strconv.Itoa(i)) {
			t.Fatalf("%d is denied", i)
		}
		if set.mayHave(strconv.Itoa(size + i)) {
			wrong++
		}
	}
	if wrong > size/1000 {
		t.Errorf("%d of %d others are claimed", wrong, size)
	}
}
