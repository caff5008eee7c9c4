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
			return nil, fmt.Errorf("-only has %q; choose from %s", name, strings.Join(slices.Compact(known), ", "))
		}
	}
	return slices.DeleteFunc(trials, func(t *trial) bool { return !slices.Contains(names, t.name) }), nil
}

// runTrials has them take turns.
func runTrials(ctx context.Context, trials []*trial, rounds int) error {
	return takeTurns(trials, rounds, func(t *trial) (result, error) { return t.run(ctx, t) })
}

func (e *entry) self() *entry { return e }

// takeTurns runs each once in every round, which spreads the machine's changes of mood over all.
func takeTurns[E interface{ self() *entry }](entries []E, rounds int, run func(E) (result, error)) error {
	for round := 1; round <= rounds; round++ {
		for _, each := range entries {
			flushDisks()
			r, err := run(each)
			e := each.self()
			if err != nil {
				return fmt.Errorf("%s: %w", e.title, err)
			}
			e.results = append(e.results, r)
			fmt.Fprintf(os.Stderr, "round %d: %s, %d rows: %.3f s, %.2f s of CPU, %.0f MiB\n",
				round, e.title, e.rows, r.seconds, r.cpuSeconds, r.peakMiB)
		}
	}
	return nil
}
