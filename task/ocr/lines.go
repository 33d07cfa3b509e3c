package ocr

import (
	"strings"

	"edged/task"
)

// Bounds is the upright box around a polygon, which must have a corner.
func Bounds(p task.Polygon) task.Box {
	b := task.Box{Left: p[0][0], Top: p[0][1], Right: p[0][0], Bottom: p[0][1]}
	for _, corner := range p {
		b = task.Box{Left: min(b.Left, corner[0]), Top: min(b.Top, corner[1]), Right: max(b.Right, corner[0]), Bottom: max(b.Bottom, corner[1])}
	}
	return b
}

// Kept is the share of a text's pairs of neighbouring characters that another has too, whatever their case and spacing.
// Unlike an edit distance, it allows for a model that parts or orders lines otherwise.
func Kept(text, other string) float64 {
	wanted := pairsIn(text)
	given := pairsIn(other)
	kept := 0
	total := 0
	for pair, count := range wanted {
		kept += min(count, given[pair])
		total += count
	}
	if total == 0 {
		return 1
	}
	return float64(kept) / float64(total)
}

func pairsIn(text string) map[[2]rune]int {
	pairs := map[[2]rune]int{}
	previous := ' '
	for _, r := range strings.Join(strings.Fields(strings.ToLower(text)), "") {
		pairs[[2]rune{previous, r}]++
		previous = r
	}
	return pairs
}
