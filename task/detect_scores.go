package task

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"edged/release/manifest"
)

// settleBackground takes a class for the background if the model sees it nearly everywhere.
func (d *detector) settleBackground(s *survey, trials []candidates) {
	const key = "background"
	first := trials[0]
	last := first.scores.columns - 1
	switch {
	case d.settings.Background != manifest.Auto:
	case first.classes.columns > 0:
		d.settings.Background = d.findClassZero(s, trials)
	case d.layout.scoresOutput == noOutput || first.objectness.columns > 0:
		d.settings.Background = s.find(key, manifest.BackgroundNone, "this head has no class for it")
	case isEverywhere(trials, 0):
		d.settings.Background = s.find(key, manifest.BackgroundFirst, "on %s, most boxes are of the first class", s.photographs())
	case isEverywhere(trials, last):
		d.settings.Background = s.find(key, manifest.BackgroundLast, "on %s, most boxes are of the last class", s.photographs())
	default:
		d.settings.Background = s.find(key, manifest.BackgroundNone, "on %s, no class fills most boxes", s.photographs())
	}

	d.background = noBackground
	if d.settings.Background == manifest.BackgroundFirst {
		d.background = 0
	} else if d.settings.Background == manifest.BackgroundLast && first.classes.columns == 0 {
		d.background = last
	}
}

func isEverywhere(trials []candidates, column int) bool {
	var rows, count int
	for _, c := range trials {
		rows += c.count
		for row := range c.count {
			best, score := c.scores.best(row, noBackground)
			if c.scores.columns > 1 && best == column && score > 0.5 {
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
	fromLabelMap := len(s.outputsWhere(func(i int) bool { return s.named(i, "detection_classes") })) > 0
	if fromLabelMap && lowest != 0 && d.labels != nil && !isPlaceholder(d.labels[0]) {
		return s.doubt(key, []string{manifest.BackgroundNone, manifest.BackgroundFirst},
			`TensorFlow often numbers classes from 1, so the first label may be that of class 0 ("none") or of class 1 ("first")`)
	}
	return s.find(key, manifest.BackgroundNone, "the model lists only what it finds")
}

func isPlaceholder(label string) bool {
	return slices.Contains([]string{"background", "???", "none", "unlabeled", "n/a"}, strings.ToLower(strings.Trim(label, "_ ")))
}

// classRange returns the lowest and highest class that the trials name, or -1 for both.
func classRange(trials []candidates) (lowest, highest int) {
	lowest, highest = -1, -1
	for _, c := range trials {
		for row := range c.count {
			class := int(c.classes.at(row, 0))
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
func areProbabilities(trials []candidates, part func(candidates) grid) bool {
	for _, c := range trials {
		g := part(c)
		for row := range c.count {
			for column := range g.columns {
				if !isProbability(g.at(row, column)) && !c.box(row).isPadding() {
					return false
				}
			}
		}
	}
	return true
}

func (d *detector) settleScores(s *survey, trials []candidates, strict bool) error {
	const key = "scores"
	d.objectnessIsLogit = !areProbabilities(trials, func(c candidates) grid { return c.objectness })
	if output := d.layout.objectnessOutput; output != noOutput && s.endsInLogits(output) {
		d.objectnessIsLogit = true
	}

	output := d.layout.scoresOutput
	isAlone := output != noOutput
	d.scores = d.settings.Scores
	if d.scores != manifest.Auto {
		if strict && isAlone {
			return s.vetScores(manifest.TaskDetect, d.scores, output)
		}
		return nil
	}

	inRange := areProbabilities(trials, func(c candidates) grid { return c.scores })
	logits := "on " + s.photographs() + ", its scores are not all from 0 to 1"
	if isAlone && s.endsInLogits(output) {
		inRange = false
		logits = "the graph ends in " + s.ending(output) + ", which gives logits"
	}
	switch {
	case isAlone && s.endsInProbabilities(output):
		d.scores = s.find(key, manifest.ScoresRaw, "the graph ends in %s, which gives probabilities", s.ending(output))
	case inRange && (isAlone || !d.objectnessIsLogit):
		d.scores = s.find(key, manifest.ScoresRaw, "on %s, its scores are from 0 to 1", s.photographs())
	case !isAlone:
		return errors.New(`the numbers after each box are not all from 0 to 1, so they may be key points, an angle or a class's number: ` +
			`set detect.scores = "sigmoid" if they are logits, or else task = "tensor"`)
	case d.background != noBackground && trials[0].scores.columns > 1:
		d.scores = s.find(key, manifest.ScoresSoftmax, "%s, and one class is the background", logits)
	default:
		d.scores = s.find(key, manifest.ScoresSigmoid, "%s, and no class is the background", logits)
	}
	return nil
}

// settleLabels checks their count, and gives the background a place among them if they leave it out.
func (d *detector) settleLabels(s *survey, trials []candidates, strict bool) error {
	if d.labels == nil {
		return nil
	}
	if trials[0].classes.columns > 0 {
		return d.settleNumberedLabels(s, trials, strict)
	}
	classes := trials[0].scores.columns
	switch {
	case len(d.labels) == classes:
		return nil
	case len(d.labels) == classes-1 && d.background != noBackground:
		d.labels = slices.Insert(slices.Clone(d.labels), d.background, "background")
		return nil
	}
	err := fmt.Errorf("as a %s head, its outputs %v score %d classes, but detect.labels has %d: correct the labels, or set detect.head",
		d.settings.Head, shapesOf(s.outputs()), classes, len(d.labels))
	if len(s.outputs()) == 1 && (s.settings.Head != manifest.Auto || s.table.across) {
		return mark(err, ErrLabels, errNeverLoaded)
	}
	return mark(err, ErrLabels)
}

// settleNumberedLabels is for a head whose outputs do not show how many classes there are.
func (d *detector) settleNumberedLabels(s *survey, trials []candidates, strict bool) error {
	if d.background == 0 && !isPlaceholder(d.labels[0]) {
		d.labels = slices.Insert(slices.Clone(d.labels), 0, "background")
	}
	recorded := len(MetadataLabels(s.outline.Metadata["names"]))
	if recorded > len(d.labels) || strict && recorded > 0 && recorded < len(d.labels) {
		return mark(fmt.Errorf("its metadata lists %d classes, but detect.labels has %d: correct the labels", recorded, len(d.labels)), ErrLabels)
	}
	if _, highest := classRange(trials); highest >= len(d.labels) {
		return mark(fmt.Errorf("it names class %d in %s, but detect.labels ends at class %d: correct the labels",
			highest, s.photographs(), len(d.labels)-1), ErrLabels)
	}
	return nil
}
