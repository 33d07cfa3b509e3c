package detect

import (
	"image"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/internal/tensor"
)

// endToEndHead has rows of a box, a score and a class. MMDeploy keeps the classes in an output of their own.
func endToEndHead() head {
	return head{name: manifest.HeadEndToEnd, shapes: "[1 N 6]", distinct: true, recognise: recogniseEndToEnd, arrange: arrangeEndToEnd}
}

func recogniseEndToEnd(s *survey) string {
	switch {
	case classesBesideTable(s) != noOutput:
		return "each row is a box and a score, and another output numbers their classes"
	case (s.table.anchors == 0 || strings.EqualFold(s.Outline.Metadata["end2end"], "true")) && !s.table.across && endsInClassNumbers(s):
		return "each row is a box, a score and a class's number"
	}
	return ""
}

func endsInClassNumbers(s *survey) bool { return s.table.columns == 6 && s.everyIn(5, isWhole) }

func classesBesideTable(s *survey) int {
	if s.table.columns != 5 || s.table.across {
		return noOutput
	}
	rows := s.table.in(s.Outputs()).Rows
	return slices.IndexFunc(s.Outputs(), func(t engine.Tensor) bool { return tensor.IsInteger(t.Type) && hasRows(t, rows) })
}

func arrangeEndToEnd(s *survey) (layout, error) {
	if endsInClassNumbers(s) {
		return s.table.layout(func(c *candidates, g tensor.Grid) {
			c.scores = g.Part(4, 1)
			c.classes = g.Part(5, 1)
		}), nil
	}
	classes := classesBesideTable(s)
	if classes == noOutput {
		return layout{}, errOtherShapes
	}
	l := s.table.layout(func(c *candidates, g tensor.Grid) { c.scores = g.Part(4, 1) })
	withoutClasses := l.split
	l.split = func(outputs []engine.Tensor, frame image.Point) (candidates, bool) {
		c, fits := withoutClasses(outputs, frame)
		c.classes = tensor.Cut(outputs[classes], c.count).Part(0, 1)
		return c, fits && hasRows(outputs[classes], c.count)
	}
	return l, nil
}
