package main

import (
	"fmt"
	"strings"
)

// A line is one case of the matrix.
type line struct {
	entry
	name   string // as -only knows it
	target target
	beside *entry // the yardstick, or nil
}

// A target is what a line must reach. Zero asks nothing.
type target struct {
	ratio  float64 // the least rate, over the yardstick's
	cpu    float64 // the most CPU time, over the yardstick's
	mib    float64
	growth float64 // the most time, over the yardstick's
	ms     float64
}

func newLine(name, title, template string, t target) *line {
	c := tablefeed("", template)
	c.title = title
	return &line{entry: entry{contender: c}, name: name, target: t}
}

const matrixHeading = `| case | rows | tablefeed | beside | ratio | CPU s | MiB | target |
| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- |
`

func (l *line) markdown() string {
	figure := func(e *entry) string {
		if l.target.ratio > 0 {
			return grouped(e.rate()) + "/s"
		}
		return fmt.Sprintf("%.1f ms", 1000*e.summary().seconds)
	}
	own, other := l.summary(), result{}
	var beside, ratioCell, cpu, mib string
	var ratio float64 // of the two figures
	if l.beside != nil {
		other = l.beside.summary()
		if ratio = own.seconds / other.seconds; l.target.ratio > 0 {
			ratio = l.rate() / l.beside.rate()
		}
		beside, ratioCell = l.beside.title+": "+figure(l.beside), fmt.Sprintf("%.2f", ratio)
	}
	// What ran inside this program has neither figure.
	if own.cpuSeconds > 0 {
		cpu, mib = fmt.Sprintf("%.2f", own.cpuSeconds), fmt.Sprintf("%.0f", own.peakMiB)
	}
	if other.cpuSeconds > 0 {
		cpu, mib = fmt.Sprintf("%s / %.2f", cpu, other.cpuSeconds), fmt.Sprintf("%s / %.0f", mib, other.peakMiB)
	}
	var verdicts []string
	judge := func(format string, limit float64, met bool) {
		if limit > 0 {
			verdicts = append(verdicts, fmt.Sprintf(format, limit)+": "+verdict(met))
		}
	}
	t := l.target
	judge("%gx", t.ratio, ratio >= t.ratio)
	judge("%gx the CPU", t.cpu, own.cpuSeconds <= t.cpu*other.cpuSeconds)
	judge("%g MiB", t.mib, own.peakMiB <= t.mib)
	judge("within %gx", t.growth, ratio <= t.growth)
	judge("%g ms", t.ms, 1000*own.seconds <= t.ms)
	cells := []string{l.title, grouped(float64(l.rows)), figure(&l.entry), beside, ratioCell, cpu, mib, strings.Join(verdicts, "; ")}
	return "| " + strings.Join(cells, " | ") + " |"
}

// grouped rounds to a whole number, with commas between the thousands.
func grouped(x float64) string {
	digits := fmt.Sprintf("%.0f", x)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
