package detect

import (
	"image"
	"image/color"
	"math"

	"edged/task"
)

// limbs join the key points of COCO's people, by name.
var limbs = [][2]string{
	{"nose", "left_eye"}, {"nose", "right_eye"}, {"left_eye", "left_ear"}, {"right_eye", "right_ear"},
	{"left_shoulder", "right_shoulder"}, {"left_shoulder", "left_hip"}, {"right_shoulder", "right_hip"}, {"left_hip", "right_hip"},
	{"left_shoulder", "left_elbow"}, {"left_elbow", "left_wrist"}, {"right_shoulder", "right_elbow"}, {"right_elbow", "right_wrist"},
	{"left_hip", "left_knee"}, {"left_knee", "left_ankle"}, {"right_hip", "right_knee"}, {"right_knee", "right_ankle"},
}

// tint mixes the ink half and half with what lies under a mask.
func (b brush) tint(encoded *task.Mask) error {
	m, err := encoded.Decode()
	if err != nil {
		return err
	}
	half := func(under, ink uint8) uint8 { return uint8((int(under) + int(ink)) / 2) }
	for span := range m.Spans() {
		for y := span.Top; y < span.Bottom; y++ {
			under := b.canvas.RGBAAt(span.X, y)
			b.canvas.SetRGBA(span.X, y, color.RGBA{half(under.R, b.ink.R), half(under.G, b.ink.G), half(under.B, b.ink.B), 255})
		}
	}
	return nil
}

// outlinePolygon returns the highest corner.
func (b brush) outlinePolygon(polygon task.Polygon) image.Point {
	highest := polygon[0]
	for i, corner := range polygon {
		b.line(corner, polygon[(i+1)%len(polygon)])
		if corner[1] < highest[1] {
			highest = corner
		}
	}
	return image.Pt(round(highest[0]), round(highest[1]))
}

// skeleton leaves out the key points that are not in view.
func (b brush) skeleton(points []task.Keypoint) {
	inView := map[string][2]float32{}
	for _, point := range points {
		if point.Score >= task.SureKeypoint {
			inView[point.Name] = [2]float32{point.X, point.Y}
		}
	}
	for _, limb := range limbs {
		from, hasFrom := inView[limb[0]]
		to, hasTo := inView[limb[1]]
		if hasFrom && hasTo {
			b.line(from, to)
		}
	}
	white := brush{canvas: b.canvas, ink: color.RGBA{255, 255, 255, 255}}
	for _, point := range points {
		if centre, isInView := inView[point.Name]; isInView {
			b.disc(centre, 2*float32(b.stroke))
			white.disc(centre, float32(b.stroke))
		}
	}
}

func (b brush) line(from, to [2]float32) {
	const maxSteps = 1 << 16 // longer than any image, which a rotated box may overhang
	across, down := to[0]-from[0], to[1]-from[1]
	steps := int(min(2*math.Hypot(float64(across), float64(down))+1, maxSteps))
	for step := range steps + 1 {
		share := float32(step) / float32(steps)
		b.disc([2]float32{from[0] + share*across, from[1] + share*down}, float32(b.stroke)/2)
	}
}

func (b brush) disc(centre [2]float32, radius float32) {
	area := image.Rect(round(centre[0]-radius), round(centre[1]-radius), round(centre[0]+radius), round(centre[1]+radius)).Intersect(b.canvas.Rect)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			across, down := float32(x)+0.5-centre[0], float32(y)+0.5-centre[1]
			if across*across+down*down <= radius*radius {
				b.canvas.SetRGBA(x, y, b.ink)
			}
		}
	}
}
