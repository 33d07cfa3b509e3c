// Package picture reads image files and camera frames, and frames them at a
// model's size the way Pillow or OpenCV did when it was trained.
package picture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	stdjpeg "image/jpeg"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/webp"

	"edged/internal/fair"
	"edged/task/media/jpeg"
)

// The largest image.
const (
	MaxPixels = 1 << 25 // an 8K frame fits
	MaxSide   = 1 << 14
)

// maxScans bounds a progressive JPEG, whose every scan passes over the whole image. Encoders write about ten.
const maxScans = 64

// What can be wrong with a caller's image.
var (
	ErrUnreadable = errors.New("not a readable image")
	ErrTooLarge   = errors.New("the image is too large")
)

// decoding bounds the pixels of all images being decoded at once. Others wait.
var decoding = fair.Queue{Capacity: MaxPixels, Share: MaxPixels / 2, Waiting: math.MaxInt}

// Image is a JPEG, PNG or WebP file, or with Format set a raw frame of that size.
type Image struct {
	Data          []byte
	Format        string
	Width, Height int
}

// pixel holds red, green and blue in its lowest three 16-bit lanes, which leaves room to work on all at once.
type pixel uint64

func rgb(r, g, b byte) pixel { return pixel(r) | pixel(g)<<16 | pixel(b)<<32 }
func grey(level byte) pixel  { return pixel(level) * (1 | 1<<16 | 1<<32) }

// source is an image as it is stored. Its pixels are converted only as they are asked for.
type source struct {
	width, height int
	orientation   orientation
	row           rowReader
}

// rowReader fills into with the pixels of row y from column x on.
type rowReader func(x, y int, into []pixel)

func checkSize(width, height int) error {
	if width <= 0 || height <= 0 {
		return fmt.Errorf("%w: it has no pixels", ErrUnreadable)
	}
	if max(width, height) > MaxSide || width*height > MaxPixels {
		return fmt.Errorf("%w at %d×%d: scale it to at most %d pixels, and %d on a side", ErrTooLarge, width, height, MaxPixels, MaxSide)
	}
	return nil
}

// with calls use once the image has had its turn for memory.
func (m Image) with(ctx context.Context, lane any, use func(source)) error {
	if m.Format != "" {
		s, err := m.rawFrame()
		if err == nil {
			use(s)
		}
		return err
	}
	var claim *fair.Claim
	var refusal error
	s, err := decode(ctx, m.Data, func(width, height int) error {
		if refusal = checkSize(width, height); refusal == nil {
			claim, refusal = decoding.Acquire(ctx, lane, int64(width*height))
		}
		return refusal
	})
	if claim != nil {
		defer claim.Release()
	}
	switch {
	case refusal != nil:
		return refusal
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	use(s)
	return nil
}

// decode calls admit at most once, before it takes memory for pixels.
func decode(ctx context.Context, file []byte, admit func(width, height int) error) (source, error) {
	var decoded image.Image
	var exif []byte
	var err error
	colours := fullRange
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xd8")):
		decoded, err = decodeJPEG(ctx, file, admit)
		exif = exifOfJPEG(file)
	case bytes.HasPrefix(file, []byte("\x89PNG")):
		decoded, err = format{png.DecodeConfig, png.Decode}.read(ctx, file, admit)
		exif = exifOfPNG(file)
	case len(file) > 12 && string(file[:4]) == "RIFF" && string(file[8:12]) == "WEBP":
		decoded, err = format{webp.DecodeConfig, webp.Decode}.read(ctx, file, admit)
		exif, colours = exifOfWebP(file), videoRange // which image.YCbCr's own conversion gets wrong
	default:
		return source{}, errors.New("it is no JPEG, PNG or WebP file: send the file's own bytes, " +
			"as with curl --data-binary @photo.jpg, or give a raw frame's format, width and height")
	}
	if err != nil {
		return source{}, fmt.Errorf("%w: check that the file is whole, or save it again as an ordinary JPEG or PNG", err)
	}
	size := decoded.Bounds().Size()
	return source{size.X, size.Y, readOrientation(exif), rowsOf(decoded, colours)}, nil
}

type format struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
}

func (f format) read(ctx context.Context, file []byte, admit func(width, height int) error) (image.Image, error) {
	config, err := f.config(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if err := admit(config.Width, config.Height); err != nil {
		return nil, err
	}
	return f.decode(interruptible{ctx, bytes.NewReader(file)})
}

// interruptible stops a decoder once nobody waits for its image.
type interruptible struct {
	ctx  context.Context
	file io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.Read(into)
}

func decodeJPEG(ctx context.Context, file []byte, admit func(width, height int) error) (image.Image, error) {
	scans := 0
	for s := range jpeg.Segments(file) {
		if s.Marker == jpeg.MarkerScan {
			scans++
		}
	}
	if scans > maxScans {
		return nil, fmt.Errorf("it has %d scans, and the limit is %d", scans, maxScans)
	}
	decoded, err := jpeg.Decode(file, admit)
	if !errors.Is(err, jpeg.ErrOtherKind) {
		return decoded, err
	}
	return format{stdjpeg.DecodeConfig, stdjpeg.Decode}.read(ctx, file, admit)
}
