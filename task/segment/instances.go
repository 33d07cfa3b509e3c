package segment

import (
	"errors"
	"image"
	"math"

	"edged/engine"
	"edged/task"
	"edged/task/detect"
	"edged/task/internal/tensor"
	"edged/task/media/mask"
	"edged/task/media/picture"
)

// instanceTail reads a YOLO's masks. Each is a weighted sum of the prototypes, where that is above zero and within the box.
func instanceTail(output int, inTrial tensor.Planes) detect.Tail {
	channels, channelsLast := inTrial.Channels, inTrial.ChannelsLast
	reader := func(outputs []engine.Tensor, framed picture.Framed) (detect.TailReader, error) {
		prototypes := tensor.PlanesOf(outputs[output], channelsLast)
		if prototypes.Channels != channels {
			return nil, errors.New("the model's prototypes have changed their shape")
		}
		return newMixer(prototypes, framed).read, nil
	}
	return detect.Tail{Columns: channels, Reader: reader}
}

// mixer makes the masks of one run.
type mixer struct {
	framed picture.Framed
	values []float32 // the prototypes', cell by cell
	sums   grid      // for each of their cells under the latest box

	// fine holds the sums on cells that are factor times smaller, and across and down lay those over the image.
	fine         grid
	factor       int
	across, down axis
}

type grid struct {
	image.Point // its size
	values      []float32
}

func newGrid(size image.Point) grid { return grid{size, make([]float32, size.X*size.Y)} }

func (g grid) along(row int, at between) float32 {
	values := g.values[row*g.X:]
	return mix(values[at.cell], values[at.next], at.share)
}

func newMixer(prototypes tensor.Planes, framed picture.Framed) *mixer {
	cells := image.Pt(prototypes.Width, prototypes.Height)
	m := &mixer{framed: framed, values: prototypes.Cells.Floats(), sums: newGrid(cells), factor: refinement(cells, framed)}
	m.fine = newGrid(cells.Mul(m.factor))
	m.across, m.down = axesOf(m.fine.Point, framed)
	return m
}

// refinement is how much finer the cells must be for the padding to end between two of them. Ultralytics
// enlarges its masks by that before it cuts the padding off, which rounds their edges a little.
func refinement(cells image.Point, framed picture.Framed) int {
	const finest = 4 // a cell for each pixel of the frame
	frame, shown := framed.Rect.Size(), framed.Place.Intersect(framed.Rect)
	for factor := 1; factor < finest; factor *= 2 {
		isEdge := func(p image.Point) bool { return p.X*factor*cells.X%frame.X == 0 && p.Y*factor*cells.Y%frame.Y == 0 }
		if isEdge(shown.Min) && isEdge(shown.Max) {
			return factor
		}
	}
	return finest
}

// read drops a box that holds no pixel of its mask, as Ultralytics does.
func (m *mixer) read(d *task.Detection, weights []float64) (keep bool, _ error) {
	up := func(v float32) int { return int(math.Ceil(float64(v))) }
	box := image.Rect(up(d.Box.Left), up(d.Box.Top), up(d.Box.Right), up(d.Box.Bottom)).Intersect(seenIn(m.framed))
	if box.Empty() {
		return false, nil
	}
	if err := m.sum(box, weights); err != nil {
		return false, err
	}
	made := m.trace(box)
	d.Mask = task.NewMask(made)
	return made.Area() > 0, nil
}

// sum fills in the fine cells under a box.
func (m *mixer) sum(box image.Rectangle, weights []float64) error {
	left, right := m.across.at(box.Min.X).cell, m.across.at(box.Max.X-1).next
	top, bottom := m.down.at(box.Min.Y).cell, m.down.at(box.Max.Y-1).next
	step := 1 / float64(m.factor)
	across := axis{origin: step/2 - 0.5, step: step, last: m.sums.X - 1}
	down := axis{origin: step/2 - 0.5, step: step, last: m.sums.Y - 1}

	for row := down.at(top).cell; row <= down.at(bottom).next; row++ {
		for cell := row*m.sums.X + across.at(left).cell; cell <= row*m.sums.X+across.at(right).next; cell++ {
			sum := 0.0
			for i, value := range m.values[cell*len(weights):][:len(weights)] {
				sum += weights[i] * float64(value)
			}
			if !tensor.Finite(sum) {
				return task.ErrNotFinite
			}
			m.sums.values[cell] = float32(sum)
		}
	}
	var columns []between
	for x := left; x <= right; x++ {
		columns = append(columns, across.at(x))
	}
	for y := top; y <= bottom; y++ {
		row := down.at(y)
		for i, column := range columns {
			m.fine.values[y*m.fine.X+left+i] = mix(m.sums.along(row.cell, column), m.sums.along(row.next, column), row.share)
		}
	}
	return nil
}

// trace interpolates the sums, and looks at single pixels only where they change sign.
func (m *mixer) trace(box image.Rectangle) mask.Mask {
	builder := mask.NewBuilder(m.framed.Original.Y, m.framed.Original.X)
	bands := m.down.bands(box.Min.Y, box.Max.Y)
	for x := box.Min.X; x < box.Max.X; x++ {
		at := m.across.at(x)
		for _, b := range bands {
			above, below := m.fine.along(b.cell, at), m.fine.along(b.next, at)
			switch {
			case above > 0 && below > 0:
				builder.Add(mask.Span{X: x, Top: b.top, Bottom: b.bottom()})
			case above > 0 || below > 0:
				for i, share := range b.shares {
					if mix(above, below, share) > 0 {
						builder.Add(mask.Span{X: x, Top: b.top + i, Bottom: b.top + i + 1})
					}
				}
			}
		}
	}
	return builder.Mask()
}
