package picture

import (
	"image"
	"testing"
)

func TestARegionIsCutFromTheUprightImage(t *testing.T) {
	row := func(x, y int, into []pixel) {
		for i := range into {
			into[i] = rgb(byte(x+i), byte(y), 0)
		}
	}
	region := image.Rect(1, 2, 5, 5)
	for turn := range 8 {
		d := &Decoded{source: source{width: 9, height: 7, row: row, orientation: orientation{swap: turn&1 != 0, reverseX: turn&2 != 0, reverseY: turn&4 != 0}}}
		whole := (&Framing{Width: d.Bounds().Dx(), Height: d.Bounds().Dy()}).FrameRegion(d, d.Bounds())
		part := (&Framing{Width: region.Dx(), Height: region.Dy()}).FrameRegion(d, region)
		for i := range region.Dx() * region.Dy() {
			x, y := i%region.Dx(), i/region.Dx()
			inX, inY := part.ToImage(float64(x), float64(y))
			if part.RGBAAt(x, y) != whole.RGBAAt(int(inX), int(inY)) || int(inX) != x+region.Min.X {
				t.Fatalf("%+v: the region's %d, %d is %v, but the image's %g, %g is not", d.source.orientation, x, y, part.RGBAAt(x, y), inX, inY)
			}
		}
	}
}
