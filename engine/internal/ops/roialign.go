package ops

import (
	"fmt"
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	define("RoiAlign", 3, 3, func(c *call) value {
		x, regions, images := c.Inputs[0], c.Inputs[1], c.indices(2)
		c.needFloat32(x, regions)
		c.needRank(x, 4, 4)
		c.need(regions.Shape.Equal(shape{images.Shape.Count(), 4}), "regions %v do not fit their indices %v", regions.Shape, images.Shape)
		c.need(x.Shape[2]*x.Shape[3] > 0, "%v has no pixels", x.Shape)
		k := RoiAlign{
			Height:    c.intAttr("output_height", 1),
			Width:     c.intAttr("output_width", 1),
			Samples:   c.intAttr("sampling_ratio", 0),
			Scale:     c.floatAttr("spatial_scale", 1),
			Max:       c.choice("mode", "avg", "max") == "max",
			HalfPixel: c.Opset >= 16 && c.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel",
		}
		c.need(k.Height > 0 && k.Width > 0 && k.Samples >= 0, "its sizes must be positive")
		return c.emit(k, x.Type, shape{regions.Shape[0], x.Shape[1], k.Height, k.Width}, x, regions, images)
	})
}

// mostRegionSamples bounds those along one side of a region, whose size a request decides.
const mostRegionSamples = 1 << 12

// RoiAlign pools regions of feature maps to one size, from bilinear samples. Its inputs are the maps,
// each region's left, top, right and bottom, and the image of the batch that each lies in.
type RoiAlign struct {
	Height, Width int
	// Samples is how many lie along each side of a bin. With zero there is about one for each pixel.
	Samples        int
	Scale          float32
	Max, HalfPixel bool
}

// Check refuses an image that is out of range, and a region that is far too large.
func (k RoiAlign) Check(in []tensor.Tensor) error {
	for i, region := 0, in[1].Floats(); i < len(region); i += 4 {
		_, _, across := k.divide(region[i], region[i+2], k.Width)
		_, _, down := k.divide(region[i+1], region[i+3], k.Height)
		if max(across*float64(k.Width), down*float64(k.Height)) > mostRegionSamples {
			return fmt.Errorf("the region %v needs more than the limit of %d samples along a side", region[i:i+4], mostRegionSamples)
		}
	}
	return checkIndices(in[2], in[0].Shape[0])
}

// divide gives where one side of a region starts in the map, the length of each bin, and the samples along a bin.
func (k RoiAlign) divide(from, to float32, bins int) (start, bin float32, samples float64) {
	start = from * k.Scale
	end := to * k.Scale
	length := max(end-start, 1)
	if k.HalfPixel {
		start -= 0.5
		length = (end - 0.5) - start
	}
	bin = length / float32(bins)
	switch {
	case k.Samples > 0:
		samples = float64(k.Samples)
	case bin > 0:
		samples = math.Ceil(float64(bin))
	}
	return start, bin, samples
}

// neighbours are the two pixels between which a sample lies, along one axis. Outside the map their weights are zero.
type neighbours struct {
	at      [2]int
	weights [2]float32
}

// sample lists the samples of each bin along one side of a region.
func (k RoiAlign) sample(from, to float32, bins, pixels int) [][]neighbours {
	start, bin, count := k.divide(from, to, bins)
	all := make([][]neighbours, bins)
	for b := range all {
		all[b] = make([]neighbours, int(count))
		for i := range all[b] {
			position := start + float32(b)*bin + (float32(i)+0.5)*bin/float32(count)
			if position >= -1 && position <= float32(pixels) {
				position = min(max(position, 0), float32(pixels-1))
				low := min(int(position), pixels-1)
				share := position - float32(low)
				all[b][i] = neighbours{[2]int{low, min(low+1, pixels-1)}, [2]float32{1 - share, share}}
			}
		}
	}
	return all
}

// Run implements graph.Kernel.
func (k RoiAlign) Run(in, out []tensor.Tensor) {
	channels, height, width := in[0].Shape[1], in[0].Shape[2], in[0].Shape[3]
	split(in[1].Shape[0], func(first, end int) {
		y := out[0].Floats()[first*channels*k.Height*k.Width:]
		for r := first; r < end; r++ {
			region := RowOf(in[1], r)
			rows := k.sample(region[1], region[3], k.Height, height)
			columns := k.sample(region[0], region[2], k.Width, width)
			image := Position(in[2].Int64s()[r], in[0].Shape[0])
			for channel := range channels {
				plane := in[0].Floats()[(image*channels+channel)*height*width:]
				for i := range k.Height * k.Width {
					y[i] = k.pool(plane, width, rows[i/k.Width], columns[i%k.Width])
				}
				y = y[k.Height*k.Width:]
			}
		}
	})
}

// pool follows the standard, whose maximum is over the weighted pixels and not over the samples.
func (k RoiAlign) pool(plane []float32, width int, rows, columns []neighbours) float32 {
	count := len(rows) * len(columns)
	if count == 0 {
		return 0
	}
	sum, largest := float32(0), -infinity
	for _, row := range rows {
		for _, column := range columns {
			for corner := range 4 {
				term := row.weights[corner/2] * column.weights[corner%2] * plane[row.at[corner/2]*width+column.at[corner%2]]
				sum += term
				largest = max(largest, term)
			}
		}
	}
	if k.Max {
		return largest
	}
	return sum / float32(count)
}
