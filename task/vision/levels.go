package vision

import (
	"math"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
)

// GraphWhite recognises a graph that normalises pixels itself, and so must get them plain.
// It returns the white that such a graph expects, and the evidence, or else zero.
func GraphWhite(outline engine.Outline) (white float64, evidence string) {
	scale, shift := outline.Scaling.Scale, outline.Scaling.Shift
	isAbout := func(known ...float64) bool {
		return slices.ContainsFunc(known, func(k float64) bool { return math.Abs(scale/k-1) < 0.03 })
	}
	const imageNetStd, clipStd = 0.226, 0.269
	switch {
	case isAbout(1.0/255, 1/127.5, 1/(255*imageNetStd), 1/(255*clipStd)):
		return 255, "the graph starts by scaling pixels down from 255"
	case scale == 1 && shift < -90 && shift > -140:
		return 255, "the graph starts by taking a mean from pixels of 0 to 255"
	case isAbout(255):
		return 1, "the graph starts by scaling pixels up to 255"
	case isAbout(1, 2, 1/imageNetStd, 1/clipStd) && shift/scale < -0.35 && shift/scale > -0.55:
		return 1, "the graph starts by taking a mean from pixels of 0 to 1"
	}
	return 0, ""
}

// SettleLevels returns settings that give plain pixels to a graph which normalises them itself, unless model.toml says otherwise.
func (e *Evidence) SettleLevels(settings *manifest.Image, inputs []engine.Port) *manifest.Image {
	white, evidence := GraphWhite(e.Outline)
	at, isImage := imagePort(inputs)
	if white == 0 || !isImage || settings.GivesLevels() || IsInteger(inputs[at].Type) {
		return settings
	}
	e.Findings = append(e.Findings, task.Finding{Key: "pixel_max", Value: white, Evidence: evidence})
	return settings.WithLevels(white, nil, nil)
}

// TakesColourLevels reports whether a mean and a std for each of three channels can apply.
func (in *Input) TakesColourLevels() bool { return in.channels == 3 && !IsInteger(in.element) }
