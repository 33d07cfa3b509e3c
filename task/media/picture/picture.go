// Package picture reads image files and camera frames, and frames them at a
// model's size the way Pillow or OpenCV did when it was trained.
package picture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"

	"golang.org/x/image/webp"
)

// The largest image.
const (
	MaxPixels = 1 << 25 // an 8K frame fits
	MaxSide   = 1 << 14
)

// What can be wrong with a caller's image.
var (
	ErrUnreadable = errors.New("not a readable image")
	ErrTooLarge   = errors.New("the image is too large")
)

// Admitter bounds the pixels of the images that are being decoded at once.
type Admitter interface {
	AdmitPixels(ctx context.Context, pixels int) (release func(), _ error)
}

// Image is a JPEG, PNG or WebP file, or with Format set a raw frame of that size.
type Image struct {
	Data          []byte
	Format        string
	Width, Height int
	// Admitter, if set, is asked before a file is decoded, once its size is known.
	Admitter Admitter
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

// Decoded is an image that can be framed several times, by one goroutine.
type Decoded struct {
	source  source
	release func()
}

// Decode waits for the image's turn for memory, which it then holds until Close.
func Decode(ctx context.Context, m Image) (*Decoded, error) {
	if m.Format != "" {
		s, err := m.rawFrame()
		if err != nil {
			return nil, err
		}
		return &Decoded{source: s}, nil
	}
	d := &Decoded{}
	var refusal, err error
	d.source, err = decode(ctx, m.Data, func(width, height int) error {
		refusal = checkSize(width, height)
		if refusal == nil && m.Admitter != nil {
			d.release, refusal = m.Admitter.AdmitPixels(ctx, width*height)
		}
		return refusal
	})
	switch {
	case refusal != nil:
		err = refusal
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrUnreadable, err)
	default:
		return d, nil
	}
	d.Close()
	return nil, err
}

// Bounds are those of the upright image.
func (d *Decoded) Bounds() image.Rectangle { return image.Rectangle{Max: d.source.uprightSize()} }

// Close may be called more than once.
func (d *Decoded) Close() {
	if d.release != nil {
		d.release()
	}
	*d = Decoded{}
}

// with calls use once the image has had its turn for memory.
func (m Image) with(ctx context.Context, use func(source)) error {
	d, err := Decode(ctx, m)
	if err != nil {
		return err
	}
	defer d.Close()
	use(d.source)
	return nil
}

// decode calls admit at most once, before it takes memory for pixels.
func decode(ctx context.Context, file []byte, admit func(width, height int) error) (source, error) {
	var s source
	var exif []byte
	var err error
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xd8")):
		s, err = decodeJPEG(file, admit)
		exif = exifOfJPEG(file)
	case bytes.HasPrefix(file, []byte("\x89PNG")):
		s, err = format{png.DecodeConfig, png.Decode}.read(ctx, file, admit)
		exif = exifOfPNG(file)
	case len(file) > 12 && string(file[:4]) == "RIFF" && string(file[8:12]) == "WEBP":
		s, err = format{webp.DecodeConfig, webp.Decode}.read(ctx, file, admit)
		exif = exifOfWebP(file)
	default:
		return source{}, errors.New("it is no JPEG, PNG or WebP file: send the file's own bytes, " +
			"as with curl --data-binary @photo.jpg, or give a raw frame's format, width and height")
	}
	if err != nil {
		return source{}, fmt.Errorf("%w: check that the file is whole, or save it again as an ordinary JPEG or PNG", err)
	}
	s.orientation = readOrientation(exif)
	return s, nil
}

type format struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
}

func (f format) read(ctx context.Context, file []byte, admit func(width, height int) error) (source, error) {
	config, err := f.config(bytes.NewReader(file))
	if err != nil {
		return source{}, err
	}
	if err := admit(config.Width, config.Height); err != nil {
		return source{}, err
	}
	decoded, err := f.decode(interruptible{ctx, bytes.NewReader(file)})
	if err != nil {
		return source{}, err
	}
	// Of these formats only WebP has YCbCr, in a range that image.YCbCr's own conversion gets wrong.
	size := decoded.Bounds().Size()
	return source{width: size.X, height: size.Y, row: rowsOf(decoded, videoRange)}, nil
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
