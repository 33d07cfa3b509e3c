package jpeg

import "image"

// Colours says what an image's planes hold.
type Colours int

// The inks of CMYK and YCCK are inverted, as Adobe's programs store them.
const (
	Grey Colours = iota
	YCbCr
	RGB
	CMYK
	YCCK
)

// Image is a decoded file, with each component at the size at which it was stored.
type Image struct {
	Width, Height int
	Colours       Colours
	Planes        []Plane
}

// Plane is one component's samples.
type Plane struct {
	samples               []byte
	stride, width, height int
	across, down          share
}

// share is how many samples a plane has along one axis, for so many pixels.
type share struct{ samples, pixels int }

func (s share) whole() bool { return s.samples == s.pixels }
func (s share) half() bool  { return 2*s.samples == s.pixels }

// interpolated reports whether libjpeg blends this plane's samples. It repeats those of any other that lacks some.
func (p *Plane) interpolated() bool {
	if p.across.half() {
		return p.width > 2 && (p.down.whole() || p.down.half())
	}
	return p.across.whole() && p.down.half()
}

func (p *Plane) whole() bool { return p.across.whole() && p.down.whole() }

// Usual returns the image as an *image.Gray, or as an *image.YCbCr whose
// chroma is whole or is to be interpolated. For a rarer kind it returns nil.
func (m *Image) Usual() image.Image {
	luma, bounds := &m.Planes[0], image.Rect(0, 0, m.Width, m.Height)
	if m.Colours == Grey {
		return &image.Gray{Pix: luma.samples, Stride: luma.stride, Rect: bounds}
	}
	blue, red := &m.Planes[1], &m.Planes[2]
	alike := blue.across == red.across && blue.down == red.down
	if m.Colours != YCbCr || !luma.whole() || !alike || !blue.whole() && !blue.interpolated() {
		return nil
	}
	ratio := image.YCbCrSubsampleRatio444
	switch {
	case blue.across.half() && blue.down.half():
		ratio = image.YCbCrSubsampleRatio420
	case blue.across.half():
		ratio = image.YCbCrSubsampleRatio422
	case blue.down.half():
		ratio = image.YCbCrSubsampleRatio440
	}
	return &image.YCbCr{Y: luma.samples, Cb: blue.samples, Cr: red.samples, YStride: luma.stride, CStride: blue.stride, SubsampleRatio: ratio, Rect: bounds}
}

// Row fills into with the plane's values for the pixels of row y from column x on.
func (p *Plane) Row(x, y int, into []byte) {
	row := y * p.down.samples / p.down.pixels
	near := p.samples[row*p.stride:][:p.width]
	switch {
	case p.interpolated():
		far := near
		if p.down.half() {
			far = p.samples[neighbour(y, p.height)*p.stride:][:p.width]
		}
		p.interpolate(near, far, x, y, into)
	case p.across.whole():
		copy(into, near[x:])
	default:
		for i := range into {
			into[i] = near[(x+i)*p.across.samples/p.across.pixels]
		}
	}
}

// neighbour returns the second nearest of count samples to a pixel, along an axis that is halved.
func neighbour(pixel, count int) int {
	return min(max(pixel/2+2*(pixel&1)-1, 0), count-1)
}

// interpolate weighs the nearer sample three to one along each halved axis. Its biases alternate as libjpeg's do.
func (p *Plane) interpolate(near, far []byte, x, y int, into []byte) {
	blended := func(column int) int { return 3*int(near[column]) + int(far[column]) }
	if p.across.whole() {
		for i := range into {
			into[i] = byte((blended(x+i) + 1 + y&1) >> 2)
		}
		return
	}
	bias := [2]int{4, 8}
	if p.down.half() {
		bias = [2]int{8, 7}
	}
	for i := range into {
		pixel := x + i
		into[i] = byte((3*blended(pixel/2) + blended(neighbour(pixel, p.width)) + bias[pixel&1]) >> 4)
	}
}
