package ops_test

import (
	"math"
	"slices"
	"testing"

	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func TestRotarySectionsTakeThePositionsInOrder(t *testing.T) {
	const pairs = 8
	positions := []float32{0.1, 0.2, 0.3, 0.4}
	// Turning (1, 0) by an angle gives its cosine and sine.
	x := tensor.Of(tensor.Float32, tensor.Shape{1, 2 * pairs}, slices.Repeat([]float32{1, 0}, pairs)...)
	frequencies := tensor.Of(tensor.Float32, tensor.Shape{pairs}, slices.Repeat([]float32{1}, pairs)...)
	for sections, columns := range map[[4]int][pairs]int{
		{}:           {},
		{2, 3, 3, 0}: {0, 0, 1, 1, 1, 2, 2, 2},
		{1, 0, 3, 4}: {0, 2, 2, 2, 3, 3, 3, 3},
	} {
		y := tensor.New(tensor.Float32, x.Shape)
		in := []tensor.Tensor{x, tensor.Of(tensor.Float32, tensor.Shape{1, 4}, positions...), frequencies}
		ops.Rotary{Sections: sections}.Run(in, []tensor.Tensor{y})
		for pair, column := range columns {
			angle := math.Atan2(float64(y.Floats()[2*pair+1]), float64(y.Floats()[2*pair]))
			if math.Abs(angle-float64(positions[column])) > 1e-6 {
				t.Errorf("with the sections %v, pair %d turns by %v, want %v", sections, pair, angle, positions[column])
			}
		}
	}
}
