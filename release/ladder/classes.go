package ladder

import (
	"context"
	"math"

	"edged/task"
	"edged/task/media/picture"
)

func observeClasses(ctx context.Context, views []picture.Image, t task.Task, run task.Run) (evidence, error) {
	scores := &table{name: "its answer", wholeAnswers: true}
	e := evidence{outputs: map[string]*table{"": scores}}
	for _, view := range views {
		everyClass := task.Request{Image: view, TopK: math.MaxInt32}
		answer, err := task.Do(ctx, t, everyClass, run)
		if err != nil {
			return evidence{}, err
		}
		scores.rows = append(scores.rows, scoresByClass(answer.Labels))
		wholeImage := task.Box{Right: viewSide, Bottom: viewSide}
		e.findings = append(e.findings, []task.Detection{{Label: answer.Labels[0], Box: wholeImage}})
	}
	return e, nil
}

func scoresByClass(labels []task.Label) []float64 {
	var row []float64
	for _, label := range labels {
		for len(row) <= label.Index {
			row = append(row, 0)
		}
		row[label.Index] = float64(label.Score)
	}
	if len(row) == 1 { // a lone score stands for two classes, which can be swapped too
		return []float64{1 - row[0], row[0]}
	}
	return row
}
