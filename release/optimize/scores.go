package optimize

import (
	"math"
	"slices"

	"edged/task"
)

// answer is what a model made of one sample: a class, boxes or vectors.
type answer struct {
	class   int
	boxes   []task.Detection
	vectors [][]float32
}

// measure turns a candidate's answers into one figure.
type measure struct {
	name       string
	minQuality float64 // unless the operator gives another
	of         func(got, original []answer, samples []sample) float64
}

var (
	agreement = measure{"top-1 agreement", 0.6, func(got, original []answer, _ []sample) float64 {
		return mean(len(got), func(i int) float64 { return oneIf(got[i].class == original[i].class) })
	}}
	accuracy = measure{"top-1 accuracy", 0.8, func(got, _ []answer, samples []sample) float64 {
		return mean(len(got), func(i int) float64 { return oneIf(got[i].class == samples[i].class) })
	}}
	boxAgreement = measure{"box agreement", 0.6, agreeOnBoxes}
	similarity   = measure{"cosine similarity", 0.9, func(got, original []answer, _ []sample) float64 {
		return mean(len(got), func(i int) float64 {
			return mean(len(got[i].vectors), func(output int) float64 { return cosine(got[i].vectors[output], original[i].vectors[output]) })
		})
	}}
	divergence = measure{name: "KL divergence", minQuality: 0.7}
)

func mean(count int, of func(int) float64) (sum float64) {
	for i := range count {
		sum += of(i)
	}
	return sum / float64(count)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func cosine(a, b []float32) float64 {
	if len(a) != len(b) {
		return 0
	} else if slices.Equal(a, b) {
		return 1
	}
	var ab, aa, bb float64
	for i, x := range a {
		ab, aa, bb = ab+float64(x)*float64(b[i]), aa+float64(x)*float64(x), bb+float64(b[i])*float64(b[i])
	}
	if c := ab / math.Sqrt(aa*bb); !math.IsNaN(c) {
		return c
	}
	return 0
}

// agreeOnBoxes is the F1 score with the original's boxes as the truth. Boxes match if they have one class and half their union in common.
func agreeOnBoxes(got, original []answer, _ []sample) float64 {
	matched, all := 0, 0
	for i := range got {
		left := slices.Clone(original[i].boxes)
		all += len(left) + len(got[i].boxes)
		for _, d := range got[i].boxes {
			best, most := -1, float32(0.5)
			for at, other := range left {
				if shared := overlap(d.Box, other.Box); other.Index == d.Index && shared >= most {
					best, most = at, shared
				}
			}
			if best >= 0 {
				matched, left = matched+2, slices.Delete(left, best, best+1)
			}
		}
	}
	if all == 0 {
		return 1
	}
	return float64(matched) / float64(all)
}

func overlap(a, b task.Box) float32 {
	area := func(b task.Box) float32 { return max(b.Right-b.Left, 0) * max(b.Bottom-b.Top, 0) }
	shared := area(task.Box{Left: max(a.Left, b.Left), Top: max(a.Top, b.Top), Right: min(a.Right, b.Right), Bottom: min(a.Bottom, b.Bottom)})
	return shared / (area(a) + area(b) - shared)
}
