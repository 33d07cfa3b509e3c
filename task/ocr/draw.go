package ocr

import (
	"image"
	"image/color"
	"image/draw"
	"slices"
	"strconv"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"edged/task"
	"edged/task/media/picture"
)

// Draw outlines each line, and numbers it at its start. The text itself would hide its neighbours, and may be in any script.
func Draw(canvas *image.RGBA, lines []task.Line) error {
	stroke := max(1, (canvas.Rect.Dx()+canvas.Rect.Dy())/1000)
	pen, err := penOn(canvas, 8+3*stroke)
	if err != nil {
		return err
	}
	ink := image.NewUniform(color.RGBA{230, 159, 0, 255})
	for i, l := range lines {
		var q quad
		for corner := range q {
			q[corner] = point{float64(l.Polygon[corner][0]), float64(l.Polygon[corner][1])}
		}
		for corner, from := range q {
			to := q[(corner+1)%4]
			steps := int(to.minus(from).length()) + 1
			for step := range steps {
				at := from.towards(to, float64(step)/float64(steps))
				draw.Draw(canvas, image.Rect(0, 0, stroke, stroke).Add(image.Pt(int(at.x), int(at.y))), ink, image.Point{}, draw.Src)
			}
		}
		number := strconv.Itoa(i + 1)
		size := image.Pt(pen.MeasureString(number).Ceil()+2, pen.Face.Metrics().Height.Ceil())
		tag := image.Pt(max(int(q[0].x)-size.X, 0), min(int(q[0].y), canvas.Rect.Dy()-size.Y))
		draw.Draw(canvas, image.Rectangle{Min: tag, Max: tag.Add(size)}, ink, image.Point{}, draw.Src)
		pen.Dot = fixed.P(tag.X+1, tag.Y+pen.Face.Metrics().Ascent.Floor())
		pen.DrawString(number)
	}
	return nil
}

func penOn(canvas *image.RGBA, size int) (*font.Drawer, error) {
	typeface, err := opentype.Parse(gomedium.TTF)
	if err != nil {
		return nil, err
	}
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: float64(size), DPI: 72})
	return &font.Drawer{Dst: canvas, Src: image.Black, Face: face}, err
}

// Printed returns an image of these lines, in black on white.
func Printed(lines ...string) (task.Request, error) {
	const width, spacing = 640, 60
	canvas := image.NewRGBA(image.Rect(0, 0, width, max(width, spacing*(len(lines)+1))))
	draw.Draw(canvas, canvas.Rect, image.White, image.Point{}, draw.Src)
	pen, err := penOn(canvas, spacing/2)
	if err != nil {
		return task.Request{}, err
	}
	for i, line := range lines {
		pen.Dot = fixed.P(spacing/2, spacing*(i+1))
		pen.DrawString(line)
	}
	frame := picture.Image{Format: "rgb", Width: width, Height: canvas.Rect.Dy()}
	for pixel := range slices.Chunk(canvas.Pix, 4) {
		frame.Data = append(frame.Data, pixel[:3]...)
	}
	return task.Request{Image: frame}, nil
}
