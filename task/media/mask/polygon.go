package mask

import (
	"fmt"
	"math"
	"slices"
)

const (
	// fineness is how many times finer than the pixels COCO traces an outline. Its areas depend on that.
	fineness = 5
	// maxCoordinate bounds how far from the image's corner a polygon may reach.
	maxCoordinate = 1 << 20
	// maxOutline bounds the length in pixels of all of a mask's outlines, and so the work of tracing them.
	maxOutline = 1 << 23
)

type point struct{ x, y int }

// FromPolygons fills polygons, each given as x, y, x, y and so on, to the same pixels as pycocotools.
func FromPolygons(height, width int, polygons [][]float64) (Mask, error) {
	if err := checkSize(height, width); err != nil {
		return Mask{}, err
	}
	var stretches [][2]int
	outline := 0
	for _, polygon := range polygons {
		corners, err := fineCorners(polygon)
		if err != nil {
			return Mask{}, err
		}
		var crossings []int
		for i, from := range corners {
			to := corners[(i+1)%len(corners)]
			outline += steps(from, to)
			if outline > fineness*maxOutline {
				return Mask{}, fmt.Errorf("a mask's polygons are more than %d pixels around", maxOutline)
			}
			crossings = appendCrossings(crossings, from, to, height, width)
		}
		slices.Sort(crossings)
		for i := 1; i < len(crossings); i += 2 {
			stretches = append(stretches, [2]int{crossings[i-1], crossings[i]})
		}
	}
	slices.SortFunc(stretches, func(a, b [2]int) int { return a[0] - b[0] })
	filled := NewBuilder(height, width)
	for _, stretch := range stretches {
		filled.add(stretch[0], stretch[1])
	}
	return filled.Mask(), nil
}

func fineCorners(polygon []float64) ([]point, error) {
	if len(polygon)%2 != 0 {
		return nil, fmt.Errorf("a polygon has %d numbers: give an x and a y for each corner", len(polygon))
	}
	corners := make([]point, len(polygon)/2)
	for i := range corners {
		x, y := polygon[2*i], polygon[2*i+1]
		if !(math.Abs(x) <= maxCoordinate && math.Abs(y) <= maxCoordinate) {
			return nil, fmt.Errorf("a polygon has a corner at %g, %g, which is more than %d pixels from the image's", x, y, maxCoordinate)
		}
		corners[i] = point{along(0, fineness, x), along(0, fineness, y)}
	}
	return corners, nil
}

// along rounds as COCO does. The conversion keeps arm64 from fusing the product and the sum, which would round otherwise.
func along(start int, slope, distance float64) int {
	return int(float64(start) + float64(slope*distance) + 0.5)
}

func steps(from, to point) int {
	return max(to.x-from.x, from.x-to.x, to.y-from.y, from.y-to.y)
}

// appendCrossings adds the places, counted down the columns, at which an edge crosses the middle of a column.
func appendCrossings(crossings []int, from, to point, height, width int) []int {
	length := steps(from, to)
	if length == 0 {
		return crossings
	}
	level := length == max(to.x-from.x, from.x-to.x)
	if level && from.x > to.x || !level && from.y > to.y {
		from, to = to, from
	}
	at := func(step int) point {
		if level {
			return point{from.x + step, along(from.y, float64(to.y-from.y)/float64(length), float64(step))}
		}
		return point{along(from.x, float64(to.x-from.x)/float64(length), float64(step)), from.y + step}
	}
	const middle = fineness / 2
	last := at(0)
	for step := 1; step <= length; step++ {
		next := at(step)
		left := min(last.x, next.x)
		if last.x != next.x && left%fineness == middle && left/fineness < width {
			row := (min(last.y, next.y) + middle) / fineness
			crossings = append(crossings, left/fineness*height+min(max(row, 0), height))
		}
		last = next
	}
	return crossings
}
