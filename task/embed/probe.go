package embed

import (
	"context"
	"fmt"

	"edged/release/manifest"
	"edged/release/space"
	"edged/task"
)

// Probe returns the vectors of an embed task that make its space's fingerprint.
func Probe(ctx context.Context, t task.Task, run task.Run) ([][]float32, error) {
	answer, err := task.Do(ctx, t, task.Request{Texts: space.Texts(), Truncate: new(true)}, run)
	return answer.Embeddings, err
}

// CheckVectors makes sure that what Probe gave for a variant of m can be mixed with what it gave for the best one.
func CheckVectors(m *manifest.Manifest, variant int, own, best [][]float32) error {
	if err := space.Compare(best, own); err != nil {
		return fmt.Errorf("variant %s has another vector space than variant %s (%w): "+
			"keep to forms of one model, such as its fp32 and int8 exports, and give any other a release of its own", m.Variants[variant].Name, m.Variants[0].Name, err)
	}
	return nil
}
