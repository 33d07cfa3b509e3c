package ocr

import (
	"context"
	"encoding/binary"
	"image"
	"image/draw"
	"math"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/media/picture"
)

const (
	// An image that is lower than leastPageSide, or stripRatio times as wide as high, gets margins, since finders know only pages.
	leastPageSide = 30
	stripRatio    = 8
	// Shrinking by more than this skips whole strokes, unless the pixels are averaged.
	plainShrink = 3
)

// page is the image at the size at which its lines are cut out.
type page struct {
	*image.RGBA
	original image.Point     // the size of the upright image
	content  image.Rectangle // where that lies on the page
}

func readPage(ctx context.Context, photo picture.Image, settings *manifest.OCR) (page, error) {
	framed, err := picture.FrameBySize(ctx, photo, func(size image.Point) picture.Framing {
		scaled := pageSize(size, settings.LongestSide)
		f := picture.Framing{Width: scaled.X, Height: scaled.Y}
		f.Antialias = max(size.X, size.Y) > plainShrink*settings.LongestSide
		return f
	})
	if err != nil {
		return page{}, err
	}
	p := page{framed.RGBA, framed.Original, framed.Rect}
	width, height := p.Rect.Dx(), p.Rect.Dy()
	if height > leastPageSide && width <= stripRatio*height {
		return p, nil
	}
	margin := (2*max(width/stripRatio, leastPageSide) - height) / 2
	p.RGBA = image.NewRGBA(image.Rect(0, 0, width, height+2*margin))
	p.content = framed.Rect.Add(image.Pt(0, margin))
	draw.Draw(p.RGBA, p.content, framed.RGBA, image.Point{}, draw.Src)
	return p, nil
}

func pageSize(size image.Point, longest int) image.Point {
	most := float64(longest) / float64(max(size.X, size.Y))
	switch shorter := min(size.X, size.Y); {
	case most < 1:
		return inSteps(size, most)
	case shorter < leastPageSide:
		return inSteps(size, min(leastPageSide/float64(shorter), most))
	}
	return size
}

// finderSize enlarges a small page, but a narrow one no further than a strip with its margins, lest a small image take the most memory.
func (p page) finderSize(settings *manifest.OCR) image.Point {
	size := p.Rect.Size()
	wanted := float64(settings.ShortestSide) / float64(min(size.X, size.Y))
	const leeway = 1.02 // for the rounding of those margins
	pixels := min(stripRatio/2*settings.ShortestSide*settings.ShortestSide, settings.LongestSide*settings.LongestSide)
	most := leeway * math.Sqrt(float64(pixels)/float64(size.X*size.Y))
	return inSteps(size, max(min(wanted, most), 1))
}

// inSteps scales a size, and rounds it to one that a finder takes.
func inSteps(size image.Point, scale float64) image.Point {
	whole := func(side int) int {
		steps := math.RoundToEven(math.Floor(float64(side)*scale) / manifest.OCRSideStep)
		return max(int(steps), 1) * manifest.OCRSideStep
	}
	return image.Pt(whole(size.X), whole(size.Y))
}

// place moves a box from a finder's input of that size to whole pixels of the page.
func (p page) place(q quad, seen image.Point) quad {
	along := func(v float64, from, to int) float64 {
		return min(max(math.RoundToEven(v/float64(from)*float64(to)), 0), float64(to-1))
	}
	return q.moved(func(c point) point { return point{along(c.x, seen.X, p.Rect.Dx()), along(c.y, seen.Y, p.Rect.Dy())} })
}

// polygon moves a line to the pixels of the original image.
func (p page) polygon(q quad) task.Polygon {
	along := func(v float64, from, to int) float32 {
		return float32(min(max(v/float64(from), 0), 1) * float64(to))
	}
	polygon := make(task.Polygon, len(q))
	for i, c := range q {
		polygon[i] = [2]float32{along(c.x, p.content.Dx(), p.original.X), along(c.y-float64(p.content.Min.Y), p.content.Dy(), p.original.Y)}
	}
	return polygon
}

// cut returns the pixels of a line, straightened and then turned anticlockwise by so many quarters.
func (p page) cut(q quad, quarters int) *image.RGBA {
	width, height := int(q.width()), int(q.height())
	bounds := image.Rect(0, 0, width, height)
	if quarters%2 == 1 {
		bounds = image.Rect(0, 0, height, width)
	}
	line := image.NewRGBA(bounds)
	for y := range height {
		left := q[0].towards(q[3], float64(y)/float64(height))
		right := q[1].towards(q[2], float64(y)/float64(height))
		for x := range width {
			to := [4]image.Point{{x, y}, {y, width - 1 - x}, {width - 1 - x, height - 1 - y}, {height - 1 - y, x}}[quarters]
			p.sample(left.towards(right, float64(x)/float64(width)), line.Pix[line.PixOffset(to.X, to.Y):])
		}
	}
	return line
}

// sample interpolates the colour at a point from the sixteen pixels around it.
func (p page) sample(at point, into []byte) {
	column, row := math.Floor(at.x), math.Floor(at.y)
	across := cubicWeights(at.x - column)
	var sum [3]float64
	for j, downWeight := range cubicWeights(at.y - row) {
		y := min(max(int(row)+j-1, 0), p.Rect.Dy()-1)
		for i, acrossWeight := range across {
			x := min(max(int(column)+i-1, 0), p.Rect.Dx()-1)
			for channel, level := range p.Pix[p.PixOffset(x, y):][:3] {
				sum[channel] += downWeight * acrossWeight * float64(level)
			}
		}
	}
	for channel, level := range sum {
		into[channel] = byte(min(max(level+0.5, 0), 255))
	}
}

// cubicWeights is Keys's kernel, with OpenCV's slope, for the four pixels around a point that far past the second.
func cubicWeights(past float64) [4]float64 {
	const slope = -0.75
	near := func(d float64) float64 { return ((slope+2)*d-(slope+3))*d*d + 1 }
	far := func(d float64) float64 { return slope * (d - 1) * (d - 2) * (d - 2) }
	return [4]float64{far(1 + past), near(past), near(1 - past), far(2 - past)}
}

// callWith lays an image out as PP-OCR's models take it: planes of blue, green and red from -1 to 1, and zeros in the rest of the size.
func callWith(entry string, m *image.RGBA, size image.Point) task.Call {
	data := make([]byte, 3*4*size.X*size.Y)
	for plane := range 3 {
		for y := range m.Rect.Dy() {
			row := data[4*(plane*size.Y+y)*size.X:]
			pixels := m.Pix[y*m.Stride+2-plane:]
			for x := range m.Rect.Dx() {
				binary.LittleEndian.PutUint32(row[4*x:], math.Float32bits(float32(pixels[4*x])/127.5-1))
			}
		}
	}
	return task.Call{Entry: entry, Inputs: []engine.Tensor{{Type: engine.Float32, Shape: []int{1, 3, size.Y, size.X}, Data: data}}}
}
