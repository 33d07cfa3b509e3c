package ocr

import (
	"cmp"
	"slices"
	"strings"
)

// inReadingOrder sorts lines into rows from the top, and each row from its start.
// Top and start are the text's own, so a page reads the same however it lay before the camera.
func inReadingOrder(lines []line) []line {
	along := mainDirection(lines)
	down := along.clockwise()
	depth := func(l line) float64 { return l.box.centre().dot(down) }
	height := func(l line) float64 { return min(l.box.width(), l.box.height()) }
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(depth(a), depth(b)) })

	for rest := lines; len(rest) > 0; {
		count := 1
		for count < len(rest) && depth(rest[count])-depth(rest[0]) < min(height(rest[0]), height(rest[count]))/2 {
			count++
		}
		row := rest[:count]
		rest = rest[count:]
		slices.SortStableFunc(row, func(a, b line) int { return cmp.Compare(a.box.centre().dot(along), b.box.centre().dot(along)) })
		var text strings.Builder
		for _, l := range row {
			text.WriteString(l.text)
		}
		if readsRightToLeft(text.String()) {
			slices.Reverse(row)
		}
	}
	return lines
}

// mainDirection is that of most of the text, by length. A few lines that run another way do not tilt it.
func mainDirection(lines []line) point {
	const alike = 0.97 // the cosine of 14°
	spans := make([]point, len(lines))
	directions := make([]point, len(lines))
	for i, l := range lines {
		c := l.corners()
		spans[i] = c[1].minus(c[0]).plus(c[2].minus(c[3]))
		directions[i] = spans[i].unit()
	}
	best := point{1, 0}
	for _, candidate := range directions {
		var sum point
		for i, direction := range directions {
			if direction.dot(candidate) > alike {
				sum = sum.plus(spans[i])
			}
		}
		if sum.length() > best.length() {
			best = sum
		}
	}
	return best.unit()
}
