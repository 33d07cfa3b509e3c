package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/x448/float16"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
)

var (
	imageNetMean = []float64{0.485, 0.456, 0.406}
	imageNetStd  = []float64{0.229, 0.224, 0.225}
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
	shape        []int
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
	in := &imageInput{ports: ports, image: at, element: ports[at].Type, shape: slices.Clone(ports[at].Shape), bgr: settings.Channels == manifest.ChannelsBGR}
	in.framed = make(chan struct{}, maxFramed)
	in.shape[0] = 1
	var sides []int
	switch isChannels := func(n int) bool { return n == 1 || n == 3 }; {
	case isChannels(in.shape[1]):
		in.channels, sides = in.shape[1], in.shape[2:]
	case isChannels(in.shape[3]):
		in.channels, sides, in.channelsLast = in.shape[3], in.shape[1:3], true
	case in.shape[1] < 0 && in.shape[3] < 0: // Hugging Face's exports leave every size open
		in.shape[1], in.channels, sides = 3, 3, in.shape[2:]
	default:
		return nil, fmt.Errorf("its input %v has no axis of 1 or 3 channels", ports[at].Shape)
	}
	for i, side := range []int{cmp.Or(size.Height, settings.Size.Height), cmp.Or(size.Width, settings.Size.Width)} {
		if sides[i] < 0 {
			sides[i] = side
		}
	}
	height, width := sides[0], sides[1]
	if min(width, height) < 1 || max(width, height) > picture.MaxSide || width*height > picture.MaxPixels {
		return nil, fmt.Errorf("its input %v is empty or above %d pixels", in.shape, picture.MaxPixels)
	}
	if size != (manifest.Size{}) && size != (manifest.Size{Height: height, Width: width}) {
		return nil, fmt.Errorf("its input is fixed at %v, so the variant's size cannot apply: remove it, or export the model with open sizes", ports[at].Shape)
	}
	in.framing = picture.Framing{Width: width, Height: height, Framing: settings.Framing}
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
	outputs, err := run(ctx, in.tensors(framed.RGBA))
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
	return run(ctx, in.tensors(blank))
}

func (in *imageInput) tensors(framed *image.RGBA) []engine.Tensor {
	tensors := make([]engine.Tensor, len(in.ports))
	tensors[in.image] = in.tensor(framed)
	if len(in.ports) == 2 {
		shape := []int{1, in.framing.Height, in.framing.Width}
		if declared := in.ports[1-in.image].Shape; declared[1] > 0 && declared[2] > 0 {
			copy(shape[1:], declared[1:])
		}
		tensors[1-in.image] = integers(engine.Int64, shape, func(int) int { return 1 })
	}
	return tensors
}

func (in *imageInput) setLevels(settings *manifest.Image) error {
	white, mean, std := settings.PixelMax, settings.Mean, settings.Std
	unset := mean == nil && std == nil
	switch {
	case in.element == engine.Uint8 && !unset:
		return errors.New("it takes uint8 pixels as they are, so mean and std cannot apply")
	case in.element == engine.Uint8:
		white = 255
	case in.element != engine.Float32 && in.element != engine.Float16:
		return fmt.Errorf("its input is %s, not float32, float16 or uint8", in.element)
	case max(len(mean), len(std)) > in.channels:
		return errors.New("its input has one channel, so mean and std take one number each")
	}
	in.spread(white, mean, std)
	return nil
}

// useImageNet applies the figures that nearly every classifier is trained with, unless settings has any of its own.
func (in *imageInput) useImageNet(settings *manifest.Image) {
	if settings.GivesLevels() || in.channels != 3 || in.element == engine.Uint8 {
		return
	}
	mean, std := slices.Clone(imageNetMean), slices.Clone(imageNetStd)
	if in.bgr {
		slices.Reverse(mean)
		slices.Reverse(std)
	}
	in.spread(1, mean, std)
}

func (in *imageInput) spread(white float64, mean, std []float64) {
	for c := range in.channels {
		for level := range in.levels[c] {
			value := float32((float64(level)*white/255 - ofChannel(mean, c, 0)) / ofChannel(std, c, 1))
			switch in.element {
			case engine.Float32:
				in.levels[c][level] = math.Float32bits(value)
			case engine.Float16:
				in.levels[c][level] = uint32(float16.Fromfloat32(value).Bits())
			default:
				in.levels[c][level] = uint32(value)
			}
		}
	}
}

func ofChannel(values []float64, channel int, fallback float64) float64 {
	if len(values) == 0 {
		return fallback
	}
	return values[channel%len(values)]
}

// tensor may overwrite framed.
func (in *imageInput) tensor(framed *image.RGBA) engine.Tensor {
	pixels, size := framed.Pix, in.element.Size()
	area := len(pixels) / 4
	data := make([]byte, area*in.channels*size)
	pixelStride, channelStride := size, area*size
	if in.channelsLast {
		pixelStride, channelStride = in.channels*size, size
	}
	for c := range in.channels {
		from, into, levels := pixels[c:], data[c*channelStride:], &in.levels[c]
		if in.channels == 1 {
			toGrey(pixels)
		} else if in.bgr {
			from = pixels[2-c:]
		}
		for p := range area {
			switch bits := levels[from[4*p]]; size {
			case 4:
				binary.LittleEndian.PutUint32(into[p*pixelStride:], bits)
			case 2:
				binary.LittleEndian.PutUint16(into[p*pixelStride:], uint16(bits))
			default:
				into[p*pixelStride] = byte(bits)
			}
		}
	}
	return engine.Tensor{Type: in.element, Shape: in.shape, Data: data}
}

// toGrey puts each pixel's ITU-R 601 luma in place of its red.
func toGrey(pixels []byte) {
	for p := range slices.Chunk(pixels, 4) {
		p[0] = byte((299*int(p[0]) + 587*int(p[1]) + 114*int(p[2]) + 500) / 1000)
	}
}
