package manifest

import "edged/internal/tomlfile"

// HeadSemantic gives a class, or each class's score, for every part of the image.
const HeadSemantic = "semantic"

func readSegment(t *tomlfile.Table) *Detect {
	d := readThings(t, TaskSegment)
	d.Output = t.String("output", "")
	d.Background = readAuto(t, "background", BackgroundFirst, BackgroundLast, BackgroundNone)
	return d
}
