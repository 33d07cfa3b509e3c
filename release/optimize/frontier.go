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

// worthwhile is the most that a rung may cost, as a share of the one above it. Less of a gain is within the noise of timing.
const worthwhile = 0.9

func (r *Report) costOf(c *Candidate) float64 {
	switch r.Cost {
	case "memory":
		return float64(c.MemoryBytes)
	case "size":
		return float64(c.FileBytes)
	}
	return c.LatencyMS
}

func (r *Report) formatCost(cost float64) string {
	if r.Cost == "latency" {
		return Duration(cost)
	}
	return human.Bytes(uint64(cost))
}

// Duration shows milliseconds to three figures.
func Duration(ms float64) string {
	if ms >= 100 {
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g ms", ms)
}

func qualityOf(c *Candidate) float64 { return *cmp.Or(c.Quality, new(0.0)) }

// isLighter also takes half the memory at much the same cost. A device steps down for memory too, and may run int8 faster than this machine does.
func (r *Report) isLighter(c, than *Candidate) bool {
	return r.costOf(c) <= worthwhile*r.costOf(than) || worthwhile*r.costOf(c) <= r.costOf(than) && 2*c.MemoryBytes < than.MemoryBytes
}

// chooseLadder keeps the original, and each candidate that is clearly lighter than all that are at least as good.
func (r *Report) chooseLadder() {
	above, rest := r.Candidates[0], r.Candidates[1:]
	if above.Quality != nil {
		slices.SortStableFunc(rest, func(a, b *Candidate) int {
			return cmp.Or(cmp.Compare(qualityOf(b), qualityOf(a)), cmp.Compare(r.costOf(a), r.costOf(b)))
		})
	}
	rungs := 1
	for _, c := range rest {
		switch {
		case c.Dropped != "":
		case c.flaw != "" || c.doubt != "":
			c.Dropped = cmp.Or(c.flaw, c.doubt)
		case c.Quality == nil && r.MinQuality > 0:
			c.Dropped = "it was not measured, for want of samples"
		case c.Quality == nil: // the operator has asked for no quality
			rungs++
		case !r.isLighter(c, above):
			c.Dropped = fmt.Sprintf("%s is at least as good, and its %s is %s", above.Name, r.Cost, r.formatCost(r.costOf(above)))
		default:
			above, rungs = c, rungs+1
		}
		if c.Dropped == "" && rungs > manifest.MaxVariants {
			c.Dropped = fmt.Sprintf("a release holds at most %d variants", manifest.MaxVariants)
		}
	}
	slices.SortStableFunc(rest, func(a, b *Candidate) int { return cmp.Compare(oneIf(a.Dropped != ""), oneIf(b.Dropped != "")) })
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
