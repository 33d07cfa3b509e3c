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
	// Region is the part of it that was framed, which is all of it but for a tile.
	Region image.Rectangle
	// Place is where the whole of that lies in the frame: beyond the edges if cropped, within them if padded.
	Place image.Rectangle
}

// ToImage takes a point of the frame to the upright image.
func (f Framed) ToImage(x, y float64) (float64, float64) { return carry(x, y, f.Place, f.Region) }

// ToFrame takes a point of the upright image to the frame.
func (f Framed) ToFrame(x, y float64) (float64, float64) { return carry(x, y, f.Region, f.Place) }

func carry(x, y float64, from, to image.Rectangle) (float64, float64) {
	scaleX := float64(to.Dx()) / float64(from.Dx())
	scaleY := float64(to.Dy()) / float64(from.Dy())
	return (x-float64(from.Min.X))*scaleX + float64(to.Min.X), (y-float64(from.Min.Y))*scaleY + float64(to.Min.Y)
}

// FrameRegion frames a part of the upright image as if that were all of it.
func (f *Framing) FrameRegion(d *Decoded, region image.Rectangle) Framed {
	framed := f.frame(d.source.cut(region))
	framed.Original = d.Bounds().Max
	framed.Region = region
	return framed
}

// cut takes a part of the upright image, which is still stored as the whole is.
func (s source) cut(upright image.Rectangle) source {
	corner, size := upright.Min, upright.Size()
	if s.orientation.swap {
		corner = image.Pt(corner.Y, corner.X)
		size = image.Pt(size.Y, size.X)
	}
	if s.orientation.reverseX {
		corner.X = s.width - corner.X - size.X
	}
	if s.orientation.reverseY {
		corner.Y = s.height - corner.Y - size.Y
	}
	row := func(x, y int, into []pixel) { s.row(corner.X+x, corner.Y+y, into) }
	return source{width: size.X, height: size.Y, orientation: s.orientation, row: row}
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
	framed := Framed{RGBA: image.NewRGBA(bounds), Original: size, Region: image.Rectangle{Max: size}, Place: place}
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
