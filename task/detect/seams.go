package detect

import (
	"cmp"
	"image"
	"math"
	"slices"

	"edged/task"
)

const (
	// edgeShare of a tile's side is how near to its edge a box must end, for the thing to be taken to go on beyond it.
	edgeShare = 0.02
	// sameIoU is the overlap from which two views' boxes are of one thing.
	sameIoU = 0.5
	// partShare of a cut box must lie in a whole one, for it to be a part of that.
	partShare = 0.7
)

// sighting is a thing as one view of the image shows it.
type sighting struct {
	task.Detection
	source int      // which of the views
	view   task.Box // or all of those in which its pieces were seen
	// cut reports that it reaches an edge of its tile that is no edge of the image.
	cut bool
}

func bestFirst(a, b sighting) int { return cmp.Compare(b.Score, a.Score) }

// sight notes what one of the views found. A piece that a neighbouring tile
// shows with all its surroundings does not count: that tile is the better judge of what it is.
func sight(d task.Detection, view int, views []image.Rectangle) (s sighting, counts bool) {
	isClearIn := func(tile image.Rectangle) bool {
		margin := edgeShare * float32(max(tile.Dx(), tile.Dy()))
		wider := task.Box{Left: d.Box.Left - margin, Top: d.Box.Top - margin, Right: d.Box.Right + margin, Bottom: d.Box.Bottom + margin}
		wider = wider.Within(task.BoxOf(views[0]))
		return wider.Within(task.BoxOf(tile)) == wider
	}
	s = sighting{Detection: d, source: view, view: task.BoxOf(views[view]), cut: !isClearIn(views[view])}
	// A box that only comes near the edge may be of a whole thing, which the neighbour can miss.
	isPiece := s.cut && d.Box.Within(inset(s.view, views[0])) != d.Box
	return s, !isPiece || !slices.ContainsFunc(views[1:], isClearIn)
}

// inset takes a pixel off each side of a tile that lies within the image.
func inset(tile task.Box, whole image.Rectangle) task.Box {
	if tile.Left > 0 {
		tile.Left++
	}
	if tile.Top > 0 {
		tile.Top++
	}
	if tile.Right < float32(whole.Max.X) {
		tile.Right--
	}
	if tile.Bottom < float32(whole.Max.Y) {
		tile.Bottom--
	}
	return tile
}

// join makes one detection of each thing, however many views show it. Both lists have the best first.
// A thing that some view shows whole is taken from there, and any other is put together from its pieces.
func (d *detector) join(sightings []sighting) []sighting {
	var things, pieces []sighting
	for _, s := range sightings {
		if s.cut {
			pieces = append(pieces, s)
		} else if d.seenAs(&s, things) < 0 {
			things = append(things, s)
		}
	}
	for _, assembled := range d.assemble(pieces) {
		if at := d.seenAs(&assembled, things); at >= 0 {
			things[at].Score = max(things[at].Score, assembled.Score)
		} else {
			things = append(things, assembled)
		}
	}
	slices.SortStableFunc(things, bestFirst)
	return things
}

// seenAs finds the whole thing that a sighting from another view is likeliest to be, or returns -1.
func (d *detector) seenAs(s *sighting, things []sighting) int {
	found, most := -1, 0.0
	for i := range things {
		thing := &things[i]
		if !d.mayBeOne(s, thing) {
			continue
		}
		agreement := s.agreement(thing)
		isPart := s.cut && s.shareIn(thing) > partShare
		if (agreement > sameIoU || isPart) && agreement >= most {
			found = i
			most = agreement
		}
	}
	return found
}

// mayBeOne leaves two boxes from one view alone, since suppression has judged them.
func (d *detector) mayBeOne(a, b *sighting) bool {
	return a.Box.Within(b.Box).Area() > 0 && a.source != b.source && d.competes(&a.Detection, &b.Detection)
}

// agreement is the IoU of two sightings within the part of the image that both views show.
func (s *sighting) agreement(other *sighting) float64 {
	both := s.view.Within(other.view)
	if s.Polygon != nil {
		return s.Polygon.Within(both.Polygon()).IoU(other.Polygon.Within(both.Polygon()))
	}
	return s.Box.Within(both).IoU(other.Box.Within(both))
}

func (s *sighting) shareIn(other *sighting) float64 {
	if s.Polygon != nil {
		return s.Polygon.Within(other.Polygon).Area() / s.Polygon.Area()
	}
	return s.Box.Within(other.Box).Area() / s.Box.Area()
}

// assemble follows each chain of pieces that agree where their tiles overlap.
func (d *detector) assemble(pieces []sighting) []sighting {
	var things []sighting
	used := make([]bool, len(pieces))
	for first := range pieces {
		if used[first] {
			continue
		}
		thing := pieces[first]
		chain := []*sighting{&pieces[first]}
		for link := 0; link < len(chain); link++ {
			for i := first + 1; i < len(pieces); i++ {
				piece := &pieces[i]
				if used[i] || !d.mayBeOne(chain[link], piece) || chain[link].agreement(piece) <= sameIoU {
					continue
				}
				// Two pieces from one tile are two things.
				if !slices.ContainsFunc(chain, func(s *sighting) bool { return s.source == piece.source }) {
					used[i] = true
					chain = append(chain, piece)
					extend(&thing.Detection, piece.Detection)
					thing.view = around(thing.view, piece.view)
				}
			}
		}
		things = append(things, thing)
	}
	return things
}

// extend adds a piece to a thing, which keeps its class and score.
func extend(thing *task.Detection, piece task.Detection) {
	thing.Box = around(thing.Box, piece.Box)
	if thing.Polygon != nil {
		thing.Polygon = enclose(thing.Polygon, piece.Polygon)
	}
	if thing.Mask != nil {
		own, _ := thing.Mask.Decode() // both were encoded in this request
		other, _ := piece.Mask.Decode()
		thing.Mask = task.NewMask(own.Union(other))
	}
	for i, point := range piece.Keypoints {
		if point.Score > thing.Keypoints[i].Score {
			thing.Keypoints[i] = point
		}
	}
}

func around(a, b task.Box) task.Box { return slices.Concat(a.Polygon(), b.Polygon()).Bounds() }

// enclose gives the rotated box that holds two others, at the angle of the larger.
func enclose(a, b task.Polygon) task.Polygon {
	if b.Area() > a.Area() {
		a, b = b, a
	}
	angle := math.Atan2(float64(a[1][1]-a[0][1]), float64(a[1][0]-a[0][0]))
	return turned(turned(slices.Concat(a, b), -angle).Bounds().Polygon(), angle)
}

func turned(p task.Polygon, radians float64) task.Polygon {
	sin, cos := math.Sincos(radians)
	result := make(task.Polygon, len(p))
	for i, corner := range p {
		x, y := float64(corner[0]), float64(corner[1])
		result[i] = [2]float32{float32(x*cos - y*sin), float32(x*sin + y*cos)}
	}
	return result
}
