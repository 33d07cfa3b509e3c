package picture

import (
	"context"
	"encoding/binary"
	"image"

	"edged/release/manifest"
)

// Framing says how an image is brought to a model's size.
type Framing struct {
	Width, Height int
	manifest.Framing
	// Open lets the frame take the size that Fit gives each image, in place of Width and Height.
	Open bool
}

// Framed is an image at a model's size.
type Framed struct {
	*image.RGBA
	// Original is the size of the upright image before it was framed.
	Original image.Point
	// Place is where the whole of it lies in the frame: beyond the edges if cropped, within them if padded.
	Place image.Rectangle
}

// Frame decodes an image, stands it upright and frames it.
func (f *Framing) Frame(ctx context.Context, m Image) (framed Framed, err error) {
	err = m.with(ctx, func(s source) { framed = f.frame(s) })
	return framed, err
}

// Upright decodes an image at its own size.
func Upright(ctx context.Context, m Image) (upright *image.RGBA, err error) {
	err = m.with(ctx, func(s source) {
		size := s.uprightSize()
		upright = Framing{Width: size.X, Height: size.Y}.frame(s).RGBA
	})
	return upright, err
}

func (s source) uprightSize() image.Point {
	if s.orientation.swap {
		return image.Pt(s.height, s.width)
	}
	return image.Pt(s.width, s.height)
}

func (f Framing) frame(s source) Framed {
	size := s.uprightSize()
	place := f.place(size)
	bounds := image.Rect(0, 0, f.Width, f.Height)
	if f.Open {
		bounds = place
	}
	framed := Framed{image.NewRGBA(bounds), size, place}
	shown := place.Intersect(bounds)
	if shown != bounds {
		pad := byte(max(f.Pad, 0)) // PadMean is no grey, and is left to whoever normalises the pixels
		for i := 0; i < len(framed.Pix); i += 4 {
			*(*[4]byte)(framed.Pix[i:]) = [4]byte{pad, pad, pad, 255}
		}
	}
	across := axis{size.X, place.Dx(), shown.Min.X - place.Min.X, shown.Dx()}
	down := axis{size.Y, place.Dy(), shown.Min.Y - place.Min.Y, shown.Dy()}

	// The image is resized as it is stored, and turned as its pixels are put in their places.
	corner, stepX, stepY := framed.PixOffset(shown.Min.X, shown.Min.Y), 4, framed.Stride
	turn := s.orientation
	if turn.swap {
		across, down, stepX, stepY = down, across, stepY, stepX
	}
	if turn.reverseX {
		corner, stepX = corner+(across.count-1)*stepX, -stepX
	}
	if turn.reverseY {
		corner, stepY = corner+(down.count-1)*stepY, -stepY
	}
	resample(s.row, f.tapsAlong(across, turn.reverseX), f.tapsAlong(down, turn.reverseY), func(y int, row []pixel) {
		pix, at := framed.Pix, corner+y*stepY
		for x, p := range row {
			binary.LittleEndian.PutUint32(pix[at+x*stepX:], uint32(p&0xff|p>>8&0xff00|p>>16&0xff0000|0xff<<24))
		}
	})
	return framed
}
