package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// usualMemory is what the Go runtime may use for a drain at default settings.
const usualMemory = 39 << 20

// keepMemoryTight has the collector work to a limit that follows the live heap.
// The heap is mostly buffers without pointers, so collecting early costs little,
// while a fixed limit would starve large documents.
func keepMemoryTight() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		metrics.Read(samples)
		live := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		limit := int64(usualMemory)
		if live > usualMemory*3/4 {
			limit = live*3/2 + usualMemory/8
		}
		debug.SetMemoryLimit(limit)
		runtime.AddCleanup(new([64]byte), adjust, struct{}{}) // after the next collection
	}
	adjust(struct{}{})
}
