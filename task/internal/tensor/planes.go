package tensor

import (
	"image"
	"math"

	"edged/engine"
)

// Planes reads a tensor as maps of an image, one for each channel.
type Planes struct {
	Cells                   Grid // a row for each cell in reading order, and a column for each channel
	Channels, Height, Width int
	ChannelsLast            bool
}

// PlanesOf takes [1 channels height width], [1 height width channels] or [1 height width]. Anything else has no channels.
func PlanesOf(t engine.Tensor, channelsLast bool) Planes {
	shape := t.Shape
	if len(shape) < 3 || len(shape) > 4 || shape[0] != 1 || len(t.Data) == 0 {
		return Planes{}
	}
	p := Planes{ChannelsLast: channelsLast}
	switch {
	case len(shape) == 3:
		p.Channels, p.Height, p.Width = 1, shape[1], shape[2]
	case channelsLast:
		p.Height, p.Width, p.Channels = shape[1], shape[2], shape[3]
	default:
		p.Channels, p.Height, p.Width = shape[1], shape[2], shape[3]
	}
	p.Cells = Cut(t, p.Channels).Transposed()
	if channelsLast {
		p.Cells = Cut(t, p.Height*p.Width)
	}
	return p
}

// HasChannelsLast goes by which two axes have the proportions of the model's input, and otherwise by the input's own layout.
func HasChannelsLast(shape []int, frame image.Point, inputHas bool) bool {
	if len(shape) != 4 {
		return inputHas
	}
	first, last := Covers(shape[2], shape[3], frame), Covers(shape[1], shape[2], frame)
	if first == last {
		return inputHas
	}
	return last
}

// Covers reports whether a grid has a frame's proportions, as nearly as whole cells allow.
func Covers(height, width int, frame image.Point) bool {
	skew := math.Abs(float64(height*frame.X - width*frame.Y))
	return min(height, width) > 1 && skew < float64(max(frame.X, frame.Y))
}
