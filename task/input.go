package task

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
)

// maxFramed bounds the requests to one model that hold a framed image, which can be thousands of times the size of its file.
const maxFramed = 4

// imageInput lays pixels out as one model wants them.
type imageInput struct {
	framing      picture.Framing
	framed       chan struct{} // has an element for each request that holds a framed image
	ports        []engine.Port
	image        int // its place among the ports
	element      engine.DataType
	channels     int
	channelsLast bool
	bgr          bool
	levels       [3][256]uint32 // the bits of each channel's element for each brightness
}

func newImageInput(settings *manifest.Image, size manifest.Size, ports []engine.Port) (*imageInput, error) {
	at, ok := imagePort(ports)
	if !ok {
		return nil, fmt.Errorf("its inputs are %v, not one image such as [1 3 224 224]", ports)
	}
	in := &imageInput{ports: ports, image: at, element: ports[at].Type, bgr: settings.Channels == manifest.ChannelsBGR}
	in.framed = make(chan struct{}, maxFramed)
	shape := slices.Clone(ports[at].Shape)
	shape[0] = 1
	var sides []int
	switch isChannels := func(n int) bool { return n == 1 || n == 3 }; {
	case isChannels(shape[1]):
		in.channels, sides = shape[1], shape[2:]
	case isChannels(shape[3]):
		in.channels, sides, in.channelsLast = shape[3], shape[1:3], true
	case shape[1] < 0 && shape[3] < 0: // Hugging Face's exports leave every size open
		shape[1], in.channels, sides = 3, 3, shape[2:]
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

// imagePort allows for the second input of Hugging Face's detectors, which marks the pixels that are not padding.
func imagePort(ports []engine.Port) (at int, ok bool) {
	mask := slices.IndexFunc(ports, func(p engine.Port) bool { return len(p.Shape) == 3 && p.Type == engine.Int64 })
	if len(ports) != 1 && (len(ports) != 2 || mask < 0) {
		return 0, false
	}
	if mask == 0 {
		at = len(ports) - 1
	}
	return at, len(ports[at].Shape) == 4 && ports[at].Shape[0] <= 1
}

// run frames the request's image and gives it to the model.
func (in *imageInput) run(ctx context.Context, request Request, run Run) ([]engine.Tensor, picture.Framed, error) {
	if request.Texts != nil {
		return nil, picture.Framed{}, badInput("the model takes an image, not text: send one to its predict route")
	}
	select {
	case in.framed <- struct{}{}:
		defer func() { <-in.framed }()
	case <-ctx.Done():
		return nil, picture.Framed{}, context.Cause(ctx)
	}
	framed, err := in.framing.Frame(ctx, request.Image)
	if err != nil {
		return nil, framed, err
	}
	outputs, err := run(ctx, in.tensors(framed))
	if in.masksPadding() { // the model gives its fractions of the part that it sees
		framed.RGBA = framed.SubImage(framed.Place).(*image.RGBA)
	}
	return outputs, framed, err
}

// trialOn runs the model on a picture, framed as a request's would be.
func (in *imageInput) trialOn(ctx context.Context, sample picture.Image, run Run) ([]engine.Tensor, picture.Framed, error) {
	return in.run(ctx, Request{Image: sample}, run)
}

// trial runs the model on a grey image.
func (in *imageInput) trial(ctx context.Context, run Run) ([]engine.Tensor, error) {
	width, height := in.framing.Width, in.framing.Height
	blank := &image.RGBA{Pix: bytes.Repeat([]byte{114}, 4*width*height), Stride: 4 * width, Rect: image.Rect(0, 0, width, height)}
	return run(ctx, in.tensors(picture.Framed{RGBA: blank, Place: blank.Rect}))
}

// masksPadding reports whether the model is told where the image ends. Such
// models count positions from the top left corner, so only padding after the image can be masked.
func (in *imageInput) masksPadding() bool {
	f := in.framing
	inCorner := f.Resize == manifest.ResizeFit || f.Resize == manifest.ResizeLetterbox && f.PadAt == manifest.PadRightBottom
	return len(in.ports) == 2 && inCorner
}
