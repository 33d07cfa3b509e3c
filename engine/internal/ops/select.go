package ops

import (
	"bytes"
	"cmp"
	"slices"

	"edged/engine/internal/tensor"
)

// The content of these operators' inputs decides how much they return, so all their inputs are settings.
func init() {
	define("NonZero", 1, 1, nonZero, 0)
	define("NonMaxSuppression", 2, 5, nonMaxSuppression, 0, 1, 2, 3, 4)
}

func nonZero(c *call) value {
	x := c.Inputs[0]
	c.must(c.Claim.Borrow(x.Shape.Count()))
	flags := x.As(tensor.Bool).Data
	count := len(flags) - bytes.Count(flags, []byte{0})
	c.must(c.Claim.Take(len(flags) + 8*count))
	found := make([]int, 0, count)
	for i, on := range flags {
		if on != 0 {
			found = append(found, i)
		}
	}
	y := c.constant(tensor.Int64, shape{max(len(x.Shape), 1), len(found)})
	for axis, stride := range x.Shape.Strides() {
		for i, at := range found {
			y.Int64s()[axis*len(found)+i] = int64(at / stride % x.Shape[axis])
		}
	}
	return y
}

func nonMaxSuppression(c *call) value {
	boxes, scores := c.Inputs[0], c.Inputs[1]
	c.needFloat32(boxes, scores)
	c.need(len(scores.Shape) == 3 && boxes.Shape.Equal(shape{scores.Shape[0], scores.Shape[2], 4}),
		"boxes %v do not fit scores %v", boxes.Shape, scores.Shape)
	classes, count := scores.Shape[1], scores.Shape[2]
	most, overlap, least := c.number(2, 0), float32(c.number(3, 0)), float32(c.number(4, float64(-infinity)))
	c.must(c.Claim.Borrow(boxes.Bytes() + 8*count + 3*8*scores.Shape[0]*classes*int(min(max(most, 0), float64(count)))))
	corners := make([]box, boxes.Shape.Count()/4)
	for i := range corners {
		corners[i] = boxOf(boxes.Floats()[4*i:], c.flag("center_point_box"))
	}

	var selected []int
	for row := range scores.Shape[0] * classes {
		score, own := scores.Floats()[row*count:][:count], corners[row/classes*count:][:count]
		order := slices.DeleteFunc(span(0, count), func(i int) bool { return score[i] <= least })
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(score[b], score[a]) })
		var kept []box
		for _, i := range order {
			if float64(len(kept)) < most && !slices.ContainsFunc(kept, func(b box) bool { return b.overlap(own[i]) > overlap }) {
				kept, selected = append(kept, own[i]), append(selected, row/classes, row%classes, i)
			}
		}
	}
	return c.integers(shape{len(selected) / 3, 3}, selected...)
}

type box struct{ top, left, bottom, right float32 }

func boxOf(v []float32, centred bool) box {
	if centred {
		return box{v[1] - v[3]/2, v[0] - v[2]/2, v[1] + v[3]/2, v[0] + v[2]/2}
	}
	return box{min(v[0], v[2]), min(v[1], v[3]), max(v[0], v[2]), max(v[1], v[3])}
}

func (b box) area() float32 { return max(b.bottom-b.top, 0) * max(b.right-b.left, 0) }

// overlap is intersection over union.
func (b box) overlap(o box) float32 {
	shared := box{max(b.top, o.top), max(b.left, o.left), min(b.bottom, o.bottom), min(b.right, o.right)}.area()
	return shared / (b.area() + o.area() - shared)
}
