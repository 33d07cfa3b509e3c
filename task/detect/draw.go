package detect

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"edged/task"
)

// inks are Okabe and Ito's colours, which colour-blind readers can tell apart. Black text shows on each.
var inks = []color.RGBA{{230, 159, 0, 255}, {86, 180, 233, 255}, {0, 158, 115, 255}, {240, 228, 66, 255}, {213, 94, 0, 255}, {204, 121, 167, 255}}

// brush paints in one colour.
type brush struct {
	canvas *image.RGBA
	ink    color.RGBA
	stroke int // the width of a line
}

// Draw outlines and captions each detection, with its mask or key points, the best on top.
func Draw(canvas *image.RGBA, detections []task.Detection) error {
	stroke := max(2, (canvas.Rect.Dx()+canvas.Rect.Dy())/600)
	typeface, err := opentype.Parse(gomedium.TTF)
	if err != nil {
		return err
	}
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: float64(7 * stroke), DPI: 72})
	if err != nil {
		return err
	}
	brushFor := func(i int) brush {
		colour := uint(detections[i].Index)
		if detections[i].Mask != nil { // neighbouring masks must differ, whatever their classes
			colour = uint(i)
		}
		return brush{canvas: canvas, ink: inks[colour%uint(len(inks))], stroke: stroke}
	}
	// The masks go first, so that none tints a line or a caption.
	for i, d := range slices.Backward(detections) {
		if d.Mask == nil {
			continue
		}
		if err := brushFor(i).tint(d.Mask); err != nil {
			return err
		}
	}
	var captions []image.Rectangle
	for i, d := range slices.Backward(detections) {
		b := brushFor(i)
		corner := image.Pt(round(d.Box.Left), round(d.Box.Top))
		if d.Polygon == nil {
			b.outlineBox(d.Box)
		} else {
			corner = b.outlinePolygon(d.Polygon)
		}
		b.skeleton(d.Keypoints)
		area := b.caption(fmt.Sprintf("%.40s: %.0f%%", d.Label.Label, 100*d.Score), face, corner, captions)
		if d.Mask != nil { // a semantic model's boxes often share the image's corner
			captions = append(captions, area)
		}
	}
	return nil
}

func round(v float32) int { return int(math.Round(float64(v))) }

func (b brush) fill(area image.Rectangle) {
	draw.Draw(b.canvas, area, image.NewUniform(b.ink), image.Point{}, draw.Src)
}

func (b brush) outlineBox(box task.Box) {
	left, top, right, bottom := round(box.Left), round(box.Top), round(box.Right), round(box.Bottom)
	b.fill(image.Rect(left, top, right, top+b.stroke))
	b.fill(image.Rect(left, bottom-b.stroke, right, bottom))
	b.fill(image.Rect(left, top, left+b.stroke, bottom))
	b.fill(image.Rect(right-b.stroke, top, right, bottom))
}

// caption writes above a corner, or below any earlier caption that it would hide, if their left edges are the same. It returns what it covers.
func (b brush) caption(text string, face font.Face, corner image.Point, earlier []image.Rectangle) image.Rectangle {
	pen := font.Drawer{Dst: b.canvas, Src: image.Black, Face: face}
	size := image.Pt(pen.MeasureString(text).Ceil()+2*b.stroke, face.Metrics().Height.Ceil())
	start := image.Pt(max(min(corner.X, b.canvas.Rect.Dx()-size.X), 0), max(corner.Y-size.Y, 0))
	area := image.Rectangle{Min: start, Max: start.Add(size)}
	for slices.ContainsFunc(earlier, func(other image.Rectangle) bool { return other.Min.X == start.X && other.Overlaps(area) }) {
		area = area.Add(image.Pt(0, size.Y))
	}
	b.fill(area)
	pen.Dot = fixed.P(start.X+b.stroke, area.Min.Y+face.Metrics().Ascent.Floor())
	pen.DrawString(text)
	return area
}
