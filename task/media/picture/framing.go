package picture

import (
	"context"
	"encoding/binary"
	"image"
	"math"

	"edged/release/manifest"
)

// Framing says how an image is brought to a model's size.
type Framing struct {
	Width, Height int
	manifest.Framing
}

// Framed is an image at a model's size.
type Framed struct {
	*image.RGBA
	// Original is the size of the upright image before it was framed.
	Original image.Point
	// Place is where the whole of it lies in the frame: beyond the edges if cropped, within them if padded.
	Place image.Rectangle
}

// Frame decodes an image, stands it upright and frames it. Framings take turns for memory.
func (f *Framing) Frame(ctx context.Context, m Image) (framed Framed, err error) {
	err = m.with(ctx, f, func(s source) { framed = f.frame(s) })
	return framed, err
}

// Upright decodes an image at its own size.
func Upright(ctx context.Context, m Image) (upright *image.RGBA, err error) {
	err = m.with(ctx, nil, func(s source) {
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
	framed := Framed{image.NewRGBA(image.Rect(0, 0, f.Width, f.Height)), size, f.place(size)}
	place, shown := framed.Place, framed.Place.Intersect(framed.Rect)
	if shown != framed.Rect {
		pad := byte(f.Pad)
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

// place rounds as torchvision does for a crop, as Ultralytics does for a centred
// letterbox, and as YOLOX does for one in the corner.
func (f Framing) place(size image.Point) image.Rectangle {
	round := func(v float64) int { return int(math.RoundToEven(v)) }
	resized, corner := image.Pt(f.Width, f.Height), image.Point{}
	switch f.Resize {
	case manifest.ResizeCrop:
		const leeway = 0.02 // for a fraction such as 224/232 that was written with a few digits
		resized = image.Pt(int(float64(f.Width)/f.CropFraction+leeway), int(float64(f.Height)/f.CropFraction+leeway))
		resized = image.Pt(max(resized.X, resized.Y*size.X/size.Y), max(resized.Y, resized.X*size.Y/size.X))
		corner = image.Pt(round(float64(f.Width-resized.X)/2), round(float64(f.Height-resized.Y)/2))
	case manifest.ResizeLetterbox:
		scale := min(float64(f.Width)/float64(size.X), float64(f.Height)/float64(size.Y))
		if f.PadAt == manifest.PadRightBottom {
			return image.Rect(0, 0, max(1, int(scale*float64(size.X))), max(1, int(scale*float64(size.Y))))
		}
		resized = image.Pt(max(1, round(scale*float64(size.X))), max(1, round(scale*float64(size.Y))))
		corner = image.Pt(f.Width, f.Height).Sub(resized).Div(2)
	}
	return image.Rectangle{Min: corner, Max: corner.Add(resized)}
}
