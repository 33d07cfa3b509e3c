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

// Draw outlines and captions each detection, the best on top.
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
	pen := font.Drawer{Dst: canvas, Src: image.Black, Face: face}
	round := func(v float32) int { return int(math.Round(float64(v))) }
	for _, d := range slices.Backward(detections) {
		fill := func(left, top, right, bottom int) {
			draw.Draw(canvas, image.Rect(left, top, right, bottom), image.NewUniform(inks[uint(d.Index)%uint(len(inks))]), image.Point{}, draw.Src)
		}
		left, top, right, bottom := round(d.Box.Left), round(d.Box.Top), round(d.Box.Right), round(d.Box.Bottom)
		fill(left, top, right, top+stroke)
		fill(left, bottom-stroke, right, bottom)
		fill(left, top, left+stroke, bottom)
		fill(right-stroke, top, right, bottom)

		caption := fmt.Sprintf("%.40s: %.0f%%", d.Label.Label, 100*d.Score)
		width, height := pen.MeasureString(caption).Ceil()+2*stroke, face.Metrics().Height.Ceil()
		left, top = max(min(left, canvas.Rect.Dx()-width), 0), max(top-height, 0)
		fill(left, top, left+width, top+height)
		pen.Dot = fixed.P(left+stroke, top+face.Metrics().Ascent.Floor())
		pen.DrawString(caption)
	}
	return nil
}
