package ladder

import (
	"context"
	"math"

	"edged/task"
	"edged/task/media/picture"
)

func observeClasses(ctx context.Context, views []picture.Image, t task.Task, run task.Run) (evidence, error) {
	scores := &table{name: "its answer", wholeAnswers: true}
	for _, view := range views {
		answer, err := task.Do(ctx, t, task.Request{Image: view, TopK: math.MaxInt32}, run)
		if err != nil {
			return evidence{}, err
		}
		var row []float64
		for _, label := range answer.Labels {
			row = append(row, make([]float64, max(label.Index+1-len(row), 0))...)
			row[label.Index] = float64(label.Score)
		}
		if len(row) == 1 { // a lone score stands for two classes, which can be swapped too
			row = []float64{1 - row[0], row[0]}
		}
		scores.rows = append(scores.rows, row)
	}
	return evidence{outputs: map[string]*table{"": scores}}, nil
}
