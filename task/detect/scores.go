package detect

import (
	"fmt"
	"slices"
	"strings"

	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

// settleBackground takes a class for the background if the model sees it nearly everywhere.
func (d *detector) settleBackground(s *survey, trials []candidates) {
	const key = "background"
	first := trials[0]
	last := first.scores.Columns - 1
	switch {
	case d.settings.Background != manifest.Auto:
	case first.classes.Columns > 0:
		d.settings.Background = d.findClassZero(s, trials)
	case d.layout.scoresOutput == noOutput || first.objectness.Columns > 0:
		d.settings.Background = s.Find(key, manifest.BackgroundNone, "this head has no class for it")
	case isEverywhere(trials, 0):
		d.settings.Background = s.Find(key, manifest.BackgroundFirst, "on %s, most boxes are of the first class", s.Photographs())
	case isEverywhere(trials, last):
		d.settings.Background = s.Find(key, manifest.BackgroundLast, "on %s, most boxes are of the last class", s.Photographs())
	default:
		d.settings.Background = s.Find(key, manifest.BackgroundNone, "on %s, no class fills most boxes", s.Photographs())
	}

	d.background = noBackground
	if d.settings.Background == manifest.BackgroundFirst {
		d.background = 0
	} else if d.settings.Background == manifest.BackgroundLast && first.classes.Columns == 0 {
		d.background = last
	}
}

func isEverywhere(trials []candidates, column int) bool {
	var rows, count int
	for _, c := range trials {
		rows += c.count
		for row := range c.count {
			best, score := c.scores.Best(row, noBackground)
			if c.scores.Columns > 1 && best == column && score > 0.5 {
				count++
			}
		}
	}
	return 2*count > rows
}

// findClassZero is for a head that numbers its classes. TensorFlow's label maps start at 1, but its Lite models count from 0.
func (d *detector) findClassZero(s *survey, trials []candidates) string {
	const key = "background"
	lowest, _ := classRange(trials)
	fromLabelMap := len(s.OutputsWhere(func(i int) bool { return s.Named(i, "detection_classes") })) > 0
	if fromLabelMap && lowest != 0 && d.labels != nil && !isPlaceholder(d.labels[0]) {
		return s.Doubt(key, []string{manifest.BackgroundNone, manifest.BackgroundFirst},
			`TensorFlow often numbers classes from 1, so the first label may be that of class 0 ("none") or of class 1 ("first")`)
	}
	return s.Find(key, manifest.BackgroundNone, "the model lists only what it finds")
}

func isPlaceholder(label string) bool {
	return slices.Contains([]string{"background", "???", "none", "unlabeled", "n/a"}, strings.ToLower(strings.Trim(label, "_ ")))
}

// classRange returns the lowest and highest class that the trials name, or -1 for both.
func classRange(trials []candidates) (lowest, highest int) {
	lowest, highest = -1, -1
	for _, c := range trials {
		for row := range c.count {
			class := int(c.classes.At(row, 0))
			if class < 0 || c.box(row).isPadding() {
				continue
			}
			if lowest < 0 || class < lowest {
				lowest = class
			}
			highest = max(highest, class)
		}
	}
	return lowest, highest
}

// areProbabilities judges one part of every trial's candidates. Rows of padding may hold anything.
func areProbabilities(trials []candidates, part func(candidates) tensor.Grid) bool {
	for _, c := range trials {
		g := part(c)
		for row := range c.count {
			for column := range g.Columns {
				if !vision.IsProbability(g.At(row, column)) && !c.box(row).isPadding() {
					return false
				}
			}
		}
	}
	return true
}

func (d *detector) settleScores(s *survey, trials []candidates, strict bool) error {
	const key = "scores"
	d.objectnessIsLogit = !areProbabilities(trials, func(c candidates) tensor.Grid { return c.objectness })
	if output := d.layout.objectnessOutput; output != noOutput && s.EndsInLogits(output) {
		d.objectnessIsLogit = true
	}

	output := d.layout.scoresOutput
	isAlone := output != noOutput
	d.scores = d.settings.Scores
	if d.scores != manifest.Auto {
		if strict && isAlone {
			return s.VetScores(s.settings.Table, d.scores, output)
		}
		return nil
	}

	inRange := areProbabilities(trials, func(c candidates) tensor.Grid { return c.scores })
	logits := "on " + s.Photographs() + ", its scores are not all from 0 to 1"
	if isAlone && s.EndsInLogits(output) {
		inRange = false
		logits = "the graph ends in " + s.Ending(output) + ", which gives logits"
	}
	switch {
	case isAlone && s.EndsInProbabilities(output):
		d.scores = s.Find(key, manifest.ScoresRaw, "the graph ends in %s, which gives probabilities", s.Ending(output))
	case inRange && (isAlone || !d.objectnessIsLogit):
		d.scores = s.Find(key, manifest.ScoresRaw, "on %s, its scores are from 0 to 1", s.Photographs())
	case !isAlone:
		return task.Mark(fmt.Errorf(`the numbers after each box are not all from 0 to 1, so they may be key points, an angle or a class's number: `+
			`set %s.scores = "sigmoid" if they are logits, or else pose.keypoints under task = "pose", detect.rotated = true, or task = "tensor"`, s.settings.Table), task.ErrOutputs)
	case d.background != noBackground && trials[0].scores.Columns > 1:
		d.scores = s.Find(key, manifest.ScoresSoftmax, "%s, and one class is the background", logits)
	default:
		d.scores = s.Find(key, manifest.ScoresSigmoid, "%s, and no class is the background", logits)
	}
	return nil
}

// settleLabels checks their count, and gives the background a place among them if they leave it out.
func (d *detector) settleLabels(s *survey, trials []candidates, strict bool) error {
	if d.labels == nil {
		return nil
	}
	if trials[0].classes.Columns > 0 {
		return d.settleNumberedLabels(s, trials, strict)
	}
	classes := trials[0].scores.Columns
	switch {
	case len(d.labels) == classes:
		return nil
	case len(d.labels) == classes-1 && d.background != noBackground:
		d.labels = slices.Insert(slices.Clone(d.labels), d.background, "background")
		return nil
	}
	err := fmt.Errorf("as a %s head, its outputs %v score %d classes, but %s.labels has %d: correct the labels, or set %[4]s.head",
		d.settings.Head, tensor.ShapesOf(s.Outputs()), classes, s.settings.Table, len(d.labels))
	if len(s.Outputs()) == 1 && (s.settings.Head != manifest.Auto || s.table.across) {
		return task.Mark(err, task.ErrLabels, task.ErrNeverLoaded)
	}
	return task.Mark(err, task.ErrLabels)
}

// settleNumberedLabels is for a head whose outputs do not show how many classes there are.
func (d *detector) settleNumberedLabels(s *survey, trials []candidates, strict bool) error {
	if d.background == 0 && !isPlaceholder(d.labels[0]) {
		d.labels = slices.Insert(slices.Clone(d.labels), 0, "background")
	}
	if !strict {
		d.numbersTheRest = true
		return nil
	}
	recorded := len(task.MetadataLabels(s.Outline.Metadata["names"]))
	if recorded > 0 && recorded != len(d.labels) {
		return task.Mark(fmt.Errorf("its metadata lists %d classes, but %s.labels has %d: correct the labels", recorded, s.settings.Table, len(d.labels)), task.ErrLabels)
	}
	if _, highest := classRange(trials); highest >= len(d.labels) {
		return task.Mark(fmt.Errorf("it names class %d in %s, but %s.labels ends at class %d: correct the labels",
			highest, s.Photographs(), s.settings.Table, len(d.labels)-1), task.ErrLabels)
	}
	return nil
}
