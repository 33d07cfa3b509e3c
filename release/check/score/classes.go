package score

import (
	"cmp"
	"maps"
	"slices"

	"edged/release/check/dataset"
	"edged/task"
)

// TopK is how many labels a classifier's answer must hold.
const TopK = 5

// Accuracy is a classifier's.
type Accuracy struct {
	Top1 float64 `json:"top1"`
	Top5 float64 `json:"top5"`
	// Confusion has a row for each class that is labelled, the commonest first.
	Confusion []ConfusionRow `json:"confusion"`
}

// ConfusionRow counts the answers to the samples of one class, by the answer's name.
type ConfusionRow struct {
	Label   string         `json:"label"`
	Samples int            `json:"samples"`
	Recall  float64        `json:"recall"`
	Answers map[string]int `json:"answers"`
}

type classResult struct {
	chosen int
	inTopK bool
}

func (j *Judge) compareClass(r *Result, labels []task.Label) {
	truth := r.Sample.Class
	r.class.chosen = dataset.Unknown
	r.Answer = "none"
	if len(labels) > 0 {
		r.class.chosen = j.Classes.First(labels[0].Index)
		r.Answer = j.Classes.Name(r.class.chosen)
		r.Score = labels[0].Score
	}
	if truth == dataset.Unknown {
		r.guesses = []guess{{r.Sample.Name, r.class.chosen}}
		return
	}
	r.Label = j.Classes.Name(truth)
	r.class.inTopK = slices.ContainsFunc(labels[:min(len(labels), TopK)], func(l task.Label) bool { return j.Classes.First(l.Index) == truth })
	r.Findings = []Finding{{Class: r.Label, Found: r.class.chosen == truth}}
	if r.class.chosen != truth {
		r.Harm = 1 + max(float64(r.Score), 0) // the surer, the worse
	}
}

func (j *Judge) sumClasses(results []Result) (_ *Accuracy, labelled int) {
	rows := map[int]*ConfusionRow{}
	right, inTopK := 0, 0
	for _, r := range results {
		truth := r.Sample.Class
		if truth == dataset.Unknown {
			continue
		}
		if rows[truth] == nil {
			rows[truth] = &ConfusionRow{Label: r.Label, Answers: map[string]int{}}
		}
		labelled++
		rows[truth].Samples++
		rows[truth].Answers[r.Answer]++
		if r.class.chosen == truth {
			right++
		}
		if r.class.inTopK {
			inTopK++
		}
	}
	a := &Accuracy{Top1: share(right, labelled), Top5: share(inTopK, labelled)}
	for _, class := range slices.Sorted(maps.Keys(rows)) {
		row := rows[class]
		row.Recall = share(row.Answers[row.Label], row.Samples)
		a.Confusion = append(a.Confusion, *row)
	}
	slices.SortStableFunc(a.Confusion, func(x, y ConfusionRow) int { return cmp.Compare(y.Samples, x.Samples) })
	return a, labelled
}
