// Package human reads and writes sizes and ages as people do.
package human

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Bytes writes a size in binary units, such as "1.5 GiB". A negative size is written as zero.
func Bytes[N int | int64 | uint64](n N) string {
	return humanize.IBytes(uint64(max(n, 0)))
}

// ParseBytes reads a size with its unit. "512MiB" and "512Mi" are binary; "512MB" and "512M" are decimal.
func ParseBytes(text string) (int64, error) {
	text = strings.TrimSpace(text)
	// The library drops commas, which would make 15 GB of "1,5 GB".
	if strings.Contains(text, ",") {
		return 0, errors.New("write a size without a comma, such as 1.5GB or 1500MB")
	}
	// The library takes a bare number for bytes, where most people mean more.
	hasUnit := strings.TrimLeft(text, "0123456789.") != ""
	bytes, err := humanize.ParseBytes(text)
	if err != nil || !hasUnit || bytes > math.MaxInt64 {
		return 0, errors.New("write a size with its unit, such as 512MiB or 1.5GB")
	}
	return int64(bytes), nil
}
