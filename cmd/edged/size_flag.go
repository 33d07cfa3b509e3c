package main

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"edged/internal/cli"
)

// sizeFlag is bytes, written with a unit.
type sizeFlag int64

var sizeShape = regexp.MustCompile(`^(\d*\.?\d+) *([kmgt])(b|i|ib|)$`)

func (s *sizeFlag) Set(text string) error {
	parts := sizeShape.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return errors.New("write a size with its unit, such as 512MiB or 1.5GB")
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	base := 1024.0
	if parts[3] == "b" {
		base = 1000
	}
	bytes := number * math.Pow(base, float64(1+strings.Index("kmgt", parts[2])))
	if bytes < 1 || bytes > 1<<50 {
		return errors.New("choose a size above zero, and up to 1024TiB")
	}
	*s = sizeFlag(bytes)
	return nil
}

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return cli.Bytes(int64(*s))
}

func (*sizeFlag) Type() string { return "SIZE" }
