// Package score measures a model's answers against people's labels, as each field does. It runs nothing.
package score

import (
	"fmt"

	"edged/release/check/dataset"
	"edged/task"
)

// Measure names the figure by which a model is judged.
type Measure string

// The measures.
const (
	Top1       Measure = "top-1 accuracy"
	Boxes      Measure = "mAP"
	Rotated    Measure = "rotated mAP"
	Masks      Measure = "mask mAP"
	Keypoints  Measure = "key-point mAP"
	Regions    Measure = "mean IoU"
	Characters Measure = "character error rate"
)

// LeastScore is how far down a detector's answers are ranked for its mAP, as published figures are.
const LeastScore = 0.001

// Ranks reports whether the measure is an average precision.
func (m Measure) Ranks() bool { return m == Boxes || m == Rotated || m == Masks || m == Keypoints }

// Judge compares answers with one set of labels.
type Judge struct {
	Measure Measure
	Set     *dataset.Set
	Classes *dataset.Classes
	// Background is the class of the pixels that a semantic model leaves out of its answer, or dataset.Unknown.
	Background int
	// Only holds the classes that the release reports, or is nil for all.
	Only map[int]bool
}

// Answers are a model's to one image.
type Answers struct {
	// Served is what a caller gets.
	Served task.Answer
	// Ranked holds the detections down to LeastScore, for a Measure that Ranks.
	Ranked []task.Detection
}

// Result is how one image's answer compares with its labels.
type Result struct {
	Sample *dataset.Sample
	// Harm is zero for an answer without a mistake, and larger for a worse one.
	Harm float64
	// Width and Height are the image's, if it has Marks.
	Width, Height int
	Marks         []Mark
	// Label and Answer are a class or a text, and Score is the model's for that class.
	Label, Answer string
	Score         float32
	// Findings says of each labelled thing, in the labels' order, whether the model found it.
	Findings []Finding

	class      classResult
	matchings  map[Measure]matchings
	regions    map[int]overlap
	text       textResult
	guesses    []guess
	unexpected []int // the class of each detection that the labels have no name for
}

// Finding is one labelled thing.
type Finding struct {
	Class string
	Found bool
	Score float32 // of the detection that found it, or 1 for a region
}

// Verdict is what became of one thing in an image.
type Verdict string

// The verdicts.
const (
	Right  Verdict = "right"
	Wrong  Verdict = "wrong"  // the model answered it, and no label matches
	Missed Verdict = "missed" // it is labelled, and no answer matches
)

// Mark is a detection or a label, to be drawn. A label has no score.
type Mark struct {
	Verdict Verdict
	task.Detection
}

// Compare returns an error if the labels do not fit the image.
func (j *Judge) Compare(s *dataset.Sample, answers Answers) (Result, error) {
	r := Result{Sample: s}
	var err error
	switch j.Measure {
	case Top1:
		j.compareClass(&r, answers.Served.Labels)
	case Characters:
		err = j.compareText(&r, answers.Served)
	case Regions:
		err = j.compareRegions(&r, answers.Served)
	default:
		err = j.compareObjects(&r, answers)
	}
	return r, err
}

func (j *Judge) counts(class int) bool {
	return j.Set.Covered[class] && (j.Only == nil || j.Only[class])
}

// Figures are one model's, over all the samples. Only those of its task are set.
type Figures struct {
	Samples int     `json:"samples"`
	Measure Measure `json:"measure"`
	Value   float64 `json:"value"`

	*Accuracy
	Boxes     *Precision `json:"boxes,omitempty"` // rotated, if that is the measure
	Masks     *Precision `json:"masks,omitempty"`
	Keypoints *Precision `json:"keypoints,omitempty"`
	*Overlaps
	*TextErrors

	// Unexpected counts the detections of classes that the labels have no name for. They count in no figure.
	Unexpected map[string]int `json:"unlabelled_classes,omitempty"`
}

// Sum returns an error if the samples hold nothing to measure.
func (j *Judge) Sum(results []Result) (Figures, error) {
	f := Figures{Samples: len(results), Measure: j.Measure}
	var labelled int
	switch j.Measure {
	case Top1:
		f.Accuracy, labelled = j.sumClasses(results)
		f.Samples = labelled
		f.Value = f.Top1
	case Characters:
		f.TextErrors = sumText(results)
		labelled = f.Characters
		f.Value = f.CharacterRate
	case Regions:
		f.Overlaps = j.sumRegions(results, nil)
		labelled = len(f.ByClass)
		f.Value = f.MeanIoU
	default:
		own := j.sumObjects(results, j.Measure)
		labelled = len(own.ByClass)
		f.Value = own.MAP
		f.Boxes = own
		if j.Measure == Masks {
			f.Masks = own
			f.Boxes = j.sumObjects(results, Boxes)
		}
		if j.Measure == Keypoints {
			f.Keypoints = own
			f.Boxes = j.sumObjects(results, Boxes)
		}
	}
	f.Unexpected = map[string]int{}
	for _, r := range results {
		for _, class := range r.unexpected {
			f.Unexpected[j.Classes.Name(class)]++
		}
	}
	if labelled == 0 {
		return f, fmt.Errorf("the samples have no label that the model could answer, so there is no %s", j.Measure)
	}
	return f, nil
}

// share is zero of nothing.
func share(part, whole int) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// weightOf is how many times a sample counts. Without weights, each counts once.
func weightOf(weights []int, sample int) int {
	if weights == nil {
		return 1
	}
	return weights[sample]
}
