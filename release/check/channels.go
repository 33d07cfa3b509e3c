package check

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edged/engine"
)

const (
	// wholeTensor stands for an axis where an output has no channels to tell apart.
	wholeTensor = -1
	// maxChannels is the longest axis that is taken for channels. A longer one is of places or times.
	maxChannels = 4096
	// standsOut is the share of its channel's reach from which a value is decisive.
	standsOut = 0.5
)

// channelAxes returns the axes along which an output's values may mean different things, as a box's width and its score do.
// Those are the first and the last that are longer than 1; of a table, only the shorter.
func channelAxes(original []engine.Tensor) []int {
	shape := original[0].Shape
	var long []int
	for axis, size := range shape {
		if size > 1 {
			long = append(long, axis)
		}
	}
	if len(long) == 0 {
		return []int{wholeTensor}
	}
	axes := slices.Compact([]int{long[0], long[len(long)-1]})
	axes = slices.DeleteFunc(axes, func(axis int) bool {
		varies := func(t engine.Tensor) bool { return len(t.Shape) != len(shape) || t.Shape[axis] != shape[axis] }
		return shape[axis] > maxChannels || slices.ContainsFunc(original, varies)
	})
	switch {
	case len(axes) == 0:
		return []int{wholeTensor}
	case len(axes) == 2 && len(long) == 2 && shape[axes[0]] < shape[axes[1]]:
		return axes[:1]
	case len(axes) == 2 && len(long) == 2:
		return axes[1:]
	}
	return axes
}

// channel is how the original's values at one index of an axis are spread, over all the samples.
type channel struct {
	name    string
	mean    float64
	reach   float64 // the farthest that a value lies from the mean
	isScore bool    // its values vary, and all lie from 0 to 1
}

// channels judges one output along one axis.
type channels struct {
	axis      int
	each      []channel
	hasScores bool
}

func newChannels(name string, axis int, original []engine.Tensor) *channels {
	c := &channels{axis: axis, each: make([]channel, 1)}
	if axis != wholeTensor {
		c.each = make([]channel, original[0].Shape[axis])
	}
	type spread struct{ low, high, sum, count float64 }
	spreads := slices.Repeat([]spread{{low: math.Inf(1), high: math.Inf(-1)}}, len(c.each))
	for _, t := range original {
		stride := c.stride(t.Shape)
		for i, value := range Numbers(t) {
			if math.IsNaN(value) || math.IsInf(value, 0) {
				continue
			}
			s := &spreads[i/stride%len(spreads)]
			*s = spread{min(s.low, value), max(s.high, value), s.sum + value, s.count + 1}
		}
	}
	scoreReach := 0.0
	for i, s := range spreads {
		ch := &c.each[i]
		ch.name = channelName(name, axis, i)
		switch {
		case s.count == 0:
			ch.reach = 1
		case s.low == s.high:
			ch.mean = s.low
			ch.reach = max(math.Abs(s.low), 1)
		default:
			ch.mean = s.sum / s.count
			ch.reach = max(s.high-ch.mean, ch.mean-s.low)
			ch.isScore = s.low >= 0 && s.high <= 1
		}
		if ch.isScore {
			scoreReach = max(scoreReach, ch.reach)
			c.hasScores = true
		}
	}
	// Scores share one scale, or the noise in a class that never appears would look decisive.
	for i := range c.each {
		if c.each[i].isScore {
			c.each[i].reach = scoreReach
		}
	}
	return c
}

// channelName is NumPy's way to pick the channel out.
func channelName(output string, axis, index int) string {
	if axis == wholeTensor {
		return output
	}
	return fmt.Sprintf("%s[%s%d]", output, strings.Repeat(":,", axis), index)
}

// stride is how many values in a row belong to one channel.
func (c *channels) stride(shape []int) int {
	stride := 1
	for _, size := range shape[c.axis+1:] {
		stride *= size
	}
	return stride
}

// gaps sums how far one channel's values moved in one sample, in units of its reach.
type gaps struct {
	count, squares        float64 // of all the values
	decisive, decisiveSum float64 // of those that stand out in either answer
	found                 bool    // one stands out in the original's
}

func (c *channels) gapsOf(want, got []float64, shape []int) []gaps {
	all := make([]gaps, len(c.each))
	stride := c.stride(shape)
	for i, x := range want {
		at := i / stride % len(all)
		ch := &c.each[at]
		g := &all[at]
		gap := 0.0
		if x != got[i] && (!math.IsNaN(x) || !math.IsNaN(got[i])) {
			gap = 1 - clamp(1-math.Abs(x-got[i])/ch.reach) // at most 1, which NaN gets too
		}
		g.count++
		g.squares += gap * gap
		found := math.Abs(x-ch.mean) >= standsOut*ch.reach
		if found || math.IsNaN(got[i]) || math.Abs(got[i]-ch.mean) >= standsOut*ch.reach {
			g.decisive++
			g.decisiveSum += gap
			g.found = g.found || found
		}
	}
	return all
}

// compare gives the credit of the worst channel, and no more than the error over the whole output leaves.
// An output with scores is evidence only if one of the original's stands out.
func (c *channels) compare(want, got []float64, shape []int) Outcome {
	o := Outcome{Credit: 1, Evidence: !c.hasScores}
	if len(want) == 0 {
		return Outcome{Credit: 1}
	}
	squares := 0.0
	for at, g := range c.gapsOf(want, got, shape) {
		squares += g.squares
		gap := math.Sqrt(g.squares / g.count)
		if g.decisive > 0 {
			gap = max(gap, g.decisiveSum/g.decisive)
		}
		credit := creditForGap(gap)
		o.Credit = min(o.Credit, credit)
		if g.found {
			o.Evidence = o.Evidence || c.each[at].isScore
			o.Findings = append(o.Findings, Finding{Class: c.each[at].name, Kept: credit >= keptCredit})
		}
	}
	o.Credit = min(o.Credit, 1-math.Sqrt(squares/float64(len(want))))
	return o
}
