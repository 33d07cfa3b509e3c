package ocr

import (
	"fmt"
	"image"
	"math"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/internal/tensor"
)

// leastPatchSide is in the finder's pixels. A thinner patch is a speck or a rule.
const leastPatchSide = 3

// scoresOf checks that a finder's output is a probability for each pixel of an input of that size.
func scoresOf(output engine.Tensor, size image.Point) (tensor.Grid, error) {
	rank := len(output.Shape)
	if rank < 3 || output.Shape[rank-2] != size.Y || output.Shape[rank-1] != size.X || len(output.Data) != size.X*size.Y*output.Type.Size() {
		return tensor.Grid{}, fmt.Errorf("gives %v for an image of %d×%d, not a score for each pixel: name PP-OCR's det model", output.Shape, size.X, size.Y)
	}
	scores := tensor.Cut(output, size.Y)
	for y := range size.Y {
		for x := range size.X {
			if v := scores.At(y, x); !tensor.Finite(v) {
				return scores, errNotFinite
			} else if v < -0.01 || v > 1.01 {
				return scores, fmt.Errorf("scores a pixel %.3g, which is no probability: export it with its sigmoid", v)
			}
		}
	}
	return scores, nil
}

// box is a line that the finder found, in the finder's pixels.
type box struct {
	quad
	score float64
}

func findBoxes(scores tensor.Grid, settings *manifest.OCR) []box {
	var boxes []box
	for _, outline := range patches(scores, settings.Threshold) {
		core := enclose(outline)
		width, height := core.width(), core.height()
		if min(width, height) < leastPatchSide {
			continue
		}
		// PP-OCR drops the corners' fractions here, and its thresholds were chosen with that.
		const noise = 1e-6
		whole := core.moved(func(p point) point { return point{math.Trunc(p.x + noise), math.Trunc(p.y + noise)} })
		score := meanWithin(scores, whole)
		core = enclose(whole[:])
		if score < settings.BoxThreshold || core == (quad{}) {
			continue
		}
		margin := settings.UnclipRatio * width * height / (2 * (width + height))
		boxes = append(boxes, box{core.grown(margin).moved(point.rounded), score})
	}
	return boxes
}

func meanWithin(scores tensor.Grid, q quad) float64 {
	top, bottom := extent(q[:], point{0, 1})
	sum := 0.0
	count := 0
	for y := max(int(top), 0); y <= min(int(bottom), scores.Rows-1); y++ {
		left, right := q.across(float64(y))
		if left > right {
			continue
		}
		for x := max(int(math.Round(left)), 0); x <= min(int(math.Round(right)), scores.Columns-1); x++ {
			sum += scores.At(y, x)
			count++
		}
	}
	return sum / float64(max(count, 1))
}

// stretch is an unbroken part of one row that is text, from left to right inclusive.
type stretch struct {
	y, left, right int32
	joined         int32 // another stretch of its patch, or its own index if it stands for the patch
}

// patches returns, for each connected patch of text, the ends of its stretches.
func patches(scores tensor.Grid, threshold float64) [][]point {
	var all []stretch
	root := func(i int32) int32 {
		for all[i].joined != i {
			all[i].joined = all[all[i].joined].joined
			i = all[i].joined
		}
		return i
	}
	above := 0 // the first stretch of the row before that may yet touch one of this row
	for y := range scores.Rows {
		first := len(all)
		all = appendStretches(all, scores, y, threshold)
		for i := first; i < len(all); i++ {
			for above < first && all[above].right+1 < all[i].left {
				above++
			}
			for other := above; other < first && all[other].left <= all[i].right+1; other++ {
				all[root(int32(i))].joined = root(int32(other))
			}
		}
		above = first
	}

	var outlines [][]point
	places := map[int32]int{}
	for i, s := range all {
		patch := root(int32(i))
		if _, seen := places[patch]; !seen {
			places[patch] = len(outlines)
			outlines = append(outlines, nil)
		}
		outline := &outlines[places[patch]]
		*outline = append(*outline, point{float64(s.left), float64(s.y)}, point{float64(s.right), float64(s.y)})
	}
	return outlines
}

// appendStretches spreads each pixel of text one to the right and one down, which closes hairline gaps.
func appendStretches(all []stretch, scores tensor.Grid, y int, threshold float64) []stretch {
	first := len(all)
	for x := range scores.Columns {
		if scores.At(y, x) <= threshold && scores.At(max(y-1, 0), x) <= threshold {
			continue
		}
		right := int32(min(x+1, scores.Columns-1))
		if last := len(all) - 1; last >= first && all[last].right+1 >= int32(x) {
			all[last].right = right
		} else {
			all = append(all, stretch{y: int32(y), left: int32(x), right: right, joined: int32(len(all))})
		}
	}
	return all
}
