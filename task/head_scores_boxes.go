package task

import (
	"fmt"
	"image"
	"math"
	"slices"

	"edged/engine"
	"edged/release/manifest"
)

// scoresBoxesHead has its boxes in one output and their scores in another. Further
// outputs may number their classes, give their objectness, or count the rows that are in use.
func scoresBoxesHead() head {
	return head{name: manifest.HeadScoresBoxes, shapes: "[1 N 4] with [1 N classes]", recognise: recogniseScoresBoxes, arrange: arrangeScoresBoxes}
}

func recogniseScoresBoxes(s *survey) string {
	if len(s.outputsWhere(s.couldBeBoxes)) == 0 {
		return ""
	}
	return "its boxes and their scores are separate outputs"
}

// couldBeBoxes looks for rows of four numbers, for which another output has scores.
func (s *survey) couldBeBoxes(output int) bool {
	g := gridOf(s.outputs()[output])
	hasScores := func(other int) bool {
		t := s.outputs()[other]
		return other != output && isFloat(t.Type) && hasRows(t, g.rows)
	}
	return g.columns == 4 && len(s.outputsWhere(hasScores)) > 0
}

func (s *survey) couldBeCount(output int) bool {
	t := s.outputs()[output]
	return isNumber(t.Type) && len(t.Data) == t.Type.Size() && s.every(output, isWhole)
}

func isNumber(t engine.DataType) bool { return isFloat(t) || isInteger(t) }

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
		output, err := s.outputNamed("detect."+given.key, given.name)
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
	outputs := s.outputsWhere(func(i int) bool { return !p.uses(i) && s.couldBeBoxes(i) })
	if s.settings.BoxesOutput != "" || len(outputs) == 0 {
		return
	}
	slices.Reverse(outputs) // exporters tend to put the scores first
	p.boxes = s.choose("boxes_output", outputs, "it alone has four numbers to a row",
		clue{"its name says so", func(i int) bool { return s.named(i, "box", "loc") && !s.named(i, "raw") }},
		clue{"the other is named as scores", func(i int) bool { return !s.namedAsScores(i) }},
		clue{"the other comes from Softmax", func(i int) bool { return !s.endsIn(i, "Softmax") }},
		clue{"the other holds logits", func(i int) bool { return !s.endsInLogits(i) }})
}

func (s *survey) namedAsScores(output int) bool {
	return s.named(output, "score", "logit", "prob", "conf", "cls", "class")
}

// besideBoxes lists the unused outputs that have a row for each box, of one number or else of several.
func (s *survey) besideBoxes(p *parts, single bool) []int {
	return s.outputsWhere(func(i int) bool {
		misfits := func(t trial) bool { return !hasRows(t.outputs[i], gridOf(t.outputs[p.boxes]).rows) }
		if p.uses(i) || !isNumber(s.outputs()[i].Type) || slices.ContainsFunc(s.trials, misfits) {
			return false
		}
		return single == (columnsOf(s.outputs()[i], gridOf(s.outputs()[p.boxes]).rows) == 1)
	})
}

func (s *survey) findCount(p *parts) {
	if s.settings.CountOutput != "" {
		return
	}
	isAlone := gridOf(s.outputs()[p.boxes]).rows == 1 // then every part is one number
	outputs := s.outputsWhere(func(i int) bool {
		return !p.uses(i) && s.couldBeCount(i) && (!isAlone || s.named(i, "num", "count", "valid"))
	})
	if len(outputs) > 0 {
		p.count = s.choose("count_output", outputs, "it is one whole number",
			clue{"its name says so", func(i int) bool { return s.named(i, "num", "count", "valid") }})
	}
}

func (s *survey) findClasses(p *parts) {
	if s.settings.ClassesOutput != "" {
		return
	}
	singles := s.besideBoxes(p, true)
	outputs := slices.DeleteFunc(slices.Clone(singles), func(i int) bool { return !s.couldBeClasses(i, len(singles)) })
	if len(outputs) > 0 {
		p.classes = s.choose("classes_output", outputs, "it has a whole number for each box",
			clue{"its name says so", func(i int) bool { return s.named(i, "class", "label", "cls") }},
			clue{"its numbers go past 1", func(i int) bool { return !s.every(i, isProbability) }})
	}
}

// couldBeClasses allows for classes that are floats. Scores of only 0 and 1 are whole numbers too.
func (s *survey) couldBeClasses(output, singles int) bool {
	switch {
	case isInteger(s.outputs()[output].Type):
		return true
	case !s.every(output, isWhole) || s.named(output, "score", "conf", "prob", "logit", "obj") || s.endsInProbabilities(output):
		return false
	}
	return singles > 1 || s.named(output, "class", "label")
}

func (s *survey) findScores(p *parts) {
	if s.settings.ScoresOutput != "" {
		return
	}
	notFloats := func(i int) bool { return !isFloat(s.outputs()[i].Type) }
	singles := slices.DeleteFunc(s.besideBoxes(p, true), notFloats)
	outputs := slices.DeleteFunc(s.besideBoxes(p, false), func(i int) bool { return notFloats(i) || s.named(i, "landm", "kps", "keypoint") })
	if len(outputs) == 0 || p.classes != noOutput && len(singles) > 0 {
		outputs = singles
	}
	if len(outputs) > 0 {
		p.scores = s.choose("scores_output", outputs, "it has scores for each box",
			clue{"the other is named as an objectness", func(i int) bool { return !s.named(i, "obj") }},
			clue{"its name says so", s.namedAsScores},
			clue{"the graph makes probabilities of it", s.endsInProbabilities},
			clue{"its numbers are from 0 to 1", func(i int) bool { return s.every(i, isProbability) }})
	}
}

// findObjectness accounts for a further number for each box, which would change every score.
func (s *survey) findObjectness(p *parts) {
	const key = "objectness_output"
	if s.settings.ObjectnessOutput != "" || p.scores == noOutput {
		return
	}
	outputs := slices.DeleteFunc(s.besideBoxes(p, true), func(i int) bool {
		return !isFloat(s.outputs()[i].Type) || s.named(i, "index", "indices") || s.repeatsBestScore(p, i)
	})
	switch {
	case len(outputs) == 0:
	case p.classes != noOutput && !slices.ContainsFunc(outputs, func(i int) bool { return s.named(i, "obj") }):
		s.doubt(key, append([]string{noSuchOutput}, s.names(outputs)...), "it has a further number for each box")
	default:
		p.objectness = s.choose(key, outputs, "it has one number for each box, beside the classes' scores",
			clue{"its name says so", func(i int) bool { return s.named(i, "obj", "conf") }})
	}
}

func (s *survey) repeatsBestScore(p *parts, output int) bool {
	for _, t := range s.trials {
		rows := gridOf(t.outputs[p.boxes]).rows
		if !hasRows(t.outputs[p.scores], rows) || !isFloat(t.outputs[p.scores].Type) {
			return false
		}
		scores, single := cut(t.outputs[p.scores], rows), cut(t.outputs[output], rows)
		for row := range rows {
			if _, best := scores.best(row, noBackground); math.Abs(best-single.at(row, 0)) > 1e-3 {
				return false
			}
		}
	}
	return !s.named(output, "obj")
}

func (p parts) split(outputs []engine.Tensor, _ image.Point) (candidates, bool) {
	boxes := gridOf(outputs[p.boxes])
	if boxes.columns != 4 {
		return candidates{}, false
	}
	fits := true
	part := func(output int) grid {
		if output == noOutput {
			return grid{}
		}
		t := outputs[output]
		if !isNumber(t.Type) || !hasRows(t, boxes.rows) {
			fits = false
			return grid{}
		}
		return cut(t, boxes.rows).part(0, columnsOf(t, boxes.rows))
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
	c.count = min(max(int(element(count, 0)), 0), c.count)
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
