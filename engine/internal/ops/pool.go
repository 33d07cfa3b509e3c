package ops

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	unary("AveragePool", func(c *call, x value) value { return c.pool(x, Pool{CountPadding: c.flag("count_include_pad")}, 1)[0] })
	defineMany("MaxPool", 1, 1, func(c *call) values {
		x, kernel := c.Inputs[0], Pool{Max: true, ColumnMajor: c.flag("storage_order")}
		if x.Type != tensor.Int8 && x.Type != tensor.Uint8 {
			return c.pool(x, kernel, len(c.Outputs))
		}
		results := c.pool(c.cast(x, tensor.Float32), kernel, len(c.Outputs))
		return append(values{c.castWhole(results[0], x.Type)}, results[1:]...)
	})
}

// Pool takes the maximum or the mean under a window, channel by channel. A second output says where each maximum was.
type Pool struct {
	Window
	Max          bool
	CountPadding bool // whether padding counts as zeros in a mean
	ColumnMajor  bool // how the second output counts positions
}

func (c *call) pool(x value, p Pool, outputs int) values {
	c.needFloat32(x)
	var spatial shape
	p.Window, spatial = c.window(x.Shape, graph.Attr[[]int](c.Node, "kernel_shape", nil), slide)
	s := append(shape{x.Shape[0], x.Shape[1]}, spatial...)
	return c.emitMany(p, []tensor.Tensor{{Type: x.Type, Shape: s}, {Type: tensor.Int64, Shape: s}}[:min(outputs, 2)], x)
}

// Run implements graph.Kernel.
func (p Pool) Run(in, out []tensor.Tensor) {
	x, y, inPixels, outPixels := in[0].Floats(), out[0].Floats(), p.inPixels(), p.outPixels()
	var under []int
	for pixel := range outPixels {
		under = p.under(under[:0], pixel)
		count := p.X.counted(pixel%p.X.Out, p.CountPadding) * p.Y.counted(pixel/p.X.Out%p.Y.Out, p.CountPadding) *
			p.Z.counted(pixel/p.X.Out/p.Y.Out, p.CountPadding)
		for plane := range len(y) / outPixels {
			largest, where, sum := -infinity, -1, 0.0
			for _, at := range under {
				if at < 0 {
					continue
				}
				v := x[plane*inPixels+at]
				if where < 0 || v > largest || isNaN(v) && !isNaN(largest) {
					where = at
				}
				largest, sum = max(largest, v), sum+float64(v)
			}
			if y[plane*outPixels+pixel] = largest; !p.Max {
				y[plane*outPixels+pixel] = float32(sum / float64(max(count, 1)))
			}
			if len(out) > 1 {
				out[1].Int64s()[plane*outPixels+pixel] = int64(plane*inPixels + p.position(max(where, 0)))
			}
		}
	}
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

// counted returns how many taps a mean divides by. ceil_mode can reach past the padding, and that never counts.
func (s *Sweep) counted(out int, padding bool) (count int) {
	for tap := range s.Size {
		if at, inside := s.At(out, tap); inside || padding && at < s.In+s.PadAfter {
			count++
		}
	}
	return count
}

func (p *Pool) position(pixel int) int {
	if !p.ColumnMajor {
		return pixel
	}
	return (pixel%p.X.In*p.Y.In+pixel/p.X.In%p.Y.In)*p.Z.In + pixel/p.X.In/p.Y.In
}
