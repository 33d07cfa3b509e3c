package dashboard

import (
	"slices"
	"time"
	"unicode/utf8"
)

const (
	maxMarks       = 40
	maxLabelLength = 22
	// letterWidth is the share of a phone's chart that one letter of a label takes.
	letterWidth = 0.023
)

// The kinds of mark, the more important first.
const (
	updateMark = "update"
	switchMark = "switch"
)

// mark is a moment to point out.
type mark struct {
	Time        time.Time
	Kind, Label string
	X           string
	Shown       string // the label, if there is room for it
	Ahead       bool   // the label goes before the line
}

// layOutMarks gives room to updates before switches, and to the newer first, since that is what serves now.
func (c *chart) layOutMarks() {
	type span struct{ from, to float64 }
	var taken []span
	var kept []mark
	for _, kind := range []string{updateMark, switchMark} {
		for _, m := range slices.Backward(c.Marks) {
			if m.Kind != kind || len(kept) == maxMarks {
				continue
			}
			label := shorten(m.Label)
			x := c.share(m.Time)
			width := letterWidth * float64(utf8.RuneCountInString(label)+1)
			m.X = percent(x, 1)
			m.Ahead = x+width > 1
			room := span{x, x + width}
			if m.Ahead {
				room = span{x - width, x}
			}
			if !slices.ContainsFunc(taken, func(other span) bool { return room.from <= other.to && other.from <= room.to }) {
				m.Shown = label
			}
			taken = append(taken, room) // even if unlabelled, or an older label could seem to be its own
			kept = append(kept, m)
		}
	}
	slices.Reverse(kept)
	c.Marks = kept
}

// shorten keeps a label's end, which has the version.
func shorten(label string) string {
	letters := []rune(label)
	if len(letters) <= maxLabelLength {
		return label
	}
	return "…" + string(letters[len(letters)-maxLabelLength+1:])
}
