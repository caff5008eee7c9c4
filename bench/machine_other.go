//go:build !linux

package main

import "errors"

func highWaterMiB(int) float64 { return 0 }

func freeBytes(string) (uint64, error) {
	return 0, errors.New("the benchmark reads memory and disk use in ways that only Linux has")
}

func flushDisks() {}
