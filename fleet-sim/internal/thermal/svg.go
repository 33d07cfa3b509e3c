package thermal

import (
	"bytes"
	"fmt"
	"math"
)

const (
	width, left, right = 960.0, 92.0, 24.0
	columns            = 422 // of the plot, each of which stands for several seconds
)

var colours = [...]string{none: "#c0392b", fixed: "#d68910", ours: "#1a5fb4"}

// canvas stacks panels that share a time axis.
type canvas struct {
	bytes.Buffer
	top, height float64 // of the current panel
}

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func across(share float64) float64 { return left + share*(width-left-right) }

func (c *canvas) text(x, y float64, attributes, text string) {
	c.printf(`<text x="%.0f" y="%.0f" %s>%s</text>`, x, y, attributes, text)
}

func (c *canvas) panel(title string, height float64) {
	c.top, c.height = c.top+c.height+38, height
	c.text(left, c.top-8, `font-weight="bold"`, title)
}

// level draws a labelled line across the panel.
func (c *canvas) level(y float64, label, attributes string) {
	c.printf(`<path d="M%.0f %.1fH%.0f" %s/>`, left, y, across(1), attributes)
	c.text(left-6, y+4, `text-anchor="end"`, label)
}

// column is the samples that one column of the plot stands for.
func column(trace []sample, i int) []sample {
	return trace[i*len(trace)/columns : (i+1)*len(trace)/columns]
}

func peak(trace []sample, i int, value func(sample) float64) float64 {
	highest := math.Inf(-1)
	for _, s := range column(trace, i) {
		highest = max(highest, value(s))
	}
	return highest
}

// peaks draws the highest value in each column, so that no overshoot hides between two.
func (c *canvas) peaks(trace []sample, colour string, value func(sample) float64, y func(float64) float64) {
	fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="1.4" points="`, colour)
	for i := range columns {
		fmt.Fprintf(c, "%.0f,%.1f ", across((float64(i)+0.5)/columns), max(y(peak(trace, i, value)), c.top))
	}
	c.printf(`"/>`)
}

const grid, dashed = `stroke="#ddd"`, `stroke="#000" stroke-dasharray="5 4"`

// SVG draws temperature, variant and latency over the run.
func (r *Result) SVG() []byte {
	c := &canvas{top: 58}
	c.text(left, 26, `font-size="17" font-weight="bold"`, r.title())
	for i, o := range r.outcomes {
		x := left + 285*float64(i)
		c.printf(`<path d="M%.0f 46h22" stroke="%s" stroke-width="4"/>`, x, colours[i])
		c.text(x+28, 50, `font-weight="bold"`, contenderNames[i])
		c.text(x+28, 66, "", fmt.Sprintf("throttled %.2f%%, quality %.1f%%", 100*o.Throttled, 100*o.Quality))
	}
	r.drawTemperature(c)
	for m := range r.models {
		r.drawVariants(c, m, fixed)
		r.drawVariants(c, m, ours)
	}
	r.drawLatency(c)
	bottom := c.top + c.height
	for minute := 0.0; minute <= r.seconds/60; minute += math.Ceil(r.seconds / 360) {
		c.text(across(minute*60/r.seconds), bottom+18, `text-anchor="middle"`, fmt.Sprintf("%.0f min", minute))
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="sans-serif" font-size="12" fill="#222">
<title>%s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, bottom+32, r.title(), c.Bytes())
}

func (r *Result) drawTemperature(c *canvas) {
	c.panel("Peak temperature", 270)
	limit, celsius := r.board.throttleC, func(s sample) float64 { return s.celsius }
	low, high := limit-4, limit+2
	for _, trace := range r.traces {
		for i := range columns {
			low, high = min(low, peak(trace, i, celsius)-0.5), max(high, peak(trace, i, celsius)+0.5)
		}
	}
	y := func(degrees float64) float64 { return c.top + c.height*(high-degrees)/(high-low) }
	spacing := 2 * math.Ceil((high-low)/20)
	for degrees := limit - spacing*math.Floor((limit-low)/spacing); degrees <= high; degrees += spacing {
		if degrees != limit {
			c.level(y(degrees), fmt.Sprintf("%.0f °C", degrees), grid)
		}
	}
	for i, trace := range r.traces {
		c.peaks(trace, colours[i], celsius, y)
	}
	c.level(y(limit), fmt.Sprintf("throttles: %.0f", limit), dashed)
}

// drawVariants gives each variant a row, filled to the share of each column's time that it served.
func (r *Result) drawVariants(c *canvas, m, contender int) {
	const row, smoothing = 20.0, 2 // columns on each side, or the turns would beat against the columns
	variants, trace := r.models[m].variants, r.traces[contender]
	c.panel(fmt.Sprintf("Share of time on each variant of the %s: %s", r.models[m].name, contenderNames[contender]), row*float64(len(variants)))
	for v := range variants {
		base := c.top + row*float64(v+1)
		c.level(base, "", grid)
		c.text(left-6, base-5, `text-anchor="end"`, variants[v].name)
		fmt.Fprintf(c, `<polygon fill="%s" points="%.0f,%.0f `, colours[contender], left, base)
		for i := range columns {
			served, all := 0.0, 0.0
			for j := max(i-smoothing, 0); j <= min(i+smoothing, columns-1); j++ {
				for _, s := range column(trace, j) {
					if all++; s.variants[m] == v {
						served++
					}
				}
			}
			fmt.Fprintf(c, "%.0f,%.0f ", across(float64(i)/(columns-1)), base-(row-3)*served/all)
		}
		c.printf(`%.0f,%.0f"/>`, across(1), base)
	}
}

func (r *Result) drawLatency(c *canvas) {
	c.panel("Slowest answer", 130)
	const quickest, slowest = 0.005, 30.0
	y := func(seconds float64) float64 {
		return c.top + c.height*math.Log(slowest/max(seconds, quickest))/math.Log(slowest/quickest)
	}
	for _, seconds := range []float64{0.01, 0.1, 1, 10} {
		c.level(y(seconds), span(seconds).String(), grid)
	}
	for i, trace := range r.traces {
		c.peaks(trace, colours[i], func(s sample) float64 { return s.slowest }, y)
	}
	c.level(y(r.models[0].budget), "", dashed)
	c.text(across(1), y(r.models[0].budget)-5, `text-anchor="end"`, "budget: "+span(r.models[0].budget).String())
}
