package vision

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/x448/float16"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

// tensors may overwrite framed.
func (in *Input) tensors(framed picture.Framed) []engine.Tensor {
	filled := framed.Rect
	if in.framing.Pad == manifest.PadMean {
		filled = filled.Intersect(framed.Place)
	}
	tensors := make([]engine.Tensor, len(in.ports))
	for i, port := range in.ports {
		switch {
		case i == in.image:
			tensors[i] = in.tensor(framed.RGBA, filled)
		case isMemory(port):
			tensors[i] = emptyMemory(port)
		default:
			tensors[i] = in.mask(framed)
		}
	}
	return tensors
}

// mask has ones where the image is. Some exports fix its size, and the graph stretches it over the frame.
func (in *Input) mask(framed picture.Framed) engine.Tensor {
	frame := framed.Rect.Size()
	seen := frame
	if in.masksPadding() {
		seen = framed.Place.Max
	}
	height, width := frame.Y, frame.X
	if declared := in.ports[1-in.image].Shape; declared[1] > 0 && declared[2] > 0 {
		height, width = declared[1], declared[2]
	}
	return tensor.Integers(engine.Int64, []int{1, height, width}, func(i int) int {
		if i%width*frame.X < seen.X*width && i/width*frame.Y < seen.Y*height {
			return 1
		}
		return 0
	})
}

// IsInteger reports a type of input that gets each level from 0 to 255 as it is, unless it is quantised.
func IsInteger(element engine.DataType) bool {
	return element == engine.Uint8 || element == engine.Int8 || element == engine.Int32
}

func (in *Input) takesPlainPixels() bool {
	return in.element == engine.Int32 || in.element == engine.Uint8 && !in.isQuantised()
}

func (in *Input) setLevels(settings *manifest.Image) error {
	white, mean, std := settings.PixelMax, settings.Mean, settings.Std
	differs := func(values []float64, neutral float64) bool {
		return slices.ContainsFunc(values, func(v float64) bool { return v != neutral })
	}
	switch {
	case in.isQuantised() && !settings.GivesLevels():
		in.spreadOverIntegers()
		return nil
	case in.isQuantised() && max(len(mean), len(std)) <= in.channels:
	case in.takesPlainPixels() && (differs(mean, 0) || differs(std, 1)):
		return fmt.Errorf("it takes %s pixels as they are, so mean and std cannot apply", in.element)
	case in.takesPlainPixels():
		white = 255
	case in.element != engine.Float32 && in.element != engine.Float16:
		return fmt.Errorf("its input is %s, not float32, float16, uint8 or int32", in.element)
	case max(len(mean), len(std)) > in.channels:
		return errors.New("its input has one channel, so mean and std take one number each")
	}
	in.span = white / ofChannel(std, 0, 1)
	in.spread(white, mean, std)
	return nil
}

func (in *Input) spread(white float64, mean, std []float64) {
	for c := range in.channels {
		for level := range in.levels[c] {
			value := float32((float64(level)*white/255 - ofChannel(mean, c, 0)) / ofChannel(std, c, 1))
			switch in.element {
			case engine.Float32:
				in.levels[c][level] = math.Float32bits(value)
			case engine.Float16:
				in.levels[c][level] = uint32(float16.Fromfloat32(value).Bits())
			default:
				in.levels[c][level] = in.integerFor(value)
			}
		}
	}
}

// isQuantised reports that the model says what numbers the bytes of its image stand for.
func (in *Input) isQuantised() bool { return in.ports[in.image].Scale != 0 && in.element.Size() == 1 }

func (in *Input) leastInteger() int {
	if in.element == engine.Int8 {
		return math.MinInt8
	}
	return 0
}

// spreadOverIntegers makes black the least integer and white the greatest, as a converter does that has seen both.
func (in *Input) spreadOverIntegers() {
	in.span = 255 * float64(in.ports[in.image].Scale)
	for c := range in.channels {
		for level := range in.levels[c] {
			in.levels[c][level] = uint32(level + in.leastInteger())
		}
	}
}

func (in *Input) integerFor(value float32) uint32 {
	if !in.isQuantised() {
		return uint32(value)
	}
	port, least := in.ports[in.image], float64(in.leastInteger())
	nearest := math.Round(float64(value/port.Scale)) + float64(port.Zero)
	return uint32(int32(min(max(nearest, least), least+255)))
}

func ofChannel(values []float64, channel int, fallback float64) float64 {
	if len(values) == 0 {
		return fallback
	}
	return values[channel%len(values)]
}

// tensor leaves zeros outside filled. It may overwrite framed.
func (in *Input) tensor(framed *image.RGBA, filled image.Rectangle) engine.Tensor {
	width, height, size := framed.Rect.Dx(), framed.Rect.Dy(), in.element.Size()
	data := make([]byte, width*height*in.channels*size)
	shape := []int{1, in.channels, height, width}
	pixelStride, channelStride := size, width*height*size
	if in.channelsLast {
		shape = []int{1, height, width, in.channels}
		pixelStride, channelStride = in.channels*size, size
	}
	if in.channels == 1 {
		toGrey(framed.Pix)
	}
	for c := range in.channels {
		colour := c
		if in.bgr && in.channels == 3 {
			colour = 2 - c
		}
		for y := filled.Min.Y; y < filled.Max.Y; y++ {
			first := y*width + filled.Min.X
			from := framed.Pix[4*first+colour : 4*(first+filled.Dx())]
			putLevels(data[c*channelStride+first*pixelStride:], pixelStride, size, from, &in.levels[c])
		}
	}
	return engine.Tensor{Type: in.element, Shape: shape, Data: data}
}

// putLevels writes an element of size bytes for every fourth byte of from.
func putLevels(into []byte, stride, size int, from []byte, levels *[256]uint32) {
	for p := 0; 4*p < len(from); p++ {
		switch bits := levels[from[4*p]]; size {
		case 4:
			binary.LittleEndian.PutUint32(into[p*stride:], bits)
		case 2:
			binary.LittleEndian.PutUint16(into[p*stride:], uint16(bits))
		default:
			into[p*stride] = byte(bits)
		}
	}
}

// toGrey puts each pixel's ITU-R 601 luma in place of its red.
func toGrey(pixels []byte) {
	for p := range slices.Chunk(pixels, 4) {
		p[0] = byte((299*int(p[0]) + 587*int(p[1]) + 114*int(p[2]) + 500) / 1000)
	}
}
