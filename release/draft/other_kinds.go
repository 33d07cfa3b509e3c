package draft

import (
	"slices"

	"edged/engine"
	"edged/task/vision"
)

// whyNoClassifier recognises models whose outputs would pass for a classifier's, and says what they are. It is empty for others.
func (d *drafter) whyNoClassifier(input engine.Port) string {
	outputs := d.models[0].Outputs
	switch {
	case isStrip(input.Shape):
		return "Its input is one narrow channel, and so more likely a spectrogram than an image."
	case hasRowsOfAnchors(outputs):
		return "Its outputs have a row for each anchor, and the file does not say where the anchors are."
	case slices.ContainsFunc(outputs, namesScores):
		return ""
	case slices.ContainsFunc(outputs, namesCoordinates):
		return "Its outputs are named as coordinates."
	case hasScoreBesideNumbers(outputs) && (d.notes.labels == nil || d.notes.labelsFrom == fromMetadata):
		return "It gives one score beside a list of numbers, as a model of landmarks does."
	}
	return ""
}

func isStrip(shape []int) bool {
	const widest, leastRatio = 16, 3
	sides := slices.Sorted(slices.Values(shape[1:]))
	return sides[0] == 1 && sides[1] > 0 && sides[1] <= widest && sides[2] >= leastRatio*sides[1]
}

func hasRowsOfAnchors(outputs []engine.Port) bool {
	const leastAnchors = 100
	first := outputs[0].Shape
	isOther := func(p engine.Port) bool { return len(p.Shape) != 3 || p.Shape[1] != first[1] }
	return len(outputs) > 1 && len(first) == 3 && first[1] >= leastAnchors && !slices.ContainsFunc(outputs, isOther)
}

func namesCoordinates(p engine.Port) bool {
	return vision.HoldsWord(p.Name, "landmark", "keypoint", "mesh", "contour", "crop")
}

func hasScoreBesideNumbers(outputs []engine.Port) bool {
	const leastNumbers = 30
	var hasScore, hasNumbers bool
	for _, p := range outputs {
		if len(p.Shape) < 2 || p.Type != engine.Float32 || vision.NamesFeatures(p.Name) {
			continue
		}
		widest := slices.Max(p.Shape[1:])
		hasScore = hasScore || widest == 1
		// Landmarks come in threes. Features may too, but their widths are round.
		hasNumbers = hasNumbers || widest >= leastNumbers && widest%3 == 0 && widest%32 != 0
	}
	return hasScore && hasNumbers
}
