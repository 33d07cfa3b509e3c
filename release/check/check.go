// Package check measures how much of an original model's answers another model keeps, and how sure the samples make that.
// It runs nothing: the caller brings both models' answers to the same samples.
package check

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"edged/engine"
	"edged/task"
)

// Answer is what a model made of one sample: its task's answer, or its outputs if it has no task.
type Answer struct {
	task.Answer
	Tensors []engine.Tensor
}

// Measure compares an answer with the original's answer to the sample of that index.
type Measure func(sample int, got Answer) Outcome

// Outcome is how one answer compares.
type Outcome struct {
	// Credit is 1 for an answer as good as the original's, and 0 for a wrong one.
	Credit float64
	// Evidence is false for a sample that shows nothing either way, as an empty scene does of a detector.
	Evidence bool
	// Figure is the field's usual figure, such as accuracy or F1. Samples are averaged by Weight.
	Figure, Weight float64
	Findings       []Finding
}

// Finding is one thing that the original found, and whether the other model found it too.
type Finding struct {
	Class string
	Sure  bool // the original gave it at least sureScore
	Kept  bool
}

// Class counts the original's findings of one class, and those of them that were kept.
type Class struct {
	Name  string `json:"name"`
	Found int    `json:"found"`
	Kept  int    `json:"kept"`
}

const (
	// sureScore marks findings that an app would act on at any threshold.
	sureScore = 0.9
	// FewestToLose is how often the original must find a class before missing it every time is more than bad luck.
	FewestToLose = 3
)

// IsLost reports whether none of the class was kept, or surely less than the given share.
func (c Class) IsLost(share float64) bool {
	if c.Found < FewestToLose {
		return false
	}
	missed := ShareOf(c.Found-c.Kept, c.Found)
	return c.Kept == 0 || missed.LowerBound() > 1-share
}

// Tally sums one model's outcomes. Its zero value is ready to use.
type Tally struct {
	// Credit is the mean over the samples that were evidence.
	Credit Mean
	// Sure counts the findings that the original was sure of, whatever their class.
	Sure Class

	figure, weight float64
	classes        map[string]Class
}

// Add counts one sample.
func (t *Tally) Add(o Outcome) {
	if o.Evidence {
		t.Credit.Add(o.Credit)
	}
	t.figure += o.Figure * o.Weight
	t.weight += o.Weight
	if t.classes == nil {
		t.classes = map[string]Class{}
	}
	for _, f := range o.Findings {
		class := t.classes[f.Class]
		class.Name = f.Class
		t.classes[f.Class] = class.with(f)
		if f.Sure {
			t.Sure = t.Sure.with(f)
		}
	}
}

func (c Class) with(f Finding) Class {
	c.Found++
	if f.Kept {
		c.Kept++
	}
	return c
}

// Figure returns the field's usual figure over all the samples.
func (t *Tally) Figure() float64 {
	if t.weight == 0 {
		return 0
	}
	return t.figure / t.weight
}

// Classes lists what the original found, the commonest first.
func (t *Tally) Classes() []Class {
	var classes []Class
	for _, class := range t.classes {
		classes = append(classes, class)
	}
	slices.SortFunc(classes, func(a, b Class) int {
		return cmp.Or(cmp.Compare(b.Found, a.Found), cmp.Compare(a.Name, b.Name))
	})
	return classes
}

// A score may move by harmlessGap at no cost. One that moves by ruinousGap is another answer, whatever its label.
const (
	harmlessGap = 0.1
	ruinousGap  = 0.5
)

// keptCredit is the credit from which a finding counts as kept.
const keptCredit = 0.5

func creditForGap(gap float64) float64 {
	return clamp((ruinousGap - gap) / (ruinousGap - harmlessGap))
}

// scoreGap is relative for raw scores above 1, which have no fixed scale.
func scoreGap(want, got float32) float64 {
	return math.Abs(float64(want-got)) / max(1, math.Abs(float64(want)))
}

// clamp brings a value between 0 and 1. NaN earns nothing.
func clamp(value float64) float64 {
	if math.IsNaN(value) {
		return 0
	}
	return min(max(value, 0), 1)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func nameOf(label task.Label) string {
	return cmp.Or(label.Label, strconv.Itoa(label.Index))
}
