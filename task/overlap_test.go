package task

import (
	"math"
	"testing"
)

func TestOverlapGoesByTheFinestShape(t *testing.T) {
	box := Box{Right: 2, Bottom: 2}
	masked := func(counts string) Detection {
		return Detection{Box: box, Mask: &Mask{Size: [2]int{2, 2}, Counts: counts}}
	}
	posed := func(x float32) Detection {
		return Detection{Box: box, Keypoints: []Keypoint{{"a", 0, 0, 1}, {"b", x, 0, 1}, {"hidden", x, 0, 0.1}}}
	}
	diamond := Detection{Box: box, Polygon: Polygon{{1, 0}, {2, 1}, {1, 2}, {0, 1}}}
	for name, c := range map[string]struct {
		a, b Detection
		want float64
	}{
		"masks":            {masked("031"), masked("13"), 0.5},
		"a mask and a box": {masked("031"), Detection{Box: box}, 1},
		"rotated boxes":    {diamond, Detection{Box: box, Polygon: box.Polygon()}, 0.5},
		"half of one":      {diamond, Detection{Box: box, Polygon: Box{Right: 1, Bottom: 2}.Polygon()}, 1.0 / 3},
		"poses":            {posed(0), posed(2), 0.5},
		"near poses":       {posed(0), posed(0.2), 1},
	} {
		if got := c.a.Overlap(c.b); math.Abs(got-c.want) > 1e-6 {
			t.Errorf("%s: got %g, want %g", name, got, c.want)
		}
	}
}
