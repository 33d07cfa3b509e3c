package task

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/x448/float16"

	"edged/engine"
	"edged/internal/manifest"
)

var (
	imageNetMean = []float64{0.485, 0.456, 0.406}
	imageNetStd  = []float64{0.229, 0.224, 0.225}
)

// imageInput lays pixels out as one model wants them.
type imageInput struct {
	framing
	element      engine.DataType
	shape        []int
	channels     int
	channelsLast bool
	bgr          bool
	levels       [3][256]float32 // each channel's value for each brightness
}

func newImageInput(settings *manifest.Classify, ports []engine.Port) (*imageInput, error) {
	if len(ports) != 1 || len(ports[0].Shape) != 4 || ports[0].Shape[0] > 1 {
		return nil, fmt.Errorf("its inputs are %v, not one image such as [1 3 224 224]", ports)
	}
	in := &imageInput{element: ports[0].Type, shape: slices.Clone(ports[0].Shape), bgr: settings.Channels == manifest.ChannelsBGR}
	in.shape[0] = 1
	var sides []int
	switch isChannels := func(n int) bool { return n == 1 || n == 3 }; {
	case isChannels(in.shape[1]):
		in.channels, sides = in.shape[1], in.shape[2:]
	case isChannels(in.shape[3]):
		in.channels, sides, in.channelsLast = in.shape[3], in.shape[1:3], true
	default:
		return nil, fmt.Errorf("its input %v has no axis of 1 or 3 channels", ports[0].Shape)
	}
	for i, side := range sides {
		if side < 0 {
			sides[i] = settings.Size
		}
	}
	in.height, in.width = sides[0], sides[1]
	if min(in.width, in.height) < 1 || max(in.width, in.height) > maxSide || in.width*in.height > maxPixels {
		return nil, fmt.Errorf("its input %v is empty or above %d pixels", in.shape, maxPixels)
	}
	if settings.Resize == manifest.ResizeCrop {
		in.crop = settings.CropFraction
	}
	return in, in.setLevels(settings)
}

func (in *imageInput) setLevels(settings *manifest.Classify) error {
	white, mean, std := settings.PixelMax, settings.Mean, settings.Std
	unset := mean == nil && std == nil
	switch {
	case in.element == engine.Uint8 && !unset:
		return errors.New("it takes uint8 pixels as they are, so classify.mean and classify.std cannot apply")
	case in.element == engine.Uint8:
		white = 255
	case in.element != engine.Float32 && in.element != engine.Float16:
		return fmt.Errorf("its input is %s, not float32, float16 or uint8", in.element)
	case max(len(mean), len(std)) > in.channels:
		return errors.New("its input has one channel, so classify.mean and classify.std take one number each")
	case unset && white == 1 && in.channels == 3:
		mean, std = slices.Clone(imageNetMean), slices.Clone(imageNetStd)
		if in.bgr {
			slices.Reverse(mean)
			slices.Reverse(std)
		}
	}
	for c := range in.channels {
		for level := range in.levels[c] {
			in.levels[c][level] = float32((float64(level)*white/255 - ofChannel(mean, c, 0)) / ofChannel(std, c, 1))
		}
	}
	return nil
}

func ofChannel(values []float64, channel int, fallback float64) float64 {
	if len(values) == 0 {
		return fallback
	}
	return values[channel%len(values)]
}

func (in *imageInput) tensor(picture *image.RGBA) engine.Tensor {
	area := in.width * in.height
	data := make([]byte, area*in.channels*in.element.Size())
	pixelStride, channelStride := 1, area
	if in.channelsLast {
		pixelStride, channelStride = in.channels, 1
	}
	for p := range area {
		pixel := [3]byte(picture.Pix[4*p:])
		if in.channels == 1 { // ITU-R 601 luma
			pixel[0] = byte((299*int(pixel[0]) + 587*int(pixel[1]) + 114*int(pixel[2]) + 500) / 1000)
		} else if in.bgr {
			pixel[0], pixel[2] = pixel[2], pixel[0]
		}
		for c := range in.channels {
			value, at := in.levels[c][pixel[c]], p*pixelStride+c*channelStride
			switch in.element.Size() {
			case 4:
				binary.LittleEndian.PutUint32(data[4*at:], math.Float32bits(value))
			case 2:
				binary.LittleEndian.PutUint16(data[2*at:], float16.Fromfloat32(value).Bits())
			default:
				data[at] = byte(value)
			}
		}
	}
	return engine.Tensor{Type: in.element, Shape: in.shape, Data: data}
}
