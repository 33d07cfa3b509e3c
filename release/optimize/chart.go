package optimize

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"

	"edged/internal/cli"
	"edged/release/check"
)

const (
	chartWidth, chartHeight                    = 760, 440
	plotLeft, plotRight, plotTop, plotBottom   = 64.0, 730.0, 64.0, 386.0
	keptColour, droppedColour, gridColour, ink = "#0b62c4", "#767676", "#e4e4e4", "#222222"
)

type canvas struct {
	bytes.Buffer
	labels [][4]float64 // the boxes that are taken
}

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) text(x, y float64, anchor, colour, text string) {
	c.printf(`<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`, x, y, anchor, colour, html.EscapeString(cli.Cell(text)))
}

func (c *canvas) line(x1, y1, x2, y2 float64, style string) {
	c.printf(`<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" %s/>`, x1, y1, x2, y2, style)
}

// label writes beside a point, in the first place that is free.
func (c *canvas) label(x, y float64, colour, text string) {
	width := 6.6 * float64(len(text))
	var box [4]float64
	for _, offset := range [][2]float64{{8, 14}, {-8 - width, -6}, {8, -6}, {-8 - width, 14}, {8, 28}, {-8 - width, -20}, {-8 - width, 28}} {
		box = [4]float64{x + offset[0], y + offset[1] - 11, x + offset[0] + width, y + offset[1] + 2}
		if box[0] > plotLeft && box[2] < chartWidth && !slices.ContainsFunc(c.labels, func(other [4]float64) bool {
			return box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3]
		}) {
			break
		}
	}
	c.labels = append(c.labels, box)
	c.text(box[0], box[3]-2, "start", colour, text)
}

// ticks returns round numbers that cover a range.
func ticks(low, high float64) (marks []float64) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, times := range []float64{2, 2.5, 2} {
		if (high-low)/step > 7 {
			step *= times
		}
	}
	for i := math.Floor(low / step); (i-1)*step < high-step/1000; i++ {
		marks = append(marks, i*step)
	}
	return marks
}

// chart draws quality against cost, with a line along the ladder. Unmeasured candidates lie along the top.
func (r *Report) chart() []byte {
	points := slices.DeleteFunc(slices.Clone(r.Candidates), func(c *Candidate) bool { return c.LatencyMS == 0 })
	measured, unit, unitName := points[0].Quality != nil, 1.0, "ms on "+r.Device
	if r.Board != "" && points[0].Estimated {
		unitName = "estimated ms on " + r.Board
	} else if r.Board != "" {
		unitName = "ms on " + r.Board
	}
	if r.Cost != "latency" {
		unit, unitName = 1<<20, "MiB"
	}
	height := func(c *Candidate) float64 { return max(qualityOf(c), oneIf(!measured)) }
	dearest, poorest := 0.0, min(r.MinQuality, 0.99)
	for _, p := range points {
		dearest, poorest = max(dearest, r.costOf(p)/unit), min(poorest, height(p))
	}
	across, up := ticks(0, dearest), ticks(poorest, 1)
	x := func(cost float64) float64 { return plotLeft + cost/across[len(across)-1]*(plotRight-plotLeft) }
	y := func(quality float64) float64 { return plotBottom - (quality-up[0])/(1-up[0])*(plotBottom-plotTop) }

	var c canvas
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" font-family="sans-serif" font-size="12" role="img">`, chartWidth, chartHeight)
	c.printf(`<title>Quality against %s</title><rect width="100%%" height="100%%" fill="white"/>`, r.Cost)
	heading := "Quality was not measured, for want of samples."
	if measured {
		heading = fmt.Sprintf("Quality, at %.0f%% confidence, from %d held-back samples. The line joins the ladder.", 100*check.Confidence, r.HeldBack)
		for _, mark := range up {
			c.line(plotLeft, y(mark), plotRight, y(mark), `stroke="`+gridColour+`"`)
			c.text(plotLeft-8, y(mark)+4, "end", ink, fmt.Sprintf("%.4g", mark))
		}
		c.line(plotLeft, y(r.MinQuality), plotRight, y(r.MinQuality), `stroke="#b3261e" stroke-dasharray="5 4"`)
		c.text(plotRight-4, y(r.MinQuality)-6, "end", "#b3261e", "--min-quality")
	}
	c.text(plotLeft, 28, "start", ink, heading)
	c.text((plotLeft+plotRight)/2, plotBottom+40, "middle", ink, r.Cost+", "+unitName)
	for _, mark := range across {
		c.line(x(mark), plotTop, x(mark), plotBottom, `stroke="`+gridColour+`"`)
		c.text(x(mark), plotBottom+18, "middle", ink, fmt.Sprintf("%.4g", mark))
	}
	at := func(p *Candidate) (float64, float64) { return x(r.costOf(p) / unit), y(height(p)) }
	for i, p := range points {
		px, py := at(p)
		if c.labels = append(c.labels, [4]float64{px - 5, py - 5, px + 5, py + 5}); i > 0 && p.Dropped == "" && measured {
			fromX, fromY := at(points[i-1])
			c.line(fromX, fromY, px, py, `stroke="`+keptColour+`" stroke-width="1.5"`)
		}
	}
	for _, p := range points {
		colour, fill := keptColour, keptColour
		if p.Dropped != "" {
			colour, fill = droppedColour, "none"
		}
		px, py := at(p)
		c.printf(`<circle cx="%.1f" cy="%.1f" r="4.5" fill="%s" stroke="%s"/>`, px, py, fill, colour)
		c.label(px, py, colour, p.Name)
	}
	c.printf("</svg>")
	return c.Bytes()
}
