package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Pool takes the maximum or the mean under a window, channel by channel.
type Pool struct {
	Window
	Max          bool
	CountPadding bool // whether padding counts as zeros in a mean
}

func pool(isMax bool) func(*graph.Node) (graph.Kernel, tensor.Tensor, error) {
	return func(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
		if err := needFloat32(n); err != nil {
			return fail(err)
		}
		window, spatial, err := windowOf(n, graph.Attr[[]int](n, "kernel_shape", nil))
		if err != nil {
			return fail(err)
		}
		x := n.Inputs[0].Shape
		kernel := Pool{Window: window, Max: isMax, CountPadding: graph.Attr(n, "count_include_pad", 0) != 0}
		return kernel, floats(append(tensor.Shape{x[0], x[1]}, spatial...)), nil
	}
}

// Run implements graph.Kernel.
func (p Pool) Run(in, out []tensor.Tensor) {
	x, y := in[0].Floats(), out[0].Floats()
	planeSize, pixels := p.Y.In*p.X.In, p.Y.Out*p.X.Out
	for i := range y {
		y[i] = p.at(x[i/pixels*planeSize:][:planeSize], i%pixels/p.X.Out, i%p.X.Out)
	}
}

func (p *Pool) at(plane []float32, outRow, outColumn int) float32 {
	largest, sum, count := -infinity, float32(0), 0
	for tapY := range p.Y.Size {
		for tapX := range p.X.Size {
			row, column := p.Y.At(outRow, tapY), p.X.At(outColumn, tapX)
			switch {
			case row >= 0 && row < p.Y.In && column >= 0 && column < p.X.In:
				v := plane[row*p.X.In+column]
				largest, sum, count = max(largest, v), sum+v, count+1
			case p.CountPadding && row < p.Y.In+p.Y.PadAfter && column < p.X.In+p.X.PadAfter:
				count++ // ceil_mode can reach past the padding, and that never counts
			}
		}
	}
	if p.Max {
		return largest
	}
	return sum / float32(max(count, 1))
}
