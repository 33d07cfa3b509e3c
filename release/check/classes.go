package check

import (
	"slices"

	"edged/task"
)

// TopK is how many labels a classifier's answers should hold to be compared.
const TopK = 20

// NoClass is the decision of a model with one score, when that is below a half.
const NoClass = -1

// Decision returns the class that a classifier chose.
func Decision(a Answer) task.Label {
	switch {
	case len(a.Labels) == 0:
		return task.Label{Label: "none", Index: NoClass}
	case len(a.Labels) == 1 && a.Labels[0].Score < 0.5:
		return task.Label{Label: "not " + nameOf(a.Labels[0]), Index: NoClass, Score: 1 - a.Labels[0].Score}
	}
	return a.Labels[0]
}

// Agreement credits a classifier for choosing the original's class, with much the same scores. Its figure is top-1 agreement.
func Agreement(original []Answer) Measure {
	return func(sample int, got Answer) Outcome {
		want := Decision(original[sample])
		agrees := Decision(got).Index == want.Index
		credit := oneIf(agrees) * creditForGap(widestGap(original[sample].Labels, got.Labels))
		finding := Finding{Class: nameOf(want), Sure: want.Score >= sureScore, Kept: credit >= keptCredit}
		return Outcome{Credit: credit, Evidence: true, Figure: oneIf(agrees), Weight: 1, Findings: []Finding{finding}}
	}
}

// WhereRight applies a measure only to the samples that the original gets right, since it is no loss to differ on the others.
func WhereRight(measure Measure, right []bool) Measure {
	return func(sample int, got Answer) Outcome {
		if !right[sample] {
			return Outcome{}
		}
		return measure(sample, got)
	}
}

// widestGap looks at every class, since a model with independent scores gives several answers at once.
func widestGap(want, got []task.Label) float64 {
	widest := 0.0
	for _, label := range slices.Concat(want, got) {
		widest = max(widest, scoreGap(scoreIn(want, label.Index), scoreIn(got, label.Index)))
	}
	return widest
}

// scoreIn gives a class that is not listed the lowest score that is.
func scoreIn(labels []task.Label, class int) float32 {
	var score float32
	for _, label := range labels {
		score = label.Score
		if label.Index == class {
			break
		}
	}
	return score
}
