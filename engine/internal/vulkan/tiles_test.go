package vulkan

import (
	"fmt"
	"slices"
	"testing"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/enginetest"
)

// BenchmarkTiles times each tile on layers of ResNet and MobileNetV2, and then
// the tile that the cost model chooses. Its figures are what that model is fitted to.
func BenchmarkTiles(b *testing.B) {
	d, err := Open(nil)
	if err != nil || d.matrix == nil {
		b.Skip("it needs a device with cooperative matrices:", err)
	}
	b.Cleanup(d.Close)
	for _, l := range []struct{ side, in, out, window, stride int }{
		{224, 3, 64, 7, 2}, {56, 64, 64, 3, 1}, {28, 128, 128, 3, 1}, {14, 256, 256, 3, 1}, {7, 512, 512, 3, 1},
		{56, 64, 256, 1, 1}, {56, 256, 64, 1, 1}, {28, 128, 512, 1, 1}, {28, 512, 128, 1, 1}, {14, 256, 1024, 1, 1},
		{14, 1024, 256, 1, 1}, {7, 512, 2048, 1, 1}, {7, 2048, 512, 1, 1}, {14, 1024, 2048, 1, 2}, {1, 2048, 1000, 1, 1},
		{112, 16, 96, 1, 1}, {56, 144, 24, 1, 1}, {14, 384, 64, 1, 1}, {7, 160, 960, 1, 1}, {80, 128, 128, 3, 1},
	} {
		m := enginetest.New(1)
		m.Output(m.Conv(m.Input(1, l.in, l.side, l.side), l.out, l.window, attrs{"strides": []int{l.stride, l.stride}}))
		for _, tiles := range append(slices.Collect(slices.Chunk(d.matrix.Tiles, 1)), d.matrix.Tiles) {
			name, units := "chosen", *d.matrix
			if units.Tiles = tiles; len(tiles) == 1 {
				name = fmt.Sprint(tiles[0])
			}
			b.Run(fmt.Sprint(l, "/", name), func(b *testing.B) {
				const repeats = 50 // enough to hide the cost of a submission
				p := load(b, d, repeatConv(plan(b, m, dispatch.Target{Half: true, Matrix: &units}), repeats))
				for b.Loop() {
					if err := p.Run(); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*repeats), "ns/layer")
			})
		}
	}
}

// repeatConv leaves only the plan's convolution, run again and again with a barrier between.
func repeatConv(plan *dispatch.Plan, repeats int) *dispatch.Plan {
	conv := *plan.Steps[slices.IndexFunc(plan.Steps, func(s *dispatch.Step) bool { return s.Shader == "conv_matrix" })]
	plan.Steps = nil
	for conv.Stage = range repeats {
		plan.Steps = append(plan.Steps, new(conv))
	}
	return plan
}
