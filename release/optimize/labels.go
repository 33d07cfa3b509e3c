package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/release/check"
	"edged/release/check/accuracy"
	"edged/release/check/dataset"
	"edged/release/check/score"
)

// leastBelievable is the mAP or mean IoU under which the labels are taken to be of something else than the model finds.
const leastBelievable = 0.02

// findLabels reads the samples' labels, if they have any, and returns the files to take samples from.
func (b *bench) findLabels(ctx context.Context, files []string, original loaded) ([]string, error) {
	asked := b.Labels != "" || b.Map != nil
	if !accuracy.Supports(b.source.Task) || b.takesTensors && b.source.Classify == nil {
		if asked {
			return nil, errors.New("--labels and --map are for labelled images, which these samples are not: leave them out")
		}
		return files, nil
	}
	labels := accuracy.Labels{Samples: b.Samples, File: b.Labels, Map: b.Map, Training: true}
	isSample := dataset.IsImage
	if b.takesTensors {
		isSample = isNpy
		labels.IsSample = isNpy
	}
	exam, err := accuracy.NewExam(ctx, b.source.Manifest, b.source.dir, original.examined(), labels)
	switch {
	case err != nil && (asked || ctx.Err() != nil):
		return nil, err
	case errors.Is(err, dataset.ErrUnlabelled):
		return files, nil
	case err != nil:
		b.Say("Labels are not used, since %v", err)
		return files, nil
	}
	for _, line := range exam.Set.DescribeNames() {
		b.Say("%s", line)
	}
	return b.keepLabelled(exam, files, isSample), nil
}

// keepLabelled leaves out the samples without labels, unless those are most of them.
func (b *bench) keepLabelled(exam *accuracy.Exam, files []string, isSample func(string) bool) []string {
	labelled := map[string]*dataset.Sample{}
	for i, s := range exam.Set.Samples {
		if exam.Measure != score.Top1 || s.Class != dataset.Unknown {
			labelled[s.File] = &exam.Set.Samples[i]
		}
	}
	count := 0
	for _, file := range files {
		if labelled[file] != nil || isSample(file) && !dataset.IsMaskImage(file) {
			count++
		}
	}
	if 2*len(labelled) < count {
		b.Say("Only %d of the %d samples have labels that the model could answer, so labels are not used.", len(labelled), count)
		return files
	}
	for _, note := range exam.Set.Notes {
		b.Say("%s", note)
	}
	b.exam = exam
	b.labelled = labelled
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return labelled[file] == nil })
}

// useClassLabels measures a classifier by its accuracy, if the labels make sense.
func (b *bench) useClassLabels() error {
	if len(b.original[0].Labels) == 1 {
		b.Say("The model gives one score, not one for each class, so labels are not used.")
		return nil
	}
	l := labelling{classes: b.exam.Classes, source: b.exam.Set.Source, classCount: max(b.exam.Classes.Count(), len(b.original[0].Labels))}
	var right []bool
	for i, s := range slices.Concat(b.calibration, b.heldBack) {
		l.truth = append(l.truth, b.labelled[s.file].Class)
		l.chosen = append(l.chosen, b.exam.Classes.First(check.Decision(b.original[i]).Index))
		right = append(right, l.truth[i] == l.chosen[i])
	}
	believed, err := l.believe(b.Say)
	if !believed {
		return err
	}
	b.setMeasure(top1)
	b.compare = check.WhereRight(check.Agreement(b.original), right)
	vouching := b.ownTally().Credit.Count
	if vouching == 0 {
		return fmt.Errorf("the original gets none of the %d held-back samples right, so there is nothing to compare: add samples", b.HeldBack)
	}
	if vouching < b.HeldBack {
		b.Say("The original gets %d of those right. Only they can vouch for a candidate.", vouching)
	}
	return nil
}

// top1Of is a classifier's accuracy, from its answers to the held-back samples.
func (b *bench) top1Of(answers []check.Answer) (float64, error) {
	var results []score.Result
	for i, s := range b.heldBack {
		result, err := b.exam.Compare(b.labelled[s.file], score.Answers{Served: answers[i].Answer})
		if err != nil {
			return 0, err
		}
		results = append(results, result)
	}
	figures, err := b.exam.Sum(results)
	return figures.Value, err
}

// useObjectLabels measures by mAP or mean IoU, and reports whether the labels make enough sense for that.
func (b *bench) useObjectLabels(ctx context.Context, original loaded) (bool, error) {
	results, err := b.examine(ctx, "Running the original on the labels", original, slices.Concat(b.calibration, b.heldBack))
	if _, isUnusable := errors.AsType[accuracy.UnusableError](err); isUnusable {
		b.Say("Labels are not used, since %v", err)
		return false, nil
	}
	if err != nil {
		return false, err
	}
	figures, err := b.exam.Sum(results[b.Calibration:])
	if err != nil || figures.Value < leastBelievable || figures.Boxes != nil && figures.Boxes.Recall == 0 {
		b.Say("By the labels the original finds next to nothing, so they are not used. 'edgectl check' shows its mistakes.")
		return false, nil
	}
	b.results = results
	b.OfFigure = true
	b.setMeasure(measure{string(b.exam.Measure), keptOfLabelled})
	b.Say("The labels are %s. By them, the original's %s is %.3f.", b.exam.Set.Source, b.exam.Measure, figures.Value)
	return true, nil
}

// examine takes each sample from its own file, since the labels are in its pixels.
func (b *bench) examine(ctx context.Context, doing string, l loaded, samples []sample) ([]score.Result, error) {
	var results []score.Result
	for i, s := range samples {
		b.Progress(doing, i, len(samples))
		result, err := b.exam.Examine(ctx, l.examined(), b.labelled[s.file])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.file, err)
		}
		results = append(results, result)
	}
	return results, nil
}

// scoreByLabels takes the share of the original's figure that a candidate keeps for its quality.
func (b *bench) scoreByLabels(ctx context.Context, c *Candidate, l loaded) (err error) {
	original := b.results[b.Calibration:]
	results := original
	if c != b.Candidates[0] {
		results, err = b.examine(ctx, "Measuring "+c.Name, l, b.heldBack)
		if err != nil {
			return err
		}
	}
	figures, err := b.exam.Sum(results)
	if err != nil {
		return err
	}
	var tally check.Tally
	b.addFindings(&tally, original, results)
	kept := b.exam.Kept(original, results)
	b.judgeBy(c, &tally, kept, kept.Count)
	c.Figure = &figures.Value
	if c == b.Candidates[0] || c.flaw != "" {
		return nil
	}
	results, err = b.examine(ctx, "Measuring "+c.Name, l, b.calibration)
	if err != nil {
		return err
	}
	b.addFindings(&tally, b.results, results)
	b.judgeRareClasses(c, &tally)
	return nil
}

// addFindings counts the labelled things that the original finds, and those of them that a candidate finds too.
func (b *bench) addFindings(tally *check.Tally, original, candidate []score.Result) {
	for sample, result := range candidate {
		var o check.Outcome
		for i, f := range original[sample].Findings {
			if f.Found && !check.IsFaint(f.Score, b.source.Detect.MinScore) {
				o.Findings = append(o.Findings, check.Finding{Class: f.Class, Kept: result.Findings[i].Found})
			}
		}
		tally.Add(o)
	}
}
