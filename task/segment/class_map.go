package segment

import (
	"context"
	"fmt"
	"image"
	"math"

	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/mask"
	"edged/task/media/picture"
)

const (
	noClass = -1
	// maxClasses bounds the numbers in a map of classes.
	maxClasses = 1 << 16
	// scoredCells are about as many as are averaged for the classes' scores, since a softmax of every cell can take longer than the model.
	scoredCells = 1 << 13
)

// classMap is a semantic model's output for one image.
type classMap struct {
	*semantic
	planes       tensor.Planes
	framed       picture.Framed
	across, down axis
	winners      []int32 // each cell's class, or noClass
	// met is a score for each class that some pixel has, but perhaps no cell: one that comes second on both sides of a border.
	met map[int]float64
}

func (s *semantic) newClassMap(planes tensor.Planes, framed picture.Framed) (*classMap, error) {
	m := &classMap{semantic: s, planes: planes, framed: framed, winners: make([]int32, planes.Cells.Rows), met: map[int]float64{}}
	m.across, m.down = axesOf(image.Pt(planes.Width, planes.Height), framed)
	if s.byCorner {
		m.across.origin -= m.across.step / 2
		m.down.origin -= m.down.step / 2
	}
	for cell := range m.winners {
		class, value := planes.Cells.Best(cell, noClass)
		switch {
		case !tensor.Finite(value):
			return nil, task.ErrNotFinite
		case s.isBinary:
			class = s.presentIf(value)
		case s.isClassMap && !isClassNumber(value):
			return nil, fmt.Errorf("the model's map holds %g, which is not a class from 0 to %d", value, maxClasses-1)
		case s.isClassMap:
			class = int(value)
		}
		m.winners[cell] = int32(class)
	}
	return m, nil
}

func isClassNumber(v float64) bool { return v >= noClass && v < maxClasses && v == math.Trunc(v) }

// presentIf decides a cell of a model with one class.
func (s *semantic) presentIf(value float64) int {
	if value > 0.5 || value > 0 && s.scores == manifest.ScoresSigmoid {
		return 0
	}
	return noClass
}

// trace gives each pixel the class whose interpolated score is the highest, or that of the nearest cell in a map of classes.
func (m *classMap) trace(ctx context.Context, wanted func(class int) bool) (map[int]*mask.Builder, error) {
	seen := seenIn(m.framed)
	bands := m.down.bands(seen.Min.Y, seen.Max.Y)
	builders := map[int]*mask.Builder{}
	above, below := make([]float32, m.channels), make([]float32, m.channels)
	column := make([]int, seen.Max.Y) // each pixel's class
	for x := seen.Min.X; x < seen.Max.X && ctx.Err() == nil; x++ {
		for _, b := range bands {
			m.classify(m.across.at(x), b, column[b.top:b.bottom()], above, below)
		}
		for top := seen.Min.Y; top < seen.Max.Y; {
			class, bottom := column[top], top+1
			for bottom < seen.Max.Y && column[bottom] == class {
				bottom++
			}
			if builders[class] == nil && wanted(class) {
				builders[class] = mask.NewBuilder(m.framed.Original.Y, m.framed.Original.X)
			}
			if builder := builders[class]; builder != nil {
				builder.Add(mask.Span{X: x, Top: top, Bottom: bottom})
			}
			top = bottom
		}
	}
	return builders, context.Cause(ctx)
}

// classify fills in the classes of one column's pixels in a band. above and below are room for each class's score.
func (m *classMap) classify(at between, b band, classes []int, above, below []float32) {
	upper, lower := b.cell*m.planes.Width, b.next*m.planes.Width
	class := m.winners[upper+at.cell]
	switch {
	case class == m.winners[upper+at.next] && class == m.winners[lower+at.cell] && class == m.winners[lower+at.next]:
		for i := range classes { // what is highest at all four corners is so between them
			classes[i] = int(class)
		}
	case m.isClassMap:
		for i, share := range b.shares {
			row := between{b.cell, b.next, share}.nearest()
			classes[i] = int(m.winners[row*m.planes.Width+at.nearest()])
		}
	default:
		cells := m.planes.Cells
		for c := range m.channels {
			above[c] = mix(float32(cells.At(upper+at.cell, c)), float32(cells.At(upper+at.next, c)), at.share)
			below[c] = mix(float32(cells.At(lower+at.cell, c)), float32(cells.At(lower+at.next, c)), at.share)
		}
		for i, share := range b.shares {
			classes[i] = m.bestBetween(above, below, share)
			if classes[i] != noClass && classes[i] != int(class) && m.met[classes[i]] == 0 {
				m.met[classes[i]] = m.probability(upper+at.cell, classes[i])
			}
		}
	}
}

func (m *classMap) bestBetween(above, below []float32, share float32) int {
	best, highest := 0, float32(math.Inf(-1))
	for class := range above {
		if score := mix(above[class], below[class], share); score > highest {
			best = class
			highest = score
		}
	}
	if m.isBinary {
		return m.presentIf(float64(highest))
	}
	return best
}

// meanScores gives each class the mean probability of its cells.
func (m *classMap) meanScores() map[int]float64 {
	type tally struct {
		cells, scored int
		sum           float64
	}
	var tallies []tally
	stride := 1 + len(m.winners)/scoredCells
	for row := m.down.first; row <= m.down.last; row++ {
		for column := m.across.first; column <= m.across.last; column++ {
			cell := row*m.planes.Width + column
			class := int(m.winners[cell])
			if class == noClass {
				continue
			}
			for len(tallies) <= class {
				tallies = append(tallies, tally{})
			}
			t := &tallies[class]
			if t.cells%stride == 0 {
				t.scored++
				t.sum += m.probability(cell, class)
			}
			t.cells++
		}
	}
	scores := m.met
	for class, t := range tallies {
		if t.scored > 0 {
			scores[class] = t.sum / float64(t.scored)
		}
	}
	return scores
}

func (m *classMap) probability(cell, class int) float64 {
	if m.isClassMap {
		return 1
	}
	score := m.planes.Cells.At(cell, class)
	switch m.scores {
	case manifest.ScoresSigmoid:
		return tensor.Sigmoid(score)
	case manifest.ScoresSoftmax:
		sum := 0.0
		for other := range m.channels {
			sum += math.Exp(m.planes.Cells.At(cell, other) - score)
		}
		return 1 / sum
	}
	return score
}
