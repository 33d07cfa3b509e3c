package segment

import (
	"image"
	"math"

	"edged/task/media/picture"
)

// axis lays a row or column of a map's cells over the image's pixels. A map is far coarser than
// a photograph, so masks are made from its cells directly, and no map of the image's size ever is.
type axis struct {
	origin, step float64 // pixel p has its middle at origin + p*step, counted from the middle of the first cell
	first, last  int     // the cells that show the image, and not only padding
}

func axesOf(cells image.Point, framed picture.Framed) (across, down axis) {
	x0, y0 := framed.ToFrame(0.5, 0.5)
	x1, y1 := framed.ToFrame(1.5, 1.5)
	shown := framed.Place.Intersect(framed.Rect)
	along := func(cells, frame int, origin, next float64, from, to int) axis {
		scale := float64(cells) / float64(frame)
		return axis{origin: origin*scale - 0.5, step: (next - origin) * scale, first: from * cells / frame, last: (to*cells - 1) / frame}
	}
	across = along(cells.X, framed.Rect.Dx(), x0, x1, shown.Min.X, shown.Max.X)
	down = along(cells.Y, framed.Rect.Dy(), y0, y1, shown.Min.Y, shown.Max.Y)
	return across, down
}

// seenIn is the pixels of the image that the model saw, which leaves out any that were cropped.
func seenIn(framed picture.Framed) image.Rectangle {
	left, top := framed.ToImage(0, 0)
	right, bottom := framed.ToImage(float64(framed.Rect.Dx()), float64(framed.Rect.Dy()))
	round := func(v float64) int { return int(math.Round(v)) }
	return image.Rect(round(left), round(top), round(right), round(bottom)).Intersect(framed.Region)
}

// between says that a pixel lies a share of the way from one cell to the next.
type between struct {
	cell, next int
	share      float32
}

func (a axis) at(pixel int) between {
	position := min(max(a.origin+float64(pixel)*a.step, float64(a.first)), float64(a.last))
	cell := int(position)
	return between{cell: cell, next: min(cell+1, a.last), share: float32(position - float64(cell))}
}

func (b between) nearest() int {
	if b.share < 0.5 {
		return b.cell
	}
	return b.next
}

func mix(from, to, share float32) float32 { return from + share*(to-from) }

// band is the rows of pixels that lie between the same two rows of cells.
type band struct {
	cell, next int
	top        int
	shares     []float32 // for each row of pixels
}

func (b band) bottom() int { return b.top + len(b.shares) }

func (a axis) bands(top, bottom int) []band {
	var bands []band
	for y := top; y < bottom; y++ {
		at := a.at(y)
		if len(bands) == 0 || bands[len(bands)-1].cell != at.cell {
			bands = append(bands, band{cell: at.cell, next: at.next, top: y})
		}
		latest := &bands[len(bands)-1]
		latest.shares = append(latest.shares, at.share)
	}
	return bands
}
