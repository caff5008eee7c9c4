package spill

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// Set before the command line is read, so that -rapid.seed still wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
