package optimize

import (
	"cmp"
	"fmt"
	"slices"

	"edged/internal/human"
	"edged/release/manifest"
)

// Costs lists what each rung of the ladder can be asked to save.
var Costs = []string{"latency", "memory", "size"}

const (
	// worthwhile is the most that a rung may cost, as a share of those above it. Less of a gain is within the noise of timing.
	worthwhile = 0.9
	// With no good times from the board, a rung may instead be muchSmaller, and take up to slowestSmall times as long here.
	// That keeps int8 and four-bit weights, whose speed depends most on the processor's instructions and its memory.
	muchSmaller  = 0.65
	slowestSmall = 2
)

func (r *Report) costOf(c *Candidate) float64 {
	switch r.Cost {
	case "memory":
		return float64(c.MemoryBytes)
	case "size":
		return float64(c.FileBytes)
	}
	return c.LatencyMS
}

func (r *Report) formatCost(c *Candidate) string {
	if r.Cost == "latency" {
		return c.Latency()
	}
	return human.Bytes(uint64(r.costOf(c)))
}

// Duration shows milliseconds to three figures.
func Duration(ms float64) string {
	if ms >= 100 {
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g ms", ms)
}

func qualityOf(c *Candidate) float64 { return *cmp.Or(c.Quality, new(0.0)) }

// Latency shows a candidate's, with a tilde if it is an estimate.
func (c *Candidate) Latency() string {
	switch {
	case c.LatencyMS == 0:
		return "-"
	case c.Estimated:
		return "~" + Duration(c.LatencyMS)
	}
	return Duration(c.LatencyMS)
}

// objection says why a candidate cannot be a rung, whatever it costs, or is "".
func (r *Report) objection(c *Candidate) string {
	if c == r.Candidates[0] {
		return ""
	}
	objection := cmp.Or(c.Dropped, c.flaw, c.doubt)
	if objection == "" && c.Quality == nil && r.MinQuality > 0 {
		return "it was not measured, for want of samples"
	}
	return objection
}

func (r *Report) saves(c, than *Candidate) bool { return r.costOf(c) <= worthwhile*r.costOf(than) }

// otherMerit says why a candidate that saves too little is still a step down from a better one, or is "".
func (r *Report) otherMerit(c, than *Candidate) string {
	sizeShare := float64(c.FileBytes) / float64(than.FileBytes)
	mayBeFaster := r.Cost == "latency" && sizeShare <= muchSmaller && c.LatencyMS <= slowestSmall*than.LatencyMS
	switch {
	case mayBeFaster && r.BoardDevices != nil && (c.Estimated || than.Estimated):
		return fmt.Sprintf("no faster than %s by a rough estimate, but %.0f%% of its size, so it may well be faster", than.Name, 100*sizeShare)
	case mayBeFaster && r.Board == "":
		return fmt.Sprintf("no faster than %s here, but %.0f%% of its size, so a board may well run it faster", than.Name, 100*sizeShare)
	case worthwhile*r.costOf(c) <= r.costOf(than) && 2*c.MemoryBytes < than.MemoryBytes:
		return fmt.Sprintf("it needs %.0f%% of the memory of %s", 100*float64(c.MemoryBytes)/float64(than.MemoryBytes), than.Name)
	}
	return ""
}

// compare returns why a candidate is a step down from every rung, or else the rung that outranks it.
func (r *Report) compare(c *Candidate, rungs []*Candidate) (merit string, outrankedBy *Candidate) {
	for _, rung := range slices.Backward(rungs) {
		if r.saves(c, rung) {
			continue
		}
		other := r.otherMerit(c, rung)
		if other == "" {
			return "", rung
		}
		merit = cmp.Or(merit, other)
	}
	cheapest := slices.MinFunc(rungs, func(a, b *Candidate) int { return cmp.Compare(r.costOf(a), r.costOf(b)) })
	return cmp.Or(merit, fmt.Sprintf("%.0f%% of the %s of %s", 100*r.costOf(c)/r.costOf(cheapest), r.Cost, cheapest.Name)), nil
}

// chooseLadder keeps the original, and each candidate that is clearly lighter than all that are at least as good.
func (r *Report) chooseLadder() {
	original, rest := r.Candidates[0], r.Candidates[1:]
	original.Kept = "the original"
	if original.Quality != nil {
		slices.SortStableFunc(rest, func(a, b *Candidate) int {
			return cmp.Or(cmp.Compare(qualityOf(b), qualityOf(a)), cmp.Compare(r.costOf(a), r.costOf(b)))
		})
	}
	rungs := []*Candidate{original}
	for _, c := range rest {
		c.Dropped = r.objection(c)
		if c.Dropped != "" {
			continue
		}
		c.Kept, c.Dropped = r.rank(c, rungs)
		c.Outranked = c.Dropped != ""
		if !c.Outranked {
			rungs = append(rungs, c)
		}
	}
	slices.SortStableFunc(rest, func(a, b *Candidate) int { return cmp.Compare(oneIf(a.Dropped != ""), oneIf(b.Dropped != "")) })
}

// rank gives one reason or the other, for a candidate that is good enough.
func (r *Report) rank(c *Candidate, rungs []*Candidate) (kept, dropped string) {
	switch {
	case c.unfit != "":
		return "", c.unfit
	case len(rungs) == manifest.MaxVariants:
		return "", fmt.Sprintf("a release holds at most %d variants", manifest.MaxVariants)
	case c.Quality == nil:
		return "--min-quality 0 keeps what was not measured", ""
	}
	merit, rung := r.compare(c, rungs)
	if rung != nil {
		return "", fmt.Sprintf("%s is at least as good, and its %s is %s", rung.Name, r.Cost, r.formatCost(rung))
	}
	return merit, ""
}

// Ladder returns the candidates that were kept, best first.
func (r *Report) Ladder() []*Candidate {
	return slices.DeleteFunc(slices.Clone(r.Candidates), func(c *Candidate) bool { return c.Dropped != "" })
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
