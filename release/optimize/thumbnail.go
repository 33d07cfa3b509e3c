package optimize

import (
	"image"
	"slices"

	"edged/engine"
	"edged/release/check"
)

const (
	thumbnailSide = 64
	// copyTolerance is how far saving an image again, or at another size, moves a thumbnail's values, as a share of its contrast.
	copyTolerance = 0.05
)

// thumbnail is a small form of an image. Its zero value matches nothing.
type thumbnail struct {
	values   []float32 // one channel after another
	contrast float32   // the widest range within a channel
}

func newThumbnail(values []float32, channels int) thumbnail {
	t := thumbnail{values: values}
	for channel := range slices.Chunk(values, len(values)/channels) {
		t.contrast = max(t.contrast, slices.Max(channel)-slices.Min(channel))
	}
	return t
}

func thumbnailOfImage(small *image.RGBA) thumbnail {
	const channels = 3
	var values []float32
	for channel := range channels {
		for pixel := range slices.Chunk(small.Pix, 4) {
			values = append(values, float32(pixel[channel]))
		}
	}
	return newThumbnail(values, channels)
}

// thumbnailOfTensor averages blocks of pixels, if the tensor has the shape of an image.
func thumbnailOfTensor(t engine.Tensor) thumbnail {
	const mostChannels = 4
	if len(t.Shape) != 4 || slices.Min(sidesOf(t.Shape)) < leastSide {
		return thumbnail{}
	}
	sides := sidesOf(t.Shape)
	height, width := sides[0], sides[1]
	channels := len(t.Data) / t.Type.Size() / (height * width)
	if channels > mostChannels {
		return thumbnail{}
	}
	rows, columns := min(height, thumbnailSide), min(width, thumbnailSide)
	sums := make([]float32, channels*rows*columns)
	counts := make([]float32, len(sums))
	for i, value := range check.Numbers(t) {
		channel, pixel := i/(height*width), i%(height*width)
		if t.Shape[1] != channels {
			channel, pixel = i%channels, i/channels
		}
		row := pixel / width * rows / height
		column := pixel % width * columns / width
		cell := (channel*rows+row)*columns + column
		sums[cell] += float32(value)
		counts[cell]++
	}
	for cell := range sums {
		sums[cell] /= counts[cell]
	}
	return newThumbnail(sums, channels)
}

func (t thumbnail) matches(other thumbnail) bool {
	tolerance := copyTolerance * min(t.contrast, other.contrast)
	return t.values != nil && slices.EqualFunc(t.values, other.values, func(a, b float32) bool { return max(a-b, b-a) <= tolerance })
}
