package config

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Size is a number of bytes, written as 512, 64KiB, 10MB or 1GiB.
type Size int64

// String writes s exactly, in the largest unit that divides it.
func (s Size) String() string {
	units := []struct {
		size Size
		name string
	}{{1 << 30, "GiB"}, {1e9, "GB"}, {1 << 20, "MiB"}, {1e6, "MB"}, {1 << 10, "KiB"}}
	for _, unit := range units {
		if s > 0 && s%unit.size == 0 {
			return strconv.FormatInt(int64(s/unit.size), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

func parseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	// The library drops commas, and would read 1,5MB as 15MB.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("is not a size; write one such as 512, 64KiB, 10MB or 1GiB")
	}
	return Size(n), nil
}
