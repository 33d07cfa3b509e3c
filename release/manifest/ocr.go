package manifest

import (
	"slices"

	"edged/internal/tomlfile"
)

// TaskOCR finds lines of text in an image, and reads them.
const TaskOCR = "ocr"

// The entries of a TaskOCR variant. The turner, which tells a line that is upside down, may be left out.
const (
	EntryFinder = "finder"
	EntryReader = "reader"
	EntryTurner = "turner"
)

const (
	// OCRSideStep divides each side of what a finder sees.
	OCRSideStep = 32
	maxOCRLines = 10_000
)

// OCR is the [ocr] table.
type OCR struct {
	Characters string // a file with one to a line; empty leaves them to the reader's metadata
	MinScore   float64
	MaxLines   int
	// The finder sees a small image enlarged to ShortestSide, and a large one reduced to LongestSide.
	ShortestSide, LongestSide int
	// Threshold is the finder's score from which a pixel is text, and BoxThreshold the mean score from which a patch of them is a line.
	Threshold, BoxThreshold float64
	// UnclipRatio says how far a line reaches beyond that patch, which finders are trained to shrink.
	UnclipRatio float64
}

// readOCR has RapidOCR's figures for its defaults.
func readOCR(m *Manifest, t *tomlfile.Table) {
	c := &OCR{
		MinScore:     t.Number("min_score", 0.5, 0, 1),
		MaxLines:     t.Int("max_lines", 1000, 1, maxOCRLines),
		ShortestSide: 736,
		LongestSide:  2000,
		Threshold:    t.Number("threshold", 0.3, 0.01, 0.99),
		BoxThreshold: t.Number("box_threshold", 0.5, 0, 1),
		UnclipRatio:  t.Number("unclip_ratio", 1.6, 0, 10),
	}
	c.readSides(t)
	if t.Has("characters") {
		c.Characters = readPath(t, "characters")
	}
	m.OCR = c
}

func (c *OCR) readSides(t *tomlfile.Table) {
	c.LongestSide = t.Int("longest_side", c.LongestSide, 2*OCRSideStep, MaxImageSide)
	c.ShortestSide = t.Int("shortest_side", min(c.ShortestSide, c.LongestSide), OCRSideStep, MaxImageSide)
	if c.ShortestSide > c.LongestSide {
		t.Refuse("shortest_side", "is above the longest side of %d: raise longest_side too", c.LongestSide)
	}
}

// readOCR lets a variant have sides of its own, so that the same files can make a ladder.
func (v *Variant) readOCR(t *tomlfile.Table, shared OCR) {
	v.OCR = &shared
	v.OCR.readSides(t)
	for i := range v.Entries {
		v.Entries[i].Usual = v.OCR.usualInput(v.Entries[i].Name)
	}
}

// usualInput is for a camera's 1920 by 1080 frame with small print across its width. It is zero for the turner, which is small.
func (c *OCR) usualInput(entry string) Size {
	whole := func(side int) int { return (side + OCRSideStep/2) / OCRSideStep * OCRSideStep }
	switch entry {
	case EntryFinder:
		height := max(min(1920, c.LongestSide)*9/16, c.ShortestSide)
		return Size{Height: whole(height), Width: whole(height * 16 / 9)}
	case EntryReader:
		const lineHeight, printHeight = 48, 18
		return Size{Height: lineHeight, Width: min(1920, c.LongestSide) * lineHeight / printHeight}
	}
	return Size{}
}

func checkOCREntries(t *tomlfile.Table, names []string) {
	if !slices.Equal(names, []string{EntryFinder, EntryReader}) && !slices.Equal(names, []string{EntryFinder, EntryReader, EntryTurner}) {
		t.Refuse("files", `must name the models of the task %q, as in files = { finder = "det.onnx", reader = "rec.onnx" }, and may add a turner`, TaskOCR)
	}
}
