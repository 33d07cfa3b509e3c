package governor

import (
	"fmt"
	"math"
	"strings"
)

// Mix shares the requests of one step between two variants. The zero value gives them all the choice's own.
type Mix struct {
	Better, Lighter int
	Quota           int // of requests for Better; those after them get Lighter
}

// For is the variant for a request that so many others have preceded since the choice was made.
func (c *Choice) For(earlier int) int {
	switch {
	case c.Mix == Mix{}:
		return c.Variant
	case earlier < c.Mix.Quota:
		return c.Mix.Better
	}
	return c.Mix.Lighter
}

const (
	recentMemory, shareMemory = 3.0, 20.0 // seconds
	// An idle model counts as having this many requests a second.
	idleRate = 0.02
)

// shares counts the requests that each variant was given, and forgets the older ones.
type shares []float64

func (s shares) add(c *Choice, requests int, elapsed, memory float64) {
	for i := range s {
		s[i] *= math.Exp(-elapsed / memory)
	}
	better := min(requests, c.Mix.Quota)
	s[c.For(0)] += float64(better) + idleRate*elapsed
	s[c.For(requests)] += float64(requests - better)
}

// from is the share of that variant and the lighter ones.
func (s shares) from(variant int) float64 {
	lighter, all := 0.0, 1e-12
	for i, requests := range s {
		all += requests
		if i >= variant {
			lighter += requests
		}
	}
	return lighter / all
}

func (s shares) of(variant int) float64 { return s.from(variant) - s.from(variant+1) }

func (s shares) worth(rungs []rung) (worth float64) {
	for i := range s {
		worth += s.of(i) * rungs[i].worth
	}
	return worth
}

func (s shares) describe(variants []Variant) string {
	var words []string
	for i := range s {
		if percent := 5 * math.Round(20*s.of(i)); percent > 0 {
			words = append(words, fmt.Sprintf("%s %.0f%%", variants[i].Name, percent))
		}
	}
	return strings.Join(words, ", ")
}
