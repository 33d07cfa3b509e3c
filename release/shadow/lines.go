package shadow

import (
	"strings"

	"edged/task"
	"edged/task/ocr"
)

const (
	// lineLabel is all that summaries and verdicts say of a line. Its text stays on the device.
	lineLabel = "text"
	// Readers score most lines near 1, and the odd mark or smudge lower.
	sureLine = 0.9
)

func thingsOfLines(lines []task.Line) (things []Thing) {
	for _, l := range lines {
		found := task.Detection{Label: task.Label{Label: lineLabel, Score: l.Score}, Box: ocr.Bounds(l.Polygon)}
		things = append(things, Thing{Detection: found, Sure: l.Score >= sureLine, Text: l.Text})
	}
	return things
}

// reads reports whether the answer has most of a line's text in that place, in however many lines.
func (a Answer) reads(line Thing) bool {
	var there strings.Builder
	for _, other := range a.Things {
		if line.Box.IoU(other.Box) > 0 {
			there.WriteString(other.Text)
		}
	}
	return ocr.Kept(line.Text, there.String()) >= 0.5
}
