package detect

import (
	"fmt"
	"image"
	"math"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

// scoresBoxesHead has its boxes in one output and their scores in another. Further
// outputs may number their classes, give their objectness, or count the rows that are in use.
func scoresBoxesHead() head {
	return head{name: manifest.HeadScoresBoxes, shapes: "[1 N 4] with [1 N classes]", recognise: recogniseScoresBoxes, arrange: arrangeScoresBoxes}
}

func recogniseScoresBoxes(s *survey) string {
	if len(s.OutputsWhere(s.couldBeBoxes)) == 0 {
		return ""
	}
	return "its boxes and their scores are separate outputs"
}

// couldBeBoxes looks for rows of four numbers, for which another output has scores.
func (s *survey) couldBeBoxes(output int) bool {
	g := tensor.GridOf(s.Outputs()[output])
	hasScores := func(other int) bool {
		t := s.Outputs()[other]
		return other != output && tensor.IsFloat(t.Type) && hasRows(t, g.Rows)
	}
	return g.Columns == 4 && len(s.OutputsWhere(hasScores)) > 0
}

func (s *survey) couldBeCount(output int) bool {
	t := s.Outputs()[output]
	return isNumber(t.Type) && len(t.Data) == t.Type.Size() && s.Every(output, isWhole)
}

func isNumber(t engine.DataType) bool { return tensor.IsFloat(t) || tensor.IsInteger(t) }

// parts gives the output that holds each part of the candidates, or noOutput.
type parts struct{ boxes, scores, classes, objectness, count int }

func (p *parts) uses(output int) bool {
	return slices.Contains([]int{p.boxes, p.scores, p.classes, p.objectness, p.count}, output)
}

func arrangeScoresBoxes(s *survey) (layout, error) {
	p, err := s.givenParts()
	if err != nil {
		return layout{}, err
	}
	for _, find := range []func(*parts){s.findBoxes, s.findCount, s.findClasses, s.findScores, s.findObjectness} {
		find(&p)
		if p.boxes == noOutput {
			return layout{}, errOtherShapes
		}
	}
	if p.scores == noOutput {
		return layout{}, errOtherShapes
	}
	return layout{split: p.split, scoresOutput: p.scores, objectnessOutput: p.objectness}, nil
}

// givenParts has those that model.toml names.
func (s *survey) givenParts() (parts, error) {
	p := parts{noOutput, noOutput, noOutput, noOutput, noOutput}
	for _, given := range []struct {
		key, name string
		part      *int
	}{
		{"boxes_output", s.settings.BoxesOutput, &p.boxes},
		{"scores_output", s.settings.ScoresOutput, &p.scores},
		{"classes_output", s.settings.ClassesOutput, &p.classes},
		{"objectness_output", s.settings.ObjectnessOutput, &p.objectness},
		{"count_output", s.settings.CountOutput, &p.count},
	} {
		if given.name == "" || given.name == noSuchOutput {
			continue
		}
		output, err := s.OutputNamed("detect."+given.key, given.name)
		if err != nil {
			return p, err
		}
		if p.uses(output) {
			return p, fmt.Errorf("two keys name its output %.60q: correct detect.%s", given.name, given.key)
		}
		*given.part = output
	}
	return p, nil
}

// noSuchOutput is how model.toml says that no output holds a part.
const noSuchOutput = "none"

func (s *survey) findBoxes(p *parts) {
	outputs := s.OutputsWhere(func(i int) bool { return !p.uses(i) && s.couldBeBoxes(i) })
	if s.settings.BoxesOutput != "" || len(outputs) == 0 {
		return
	}
	slices.Reverse(outputs) // exporters tend to put the scores first
	p.boxes = s.Choose("boxes_output", outputs, "it alone has four numbers to a row",
		vision.Clue{Reason: "its name says so", Holds: func(i int) bool { return s.Named(i, "box", "loc") && !s.Named(i, "raw") }},
		vision.Clue{Reason: "the other is named as scores", Holds: func(i int) bool { return !s.namedAsScores(i) }},
		vision.Clue{Reason: "the other comes from Softmax", Holds: func(i int) bool { return !s.EndsIn(i, "Softmax") }},
		vision.Clue{Reason: "the other holds logits", Holds: func(i int) bool { return !s.EndsInLogits(i) }})
}

func (s *survey) namedAsScores(output int) bool {
	return s.Named(output, "score", "logit", "prob", "conf", "cls", "class")
}

// besideBoxes lists the unused outputs that have a row for each box, of one number or else of several.
func (s *survey) besideBoxes(p *parts, single bool) []int {
	return s.OutputsWhere(func(i int) bool {
		misfits := func(t vision.Trial) bool { return !hasRows(t.Outputs[i], tensor.GridOf(t.Outputs[p.boxes]).Rows) }
		if p.uses(i) || !isNumber(s.Outputs()[i].Type) || slices.ContainsFunc(s.Trials, misfits) {
			return false
		}
		return single == (columnsOf(s.Outputs()[i], tensor.GridOf(s.Outputs()[p.boxes]).Rows) == 1)
	})
}

func (s *survey) findCount(p *parts) {
	if s.settings.CountOutput != "" {
		return
	}
	isAlone := tensor.GridOf(s.Outputs()[p.boxes]).Rows == 1 // then every part is one number
	outputs := s.OutputsWhere(func(i int) bool {
		return !p.uses(i) && s.couldBeCount(i) && (!isAlone || s.Named(i, "num", "count", "valid"))
	})
	if len(outputs) > 0 {
		p.count = s.Choose("count_output", outputs, "it is one whole number",
			vision.Clue{Reason: "its name says so", Holds: func(i int) bool { return s.Named(i, "num", "count", "valid") }})
	}
}

func (s *survey) findClasses(p *parts) {
	if s.settings.ClassesOutput != "" {
		return
	}
	singles := s.besideBoxes(p, true)
	outputs := slices.DeleteFunc(slices.Clone(singles), func(i int) bool { return !s.couldBeClasses(i, len(singles)) })
	if len(outputs) > 0 {
		p.classes = s.Choose("classes_output", outputs, "it has a whole number for each box",
			vision.Clue{Reason: "its name says so", Holds: func(i int) bool { return s.Named(i, "class", "label", "cls") }},
			vision.Clue{Reason: "its numbers go past 1", Holds: func(i int) bool { return !s.Every(i, vision.IsProbability) }})
	}
}

// couldBeClasses allows for classes that are floats. Scores of only 0 and 1 are whole numbers too.
func (s *survey) couldBeClasses(output, singles int) bool {
	switch {
	case tensor.IsInteger(s.Outputs()[output].Type):
		return true
	case !s.Every(output, isWhole) || s.Named(output, "score", "conf", "prob", "logit", "obj") || s.EndsInProbabilities(output):
		return false
	}
	return singles > 1 || s.Named(output, "class", "label")
}

func (s *survey) findScores(p *parts) {
	if s.settings.ScoresOutput != "" {
		return
	}
	notFloats := func(i int) bool { return !tensor.IsFloat(s.Outputs()[i].Type) }
	singles := slices.DeleteFunc(s.besideBoxes(p, true), notFloats)
	outputs := slices.DeleteFunc(s.besideBoxes(p, false), func(i int) bool { return notFloats(i) || s.Named(i, "landm", "kps", "keypoint") })
	if len(outputs) == 0 || p.classes != noOutput && len(singles) > 0 {
		outputs = singles
	}
	if len(outputs) > 0 {
		p.scores = s.Choose("scores_output", outputs, "it has scores for each box",
			vision.Clue{Reason: "the other is named as an objectness", Holds: func(i int) bool { return !s.Named(i, "obj") }},
			vision.Clue{Reason: "its name says so", Holds: s.namedAsScores},
			vision.Clue{Reason: "the graph makes probabilities of it", Holds: s.EndsInProbabilities},
			vision.Clue{Reason: "its numbers are from 0 to 1", Holds: func(i int) bool { return s.Every(i, vision.IsProbability) }})
	}
}

// findObjectness accounts for a further number for each box, which would change every score.
func (s *survey) findObjectness(p *parts) {
	const key = "objectness_output"
	if s.settings.ObjectnessOutput != "" || p.scores == noOutput {
		return
	}
	outputs := slices.DeleteFunc(s.besideBoxes(p, true), func(i int) bool {
		return !tensor.IsFloat(s.Outputs()[i].Type) || s.Named(i, "index", "indices") || s.repeatsBestScore(p, i)
	})
	switch {
	case len(outputs) == 0:
	case p.classes != noOutput && !slices.ContainsFunc(outputs, func(i int) bool { return s.Named(i, "obj") }):
		s.Doubt(key, append([]string{noSuchOutput}, s.Names(outputs)...), "it has a further number for each box")
	default:
		p.objectness = s.Choose(key, outputs, "it has one number for each box, beside the classes' scores",
			vision.Clue{Reason: "its name says so", Holds: func(i int) bool { return s.Named(i, "obj", "conf") }})
	}
}

func (s *survey) repeatsBestScore(p *parts, output int) bool {
	for _, t := range s.Trials {
		rows := tensor.GridOf(t.Outputs[p.boxes]).Rows
		if !hasRows(t.Outputs[p.scores], rows) || !tensor.IsFloat(t.Outputs[p.scores].Type) {
			return false
		}
		scores, single := tensor.Cut(t.Outputs[p.scores], rows), tensor.Cut(t.Outputs[output], rows)
		for row := range rows {
			if _, best := scores.Best(row, noBackground); math.Abs(best-single.At(row, 0)) > 1e-3 {
				return false
			}
		}
	}
	return !s.Named(output, "obj")
}

func (p parts) split(outputs []engine.Tensor, _ image.Point) (candidates, bool) {
	boxes := tensor.GridOf(outputs[p.boxes])
	if boxes.Columns != 4 {
		return candidates{}, false
	}
	fits := true
	part := func(output int) tensor.Grid {
		if output == noOutput {
			return tensor.Grid{}
		}
		t := outputs[output]
		if !isNumber(t.Type) || !hasRows(t, boxes.Rows) {
			fits = false
			return tensor.Grid{}
		}
		return tensor.Cut(t, boxes.Rows).Part(0, columnsOf(t, boxes.Rows))
	}
	c := candidatesIn(boxes)
	c.scores, c.classes, c.objectness = part(p.scores), part(p.classes), part(p.objectness)
	if p.count == noOutput {
		return c, fits
	}
	count := outputs[p.count]
	if !isNumber(count.Type) || len(count.Data) != count.Type.Size() {
		return candidates{}, false
	}
	c.count = min(max(int(tensor.Element(count, 0)), 0), c.count)
	return c, fits
}

// hasRows accepts [rows] and [rows n], with or without a batch of one.
func hasRows(t engine.Tensor, rows int) bool { return columnsOf(t, rows) > 0 }

// columnsOf is that n, or 0 if the tensor has other rows.
func columnsOf(t engine.Tensor, rows int) int {
	shape := t.Shape
	if len(shape) > 1 && shape[0] == 1 && shape[1] == rows {
		shape = shape[1:]
	}
	switch {
	case len(shape) == 0 || len(shape) > 2 || shape[0] != rows:
		return 0
	case len(shape) == 1:
		return 1
	}
	return shape[1]
}
