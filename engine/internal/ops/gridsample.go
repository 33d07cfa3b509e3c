package ops

import (
	"math"
	"strings"

	"edged/engine/internal/tensor"
)

func init() {
	define("GridSample", 2, 2, func(c *call) value {
		x, grid := c.Inputs[0].Shape, c.Inputs[1].Shape
		c.needFloat32(c.Inputs...)
		c.support(len(x) == 4, "in %d dimensions", len(x)-2)
		c.need(len(grid) == 4 && grid[0] == x[0] && grid[3] == 2 && x[2]*x[3] > 0, "the grid %v does not fit %v", grid, x)
		return c.emit(GridSample{
			Mode:    strings.TrimPrefix(c.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic"), "bi"),
			Padding: c.choice("padding_mode", "zeros", "border", "reflection"), AlignCorners: c.flag("align_corners"),
		}, tensor.Float32, shape{x[0], x[1], grid[1], grid[2]}, c.Inputs...)
	})
}

// GridSample reads an image at coordinates that run from -1 to 1.
type GridSample struct {
	Mode, Padding string
	AlignCorners  bool
}

type tap struct {
	at     int
	weight float32
}

// Run implements graph.Kernel.
func (g GridSample) Run(in, out []tensor.Tensor) {
	x, grid, y := in[0].Floats(), in[1].Floats(), out[0].Floats()
	channels, height, width, points := in[0].Shape[1], in[0].Shape[2], in[0].Shape[3], out[0].Shape[2:].Count()
	split(len(grid)/2, func(first, end int) {
		var columns, rows []tap
		for point := first; point < end; point++ {
			columns, rows = g.taps(columns[:0], grid[2*point], width), g.taps(rows[:0], grid[2*point+1], height)
			for plane := point / points * channels; plane < (point/points+1)*channels; plane++ {
				var sum float32
				for _, row := range rows {
					for _, column := range columns {
						sum += row.weight * column.weight * x[(plane*height+row.at)*width+column.at]
					}
				}
				y[plane*points+point%points] = sum
			}
		}
	})
}

func (g GridSample) taps(taps []tap, coordinate float32, size int) []tap {
	low, high := -0.5, float64(size)-0.5
	if g.AlignCorners {
		low, high = 0, float64(size-1)
	}
	pad := func(at float64) float64 {
		if g.Padding == "reflection" && high > low {
			phase := math.Mod(math.Abs(at-low), 2*(high-low))
			at = low + min(phase, 2*(high-low)-phase)
		}
		if g.Padding != "zeros" {
			at = min(max(at, 0), float64(size-1))
		}
		return at
	}
	centre, filter, reach := low+(float64(coordinate)+1)/2*(high-low), tent, 1
	switch g.Mode {
	case "nearest":
		centre = math.RoundToEven(pad(centre))
	case "linear":
		centre = pad(centre)
	default:
		filter, reach = cubicFilter(-0.75), 2
	}
	for offset := 1 - reach; offset <= reach; offset++ {
		at := math.Floor(centre) + float64(offset)
		if weight, from := filter(math.Abs(at-centre)), pad(at); weight != 0 && from >= 0 && from < float64(size) {
			taps = append(taps, tap{int(from), float32(weight)})
		}
	}
	return taps
}
