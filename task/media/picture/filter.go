package picture

import (
	"math"
	"slices"

	"edged/release/manifest"
)

// weightBits is Pillow's precision, so that the two round alike.
const weightBits = 22

// taps makes one pixel from the source's pixels from first on.
type taps struct {
	first   int
	weights []int32
}

// axis keeps count pixels, from skip on, of a side that is resized from source to resized pixels.
type axis struct{ source, resized, skip, count int }

func (f Framing) tapsAlong(a axis, reverse bool) []taps {
	all := make([]taps, a.count)
	scale := float64(a.source) / float64(a.resized)
	nearest := f.nearestAlong(a, scale)
	var weights []float64
	for i := range all {
		var first int
		if nearest != nil {
			first, weights = nearest[i], append(weights[:0], 1)
		} else {
			first, weights = f.weigh(a.skip+i, scale, a.source, weights[:0])
		}
		all[i] = fixedPoint(first, weights)
		if reverse {
			slices.Reverse(all[i].weights)
			all[i].first = a.source - all[i].first - len(all[i].weights)
		}
	}
	if reverse {
		slices.Reverse(all)
	}
	return all
}

// nearestAlong returns the source pixel of each kept one, or nil for a filter that blends.
func (f Framing) nearestAlong(a axis, scale float64) []int {
	if f.Filter != manifest.FilterNearest {
		return nil
	}
	nearest := make([]int, a.skip+a.count)
	centre := scale / 2
	for i := range nearest {
		position := float64(i) * scale
		if f.Antialias {
			position = centre
		}
		nearest[i] = min(int(position), a.source-1)
		centre += scale // Pillow's running sum, whose rounding settles a tie between two pixels
	}
	return nearest[a.skip:]
}

// weigh appends the weights that make pixel i.
func (f Framing) weigh(i int, scale float64, size int, weights []float64) (first int, _ []float64) {
	centre := (float64(i) + 0.5) * scale
	radius, kernel, spread := 1.0, func(x float64) float64 { return max(0, 1-x) }, 1.0
	if f.Antialias {
		spread = max(scale, 1)
	}
	switch f.Filter {
	case manifest.FilterBox:
		if spread == 1 {
			return min(int(centre), size-1), append(weights, 1)
		}
		radius, kernel = 0.5, func(float64) float64 { return 1 }
	case manifest.FilterHamming:
		kernel = hamming
	case manifest.FilterLanczos:
		radius = 4
		if f.Antialias {
			radius = 3
		}
		kernel = lanczos(radius)
	case manifest.FilterArea:
		radius, spread = (scale+1)/2, 1
		kernel = func(x float64) float64 { return max(0, min(radius-x, scale, 1)) }
	case manifest.FilterBicubic:
		radius, kernel = 2, cubic(-0.75)
		if f.Antialias {
			kernel = cubic(-0.5)
		}
	}
	from, to := int(math.Floor(centre-radius*spread+0.5)), int(centre+radius*spread+0.5)
	first = max(from, 0)
	weights = append(weights, make([]float64, min(to, size)-first)...)
	for x := from; x < to; x++ {
		// Past an edge Pillow has nothing, and OpenCV repeats the last pixel.
		if inside := min(max(x, 0), size-1); inside == x || !f.Antialias {
			weights[inside-first] += kernel(math.Abs(float64(x)-centre+0.5) / spread)
		}
	}
	return first, weights
}

// cubic is Keys's kernel, with the slope a at a distance of one pixel.
func cubic(a float64) func(float64) float64 {
	return func(x float64) float64 {
		if x < 1 {
			return ((a+2)*x-(a+3))*x*x + 1
		}
		x = min(x, 2)
		return a * (x - 1) * (x - 2) * (x - 2)
	}
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

func lanczos(lobes float64) func(float64) float64 {
	return func(x float64) float64 { return sinc(x) * sinc(x/lobes) }
}

func hamming(x float64) float64 { return sinc(x) * (0.54 + 0.46*math.Cos(math.Pi*x)) }

// fixedPoint scales weights to add up to one, and drops those at the ends that come to nothing.
func fixedPoint(first int, weights []float64) taps {
	sum := 0.0
	for _, w := range weights {
		sum += w
	}
	t := taps{first, make([]int32, len(weights))}
	for i, w := range weights {
		t.weights[i] = int32(math.Round(w / sum * (1 << weightBits)))
	}
	for t.weights[0] == 0 {
		t.first, t.weights = t.first+1, t.weights[1:]
	}
	for t.weights[len(t.weights)-1] == 0 {
		t.weights = t.weights[:len(t.weights)-1]
	}
	return t
}
