package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

// What the project asks of itself.
const (
	targetBacklog = 0.8 // the rate on a large table over that on one a tenth its size
	targetMiB     = 64
	targetShare   = 0.5 // the rate of sync, backfill and verify over that of their yardsticks
	targetSyncMiB = 96
	targetPlain   = 0.8 // the rate of the webhook and file sinks over that into the _bulk stand-in
	targetDirect  = 0.9 // the rate into a real server over that of posting ready-made batches
	targetBare    = 0.8 // the rate into or out of a queue over that of a bare loop
)

// summary has the median times and the highest peak.
func (e *entry) summary() (s result) {
	var seconds, cpuSeconds []float64
	for _, r := range e.results {
		seconds, cpuSeconds = append(seconds, r.seconds), append(cpuSeconds, r.cpuSeconds)
		s.peakMiB = max(s.peakMiB, r.peakMiB)
	}
	s.seconds, s.cpuSeconds = median(seconds), median(cpuSeconds)
	return s
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (e *entry) rate() float64 { return float64(e.rows) / e.summary().seconds }

const heading = "\tevents\tevents/s\tCPU s\tMiB"

func (e *entry) cells() string {
	s := e.summary()
	if s.cpuSeconds == 0 { // it ran inside this program
		return fmt.Sprintf("%s\t%d\t%.0f\t\t", e.title, e.rows, e.rate())
	}
	return fmt.Sprintf("%s\t%d\t%.0f\t%.2f\t%.1f", e.title, e.rows, e.rate(), s.cpuSeconds, s.peakMiB)
}

func (e *entry) memoryVerdict() string {
	return fmt.Sprintf("at most %d MiB: %s", targetMiB, verdict(e.summary().peakMiB <= targetMiB))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// reportBacklog takes the entries in pairs: the small table, then the large one.
func reportBacklog(out io.Writer, entries []*entry) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, heading+"\trate/small\ttargets")
	for pair := range slices.Chunk(entries, 2) {
		small, large := pair[0], pair[1]
		ratio := large.rate() / small.rate()
		fmt.Fprintf(w, "%s\t\t%s\n", small.cells(), small.memoryVerdict())
		fmt.Fprintf(w, "%s\t%.2f\t%s; at least %.1fx: %s\n",
			large.cells(), ratio, large.memoryVerdict(), targetBacklog, verdict(ratio >= targetBacklog))
	}
	return w.Flush()
}

// reportTrials sets each trial beside its yardstick, if that ran too.
func reportTrials(out io.Writer, trials []*trial, limitMiB float64) error {
	// Documents that differ in size by more than this share do not compare.
	const sizeTolerance = 0.05
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\tdocuments\tdocuments/s\tCPU s\tMiB\tbytes each\tratio\ttargets")
	for _, t := range trials {
		ratio, targets := "", "yardstick"
		if t.yardstick != "" {
			targets = fmt.Sprintf("at most %.0f MiB: %s", limitMiB, verdict(t.summary().peakMiB <= limitMiB))
		}
		if i := slices.IndexFunc(trials, func(y *trial) bool { return y.name == t.yardstick }); i >= 0 {
			share := t.rate() / trials[i].rate()
			outcome := verdict(share >= t.share)
			if math.Abs(t.documentBytes/trials[i].documentBytes-1) > sizeTolerance {
				outcome = "NOT JUDGED, as the documents differ in size"
			}
			ratio = fmt.Sprintf("%.2f", share)
			if t.share > 0 {
				targets += fmt.Sprintf("; at least %.1fx %s: %s", t.share, t.yardstick, outcome)
			}
		}
		fmt.Fprintf(w, "%s\t%.0f\t%s\t%s\n", t.cells(), t.documentBytes, ratio, targets)
	}
	return w.Flush()
}
