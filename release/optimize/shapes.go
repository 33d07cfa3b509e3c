package optimize

import (
	"image"
	"math"
	"slices"
)

var sideShares = []float64{6.0 / 7, 5.0 / 7, 4.0 / 7} // 224 becomes 192, 160 and 128

const (
	leastSide = 16
	// Each fitted shape has at most fittedStep of the pixels of the one before, and at least leastPixels of the original's.
	fittedStep  = 0.85
	leastPixels = 0.3
)

// sidesOf returns the part of an image's shape that is its height and width.
func sidesOf(shape []int) []int {
	if shape[3] <= 4 && shape[1] > 4 {
		return shape[1:3]
	}
	return shape[2:]
}

func canShrink(shape []int) bool { return shape != nil && slices.Min(sidesOf(shape)) >= leastSide }

// strideOf is the network's likely stride, of which feature pyramids need each side to be a multiple.
func strideOf(side int) int {
	stride := 32
	for stride > 1 && (side%stride != 0 || side < 6*stride) {
		stride /= 2
	}
	return stride
}

// smallerShapes keeps the proportions of the model's input.
func smallerShapes(from []int) (shapes [][]int) {
	for _, share := range sideShares {
		to := slices.Clone(from)
		sides := sidesOf(to)
		for i, side := range sides {
			stride := strideOf(side)
			sides[i] = stride * int(math.Round(share*float64(side)/float64(stride)))
		}
		if !slices.ContainsFunc(shapes, func(other []int) bool { return slices.Equal(other, to) }) {
			shapes = append(shapes, to)
		}
	}
	return shapes
}

// fittedShapes is for a model that pads its images, and so spends part of every run on nothing.
// Each shape is the one that shows the samples largest, among those that are a step lighter than the last.
func fittedShapes(from []int, samples []image.Point) (shapes [][]int) {
	height, width := sidesOf(from)[0], sidesOf(from)[1]
	whole := image.Pt(width, height)
	pixels := func(frame image.Point) float64 { return float64(frame.X * frame.Y) }
	for last := whole; ; {
		last = bestFrame(whole, fittedStep*pixels(last), samples)
		if pixels(last) < leastPixels*pixels(whole) {
			return shapes
		}
		to := slices.Clone(from)
		copy(sidesOf(to), []int{last.Y, last.X})
		shapes = append(shapes, to)
	}
}

// bestFrame prefers the smaller of two frames that show the samples equally large.
func bestFrame(largest image.Point, mostPixels float64, samples []image.Point) (best image.Point) {
	const same = 1e-9
	least := math.Inf(1)
	for width := strideOf(largest.X); width <= largest.X; width += strideOf(largest.X) {
		for height := strideOf(largest.Y); height <= largest.Y && float64(width*height) <= mostPixels; height += strideOf(largest.Y) {
			shrinkage := shrinkageOf(samples, largest, image.Pt(width, height))
			if shrinkage < least-same || shrinkage < least+same && width*height < best.X*best.Y {
				least = shrinkage
				best = image.Pt(width, height)
			}
		}
	}
	return best
}

// shrinkageOf is the mean of how many times fewer pixels each sample has in one frame than in the other.
// Those that lose most weigh most, so that upright images are not given up for wide ones.
func shrinkageOf(samples []image.Point, from, to image.Point) float64 {
	sum := 0.0
	for _, size := range samples {
		scaleIn := func(frame image.Point) float64 {
			return min(float64(frame.X)/float64(size.X), float64(frame.Y)/float64(size.Y))
		}
		ratio := scaleIn(from) / scaleIn(to)
		sum += ratio * ratio
	}
	return sum / float64(len(samples))
}
