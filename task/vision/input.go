// Package vision is what the tasks that take images share: it lays an image out as
// a model wants it, and gathers the evidence of what the model's outputs mean.
package vision

import (
	"cmp"
	"fmt"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
)

// Input lays pixels out as one model wants them.
type Input struct {
	framing      picture.Framing
	ports        []engine.Port
	image        int // its place among the ports
	element      engine.DataType
	channels     int
	channelsLast bool
	bgr          bool
	span         float64        // from black to white in the first channel
	levels       [3][256]uint32 // the bits of each channel's element for each brightness
}

// NewInput finds the image among a model's inputs. size is the variant's own, if it has one.
func NewInput(settings *manifest.Image, size manifest.Size, ports []engine.Port) (*Input, error) {
	at, ok := imagePort(ports)
	if !ok {
		return nil, fmt.Errorf("its inputs are %v, not one image such as [1 3 224 224]", ports)
	}
	in := &Input{ports: ports, image: at, element: ports[at].Type, bgr: settings.Channels == manifest.ChannelsBGR}
	shape := slices.Clone(ports[at].Shape)
	shape[0] = 1
	var sides []int
	isChannels := func(n int) bool { return n == 1 || n == 3 }
	switch {
	case isChannels(shape[1]):
		in.channels = shape[1]
		sides = shape[2:]
	case isChannels(shape[3]):
		in.channels = shape[3]
		in.channelsLast = true
		sides = shape[1:3]
	case shape[1] < 0 && shape[3] < 0: // Hugging Face's exports leave every size open
		shape[1] = 3
		in.channels = 3
		sides = shape[2:]
	default:
		return nil, fmt.Errorf("its input %v has no axis of 1 or 3 channels", ports[at].Shape)
	}
	open := sides[0] < 0 && sides[1] < 0
	for i, side := range []int{cmp.Or(size.Height, settings.Size.Height), cmp.Or(size.Width, settings.Size.Width)} {
		if sides[i] < 0 {
			sides[i] = side
		}
	}
	height, width := sides[0], sides[1]
	if min(width, height) < 1 || max(width, height) > picture.MaxSide || width*height > picture.MaxPixels {
		return nil, fmt.Errorf("its input %v is empty or above %d pixels", shape, picture.MaxPixels)
	}
	if size != (manifest.Size{}) && size != (manifest.Size{Height: height, Width: width}) {
		return nil, fmt.Errorf("its input is fixed at %v, so the variant's size cannot apply: remove it, or export the model with open sizes", ports[at].Shape)
	}
	in.framing = picture.Framing{Width: width, Height: height, Framing: settings.Framing}
	if settings.Resize == manifest.ResizeFit && open && size == (manifest.Size{}) && !settings.Given("size") {
		side := settings.Fit.ShortestSide - settings.Fit.ShortestSide%settings.Fit.SideMultiple // of a square image
		in.framing = picture.Framing{Width: side, Height: side, Framing: settings.Framing, Open: true}
	}
	return in, in.setLevels(settings)
}

// Range is how far apart black and white are for the model.
func (in *Input) Range() float64 { return in.span }

// ChannelsLast reports that the model takes its image as TensorFlow's do.
func (in *Input) ChannelsLast() bool { return in.channelsLast }

// imagePort allows for a model's memory of earlier frames, and for the second input of Hugging Face's detectors.
func imagePort(ports []engine.Port) (at int, ok bool) {
	var others []int
	for i, p := range ports {
		if len(ports) == 1 || !isMemory(p) && (len(ports) != 2 || !isMask(p)) {
			others = append(others, i)
		}
	}
	if len(others) != 1 {
		return 0, false
	}
	at = others[0]
	return at, len(ports[at].Shape) == 4 && ports[at].Shape[0] <= 1
}

// isMask recognises an input that marks the pixels which are not padding.
func isMask(p engine.Port) bool { return len(p.Shape) == 3 && p.Type == engine.Int64 }

// masksPadding reports whether the model is told where the image ends. Such
// models count positions from the top left corner, so only padding after the image can be masked.
func (in *Input) masksPadding() bool {
	f := in.framing
	inCorner := f.Resize == manifest.ResizeFit || f.Resize == manifest.ResizeLetterbox && f.PadAt == manifest.PadRightBottom
	return slices.ContainsFunc(in.ports, isMask) && inCorner
}
