package answers

import (
	"math"
	"slices"
)

const (
	// A thing may stay for many summaries, so neighbours are taken to be this much alike at least, and at most.
	leastCorrelation, mostCorrelation = 0.3, 0.9
	// Certain is the number of standard errors beyond which a change is not the scene's own coming and going.
	Certain = 3
	// likely is enough to show that something is still there.
	likely = 2
)

// Proven is Compare for short stretches, whose few things may all be of one class or come at one time by chance.
func Proven(before, after []Summary) *Harm {
	harm := Compare(before, after)
	if harm == nil || harm.Certainty(before, after) < Certain {
		return nil
	}
	return harm
}

// Certainty is by how many standard errors the harm's figure has moved its way between two stretches. It is negative for the other way.
func (h *Harm) Certainty(before, after []Summary) float64 {
	z := contrast(h.series(before), h.series(after), 1)
	if h.After < h.Before {
		return -z
	}
	return z
}

// Clear reports whether after shows that the release is not blind, and keeps its commonest class.
// A stretch in which little was there to be found does not.
func Clear(before, after []Summary) bool {
	if Suspect(before, after) != nil || !Enough(before) || !Enough(after) {
		return false
	}
	keeps := func(h *Harm, factor float64) bool {
		return contrast(h.series(before), h.series(after), 1/factor) >= likely
	}
	usual := Sum(before)
	if len(usual.Labels) == 0 || isNumbered(usual) != isNumbered(Sum(after)) {
		return keeps(&Harm{}, yieldFactor)
	}
	// That a class keeps its share also shows that things are found.
	return keeps(&Harm{Label: Ranked(usual.Labels)[0]}, classFactor-1)
}

// series gives the harm's figure in each summary that has it.
func (h *Harm) series(stretch []Summary) (figures []float64) {
	for _, s := range stretch {
		if h.Label == "" || s.Found > 0 {
			figures = append(figures, h.Of(s))
		}
	}
	return figures
}

// contrast is by how many standard errors the mean of after exceeds a share of the mean of before.
func contrast(before, after []float64, share float64) float64 {
	if min(len(before), len(after)) < leastSummaries {
		return 0
	}
	earlier, later := mean(before), mean(after)
	var squares, products float64
	for _, side := range [][]float64{before, after} {
		centre := mean(side)
		for i, figure := range side {
			squares += (figure - centre) * (figure - centre)
			if i > 0 {
				products += (figure - centre) * (side[i-1] - centre)
			}
		}
	}
	// A few figures may all be the same by chance, so one more is imagined that is not.
	stray := slices.Max([]float64{earlier, later, math.SmallestNonzeroFloat32}) / 2
	squares += stray * stray
	variance := squares / float64(len(before)+len(after)-2)
	correlation := min(max(products/squares, leastCorrelation), mostCorrelation)
	variance *= (1 + correlation) / (1 - correlation)
	return (later - share*earlier) / math.Sqrt(variance*(share*share/float64(len(before))+1/float64(len(after))))
}

func mean(figures []float64) (sum float64) {
	for _, figure := range figures {
		sum += figure
	}
	return sum / float64(len(figures))
}
