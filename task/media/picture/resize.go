package picture

import (
	"context"
	"image"
)

// FrameBySize is Frame for a framing that depends on the size of the upright image.
func FrameBySize(ctx context.Context, m Image, choose func(image.Point) Framing) (framed Framed, err error) {
	err = m.with(ctx, func(s source) { framed = choose(s.uprightSize()).frame(s) })
	return framed, err
}

// Resize stretches an opaque image to a size, as OpenCV's bilinear filter does.
func Resize(m *image.RGBA, size image.Point) *image.RGBA {
	s := source{width: m.Rect.Dx(), height: m.Rect.Dy(), row: rowsOfBytes(m.Pix, m.Stride, 4, 0, 2)}
	return Framing{Width: size.X, Height: size.Y}.frame(s).RGBA
}
