package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A trial is one line of the report of -sync or -sinks.
type trial struct {
	entry
	name, yardstick string  // as -only knows them
	share           float64 // the least rate, over the yardstick's; 0 for no target
	// run measures once, makes sure that every document arrived, and sets documentBytes.
	run           func(context.Context, *trial) (result, error)
	documentBytes float64
}

// choose keeps the trials that -only names, or all if it is empty.
func choose(only string, trials []*trial) ([]*trial, error) {
	if only == "" {
		return trials, nil
	}
	var known []string
	for _, t := range trials {
		known = append(known, t.name)
	}
	names := strings.Split(only, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-only has %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(trials, func(t *trial) bool { return !slices.Contains(names, t.name) }), nil
}

// runTrials has them take turns.
func runTrials(ctx context.Context, trials []*trial, rounds int) error {
	for round := 1; round <= rounds; round++ {
		for _, t := range trials {
			flushDisks()
			r, err := t.run(ctx, t)
			if err != nil {
				return fmt.Errorf("%s: %w", t.title, err)
			}
			t.results = append(t.results, r)
			fmt.Fprintf(os.Stderr, "round %d: %s: %d documents in %.2f s, %.2f s of CPU, %.0f MiB\n",
				round, t.title, t.rows, r.seconds, r.cpuSeconds, r.peakMiB)
		}
	}
	return nil
}
