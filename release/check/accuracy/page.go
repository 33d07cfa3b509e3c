package accuracy

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/image/draw"

	"edged/internal/plaintext"
	"edged/release/check/dataset"
	"edged/release/check/score"
	"edged/task"
	"edged/task/media/picture"
)

// PageMark is in the first lines of every page, so that an earlier one can be told from somebody's own file.
const PageMark = `<meta name="generator" content="edgectl check">`

//go:embed page.html
var pageText string

const (
	pictureSide = 640
	// mostMarks bounds what is drawn over one picture.
	mostMarks = 200
)

// inks are those of page.html, from Okabe and Ito's colours, which colour-blind readers can tell apart.
var inks = map[score.Verdict]color.RGBA{score.Right: {0, 158, 115, 255}, score.Wrong: {230, 159, 0, 255}, score.Missed: {86, 180, 233, 255}}

type pageSection struct {
	Variant
	Pictures []pagePicture
}

// pagePicture's shapes are in the pixels of its Source.
type pagePicture struct {
	File          string
	Source        template.URL
	Width, Height int
	Shapes        []pageShape
	Captions      []pageCaption
}

type pageShape struct {
	Verdict score.Verdict
	Outline string // as SVG's points
	Dots    [][2]float32
	Name    string
	X, Y    float32 // of the name
}

type pageCaption struct {
	Verdict score.Verdict
	Heading string
	Text    string
}

// WritePage writes the figures and each variant's worst mistakes as one HTML file, which holds its pictures and runs no script.
func (r *Report) WritePage(ctx context.Context, to io.Writer) error {
	page, err := template.New("page").Parse(pageText)
	if err != nil {
		return err
	}
	var sections []pageSection
	for _, v := range r.Variants {
		section := pageSection{Variant: v}
		for _, result := range v.worst {
			shown, err := r.pictureOf(ctx, result)
			if err != nil {
				return fmt.Errorf("%s: %w", result.Sample.File, err)
			}
			section.Pictures = append(section.Pictures, shown)
		}
		sections = append(sections, section)
	}
	return page.Execute(to, struct {
		*Report
		Sections []pageSection
		HasMarks bool
	}{r, sections, r.MinScore != nil})
}

func (r *Report) pictureOf(ctx context.Context, result score.Result) (pagePicture, error) {
	data, err := plaintext.ReadFile(r.set.Path(result.Sample.File), dataset.MaxImageBytes)
	if err != nil {
		return pagePicture{}, err
	}
	whole, err := picture.Upright(ctx, picture.Image{Data: data})
	if err != nil {
		return pagePicture{}, err
	}
	scale := float32(pictureSide) / float32(max(whole.Rect.Dx(), whole.Rect.Dy()))
	p := pagePicture{File: result.Sample.File, Captions: r.captionsOf(result)}
	p.Width = max(int(scale*float32(whole.Rect.Dx())), 1)
	p.Height = max(int(scale*float32(whole.Rect.Dy())), 1)
	for _, mark := range result.Marks[:min(len(result.Marks), mostMarks)] {
		if mark.Mask != nil {
			tint(whole, *mark.Mask, inks[mark.Verdict])
		}
		if r.Measure != score.Regions { // the box around a class's stray pixels says nothing
			p.Shapes = append(p.Shapes, shapeOf(mark, scale))
		}
	}
	small := image.NewRGBA(image.Rect(0, 0, p.Width, p.Height))
	draw.BiLinear.Scale(small, small.Rect, whole, whole.Rect, draw.Src, nil)
	var file bytes.Buffer
	err = jpeg.Encode(&file, small, &jpeg.Options{Quality: 80})
	p.Source = template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(file.Bytes()))
	return p, err
}

func tint(canvas *image.RGBA, shown task.Mask, ink color.RGBA) {
	m, _ := shown.Decode() // it was measured, so it parses
	half := func(a, b uint8) uint8 { return uint8((int(a) + int(b)) / 2) }
	for span := range m.Spans() {
		for y := span.Top; y < span.Bottom; y++ {
			under := canvas.RGBAAt(span.X, y)
			canvas.SetRGBA(span.X, y, color.RGBA{half(under.R, ink.R), half(under.G, ink.G), half(under.B, ink.B), 255})
		}
	}
}

func shapeOf(mark score.Mark, scale float32) pageShape {
	const textHeight = 16
	box := mark.Box
	corners := mark.Polygon
	if corners == nil {
		corners = box.Polygon()
	}
	shape := pageShape{Verdict: mark.Verdict, X: max(scale*box.Left, 0) + 3, Y: max(scale*box.Top, 0) + textHeight}
	for _, corner := range corners {
		shape.Outline += fmt.Sprintf("%.1f,%.1f ", scale*corner[0], scale*corner[1])
	}
	for _, point := range mark.Keypoints {
		shape.Dots = append(shape.Dots, [2]float32{scale * point.X, scale * point.Y})
	}
	switch mark.Verdict {
	case score.Wrong:
		shape.Name = fmt.Sprintf("%.30s %.2f", mark.Label.Label, mark.Score)
		shape.Y = scale*box.Bottom - 5 // clear of the name of the label that it nearly matched
	case score.Missed:
		shape.Name = fmt.Sprintf("%.30s", mark.Label.Label)
	}
	return shape
}

// linesNotIn keeps the lines of a text that the other lacks, or all of them if it lacks none.
func linesNotIn(other, text string) string {
	others := strings.Split(other, "\n")
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) })
	if len(lines) > 0 {
		text = strings.Join(lines, "\n")
	}
	return fmt.Sprintf("%.1000s", text)
}

func (r *Report) captionsOf(result score.Result) []pageCaption {
	switch r.Measure {
	case score.Top1:
		return []pageCaption{{score.Missed, "Label", result.Label}, {score.Wrong, "Answer", fmt.Sprintf("%s (%.2f)", result.Answer, result.Score)}}
	case score.Characters:
		return []pageCaption{{score.Missed, "Label", linesNotIn(result.Answer, result.Label)}, {score.Wrong, "Answer", linesNotIn(result.Label, result.Answer)}}
	}
	var captions []pageCaption
	for _, caption := range []pageCaption{{Verdict: score.Missed, Heading: "Missed"}, {Verdict: score.Wrong, Heading: "Wrong"}} {
		counts := map[string]int{}
		for _, mark := range result.Marks {
			if mark.Verdict == caption.Verdict {
				counts[mark.Label.Label]++
			}
		}
		names := slices.Sorted(maps.Keys(counts))
		for i, name := range names {
			if counts[name] > 1 {
				names[i] = fmt.Sprintf("%s ×%d", name, counts[name])
			}
		}
		caption.Text = strings.Join(names, ", ")
		if caption.Text != "" {
			captions = append(captions, caption)
		}
	}
	return captions
}
