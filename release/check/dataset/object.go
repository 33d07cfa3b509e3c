package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/task"
	"edged/task/media/mask"
)

// maxObjects bounds the labels of one image, each of which is compared with each detection.
const maxObjects = 20_000

// Object is one labelled thing in an image.
type Object struct {
	Label
	Box task.Box
	// Outlines are polygons, each as x, y, x, y and so on. Mask is set in their place where the labels give pixels.
	Outlines  [][]float64
	Mask      *mask.Mask
	Keypoints []Keypoint // in the model's order
	// Area is the object's own, where the labels give it.
	Area float64
	// Optional marks an object that need not be found, and that it is no mistake to find.
	Optional bool
	// Crowd marks an optional region that may hold any number of its class. Void marks one that is of no class.
	Crowd, Void bool
}

// Keypoint is one joint or landmark. One that is not Labelled has no place.
type Keypoint struct {
	X, Y     float64
	Labelled bool
}

func (s *Sample) add(o Object) error {
	if len(s.objects) == maxObjects {
		return fmt.Errorf("an image has more than %d labels, which is the limit: cut it into tiles", maxObjects)
	}
	s.objects = append(s.objects, o)
	return nil
}

// ObjectsIn returns the objects in the pixels of the upright image, which has the given size.
func (s *Sample) ObjectsIn(width, height int) ([]Object, error) {
	across, down, err := s.scaleTo(float64(width), float64(height))
	if err != nil {
		return nil, err
	}
	objects := slices.Clone(s.objects)
	for i := range objects {
		o := &objects[i]
		if o.Mask != nil && (o.Mask.Width != width || o.Mask.Height != height) {
			return nil, fmt.Errorf("it is %d×%d, but its mask is %d×%d: save both at one size", width, height, o.Mask.Width, o.Mask.Height)
		}
		o.scale(across, down)
		if o.Box.Left > float32(width) || o.Box.Top > float32(height) {
			return nil, fmt.Errorf("it is %d×%d, but a label starts at (%.0f, %.0f): label it upright, and at this size", width, height, o.Box.Left, o.Box.Top)
		}
	}
	return objects, nil
}

// scaleTo allows for an image that was resized after it was labelled, but not for one that was turned or cut.
func (s *Sample) scaleTo(width, height float64) (across, down float64, _ error) {
	const leeway = 0.02 // for sides that were rounded
	if s.frame[0] <= 0 || s.frame[1] <= 0 {
		return 1, 1, nil
	}
	across = width / s.frame[0]
	down = height / s.frame[1]
	if s.frame != fractions && math.Abs(across/down-1) > leeway {
		return 0, 0, fmt.Errorf("it is %g×%g when upright, but was labelled at %g×%g: save it as it was labelled, without an EXIF orientation",
			width, height, s.frame[0], s.frame[1])
	}
	return across, down, nil
}

// fractions is the frame of labels that are in fractions of the image's sides.
var fractions = [2]float64{1, 1}

func (o *Object) scale(across, down float64) {
	x, y := float32(across), float32(down)
	o.Box = task.Box{Left: o.Box.Left * x, Top: o.Box.Top * y, Right: o.Box.Right * x, Bottom: o.Box.Bottom * y}
	o.Area *= across * down
	o.Outlines = slices.Clone(o.Outlines)
	for i, outline := range o.Outlines {
		o.Outlines[i] = make([]float64, len(outline))
		for at := 0; at+1 < len(outline); at += 2 {
			o.Outlines[i][at] = outline[at] * across
			o.Outlines[i][at+1] = outline[at+1] * down
		}
	}
	o.Keypoints = slices.Clone(o.Keypoints)
	for i := range o.Keypoints {
		o.Keypoints[i].X *= across
		o.Keypoints[i].Y *= down
	}
}

// farthest bounds a coordinate, which keeps sums and areas finite.
const farthest = 1e6

func checkCoordinates(numbers ...float64) error {
	for _, number := range numbers {
		if !(math.Abs(number) <= farthest) {
			return fmt.Errorf("%g is no place in an image", number)
		}
	}
	return nil
}

func cornerBox(left, top, right, bottom float64) (task.Box, error) {
	if right < left || bottom < top {
		return task.Box{}, errors.New("a box ends before it starts")
	}
	return task.Box{Left: float32(left), Top: float32(top), Right: float32(right), Bottom: float32(bottom)}, checkCoordinates(left, top, right, bottom)
}

// boxAround takes outlines of which the first has a corner.
func boxAround(outlines ...[]float64) (task.Box, error) {
	left, top, right, bottom := outlines[0][0], outlines[0][1], outlines[0][0], outlines[0][1]
	for _, outline := range outlines {
		for corner := range slices.Chunk(outline, 2) {
			left = min(left, corner[0])
			right = max(right, corner[0])
			top = min(top, corner[1])
			bottom = max(bottom, corner[1])
		}
	}
	return cornerBox(left, top, right, bottom)
}

// cornersOf returns a box's outline once it is turned clockwise about its centre.
func cornersOf(box task.Box, degrees float64) []float64 {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	centreX, centreY := float64(box.Left+box.Right)/2, float64(box.Top+box.Bottom)/2
	var outline []float64
	for _, corner := range box.Polygon() {
		x, y := float64(corner[0])-centreX, float64(corner[1])-centreY
		outline = append(outline, centreX+x*cos-y*sin, centreY+x*sin+y*cos)
	}
	return outline
}

// Corners returns the object as a rotated box, or nil if it has another shape. One with only a box is upright.
func (o Object) Corners() task.Polygon {
	const numbers = 8
	outline := cornersOf(o.Box, 0)
	if len(o.Outlines) > 0 {
		outline = o.Outlines[0]
	}
	if len(outline) == numbers+2 && slices.Equal(outline[:2], outline[numbers:]) { // it ends where it began
		outline = outline[:numbers]
	}
	if len(o.Outlines) > 1 || len(outline) != numbers {
		return nil
	}
	var corners task.Polygon
	for corner := range slices.Chunk(outline, 2) {
		corners = append(corners, [2]float32{float32(corner[0]), float32(corner[1])})
	}
	if corners.Area() == 0 { // they go anticlockwise
		slices.Reverse(corners)
	}
	return corners
}

// Has reports whether any object in the set passes the test.
func (s *Set) Has(test func(Object) bool) bool {
	return slices.ContainsFunc(s.Samples, func(sample Sample) bool { return slices.ContainsFunc(sample.objects, test) })
}

// keypointsOf reads x and y, each pair followed by a visibility if there are three numbers to a point.
func keypointsOf(numbers []float64, each int) []Keypoint {
	var points []Keypoint
	for point := range slices.Chunk(numbers, each) {
		labelled := point[0] > 0 || point[1] > 0
		if each == 3 {
			labelled = point[2] > 0
		}
		points = append(points, Keypoint{X: point[0], Y: point[1], Labelled: labelled})
	}
	return points
}
