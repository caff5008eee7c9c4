package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"
)

// A result is the cost of one drain. CPU time and memory are the contender's own,
// without the database's and the stand-in's.
type result struct{ seconds, cpuSeconds, peakMiB float64 }

const (
	pollInterval = 5 * time.Millisecond
	stallLimit   = 2 * time.Minute
)

// drain fills the table and has the contender empty it.
func drain(ctx context.Context, c contender, t *table, rows int) (result, error) {
	if err := t.fill(ctx, rows); err != nil {
		return result{}, err
	}
	return deliver(ctx, c, t.url, newStandIn(rows, t.articles), t.empty)
}

// deliver times the contender until every document has arrived and no event is left.
func deliver(ctx context.Context, c contender, databaseURL string, sink *standIn, empty func(context.Context) (bool, error)) (result, error) {
	server := httptest.NewServer(sink)
	defer server.Close()
	return measure(ctx, c, databaseURL, server.URL, func(exited <-chan struct{}) (time.Time, error) {
		return awaitEmpty(ctx, empty, sink, exited)
	})
}

// measure runs the contender in a new folder. The clock runs from the start of its
// process to the moment that await returns.
func measure(ctx context.Context, c contender, databaseURL, sinkURL string, await func(exited <-chan struct{}) (time.Time, error)) (result, error) {
	dir, err := os.MkdirTemp("", "tablefeed-bench-")
	if err != nil {
		return result{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := c.configure(dir, databaseURL, sinkURL); err != nil {
		return result{}, err
	}

	var log bytes.Buffer
	running, kill := context.WithCancel(ctx)
	defer kill()
	cmd := exec.CommandContext(running, c.program, c.args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append([]string{"HOME=" + dir}, c.env...), &log, &log
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return result{}, err
	}
	exited, peak := make(chan struct{}), make(chan float64, 1)
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState tells the outcome.
	}()
	go func() { peak <- watchMemory(cmd.Process.Pid, exited) }()

	end, err := await(exited)
	endless := c.peer || c.endless
	if err != nil || endless {
		kill()
	}
	defer time.AfterFunc(stallLimit, kill).Stop()
	<-exited
	if err != nil || !endless && cmd.ProcessState.ExitCode() != c.status {
		err = errors.Join(err, fmt.Errorf("it ended with %v", cmd.ProcessState))
	}
	if err == nil && !bytes.Contains(log.Bytes(), []byte(c.says)) {
		err = fmt.Errorf("it did not print %q", c.says)
	}
	if err != nil {
		return result{}, fmt.Errorf("%w\n%.4000s", err, log.Bytes())
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return result{seconds: end.Sub(start).Seconds(), cpuSeconds: cpu.Seconds(), peakMiB: <-peak}, nil
}

// awaitEmpty returns the moment at which the drain was complete. It leaves the
// database alone until the last document has arrived.
func awaitEmpty(ctx context.Context, isEmpty func(context.Context) (bool, error), sink *standIn, exited <-chan struct{}) (time.Time, error) {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	before, progressed := 0, time.Now()
	for {
		over := false
		select {
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		case <-exited:
			over = true
		case <-tick.C:
		}
		missing, err := sink.missing()
		// The query sees the table as it is now, however long it takes over dead rows.
		now, empty := time.Now(), false
		if err == nil && missing == 0 {
			empty, err = isEmpty(ctx)
		}
		switch {
		case err != nil || empty:
			return now, err
		case !over && missing != before:
			before, progressed = missing, now
		case !over && now.Sub(progressed) < stallLimit:
		case missing > 0:
			return now, fmt.Errorf("%d documents never arrived", missing)
		default:
			return now, errors.New("every document arrived, but events remain in the table")
		}
	}
}

// awaitExit returns the moment at which the process ended.
func awaitExit(exited <-chan struct{}) (time.Time, error) {
	<-exited
	return time.Now(), nil
}

// watchMemory follows the process's own high-water mark until it exits. The figure that
// wait gives would not do: on Linux it starts from the peak of the parent.
func watchMemory(pid int, exited <-chan struct{}) (peakMiB float64) {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		peakMiB = max(peakMiB, highWaterMiB(pid))
		select {
		case <-exited:
			return peakMiB
		case <-tick.C:
		}
	}
}
