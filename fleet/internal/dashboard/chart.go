package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
)

const (
	chartSteps = 120 // points across a chart
	chartSize  = 1000
)

var tickSteps = []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 24 * time.Hour, 2 * 24 * time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour}

// chart is laid out in percentages, so that it takes any width while its text keeps its size.
type chart struct {
	Title, Unit string
	Note        string // what its figures are
	Series      []series
	Marks       []mark
	Reference   *reference
	from, to    time.Time
	fromZero    bool
	leastRange  float64 // so that noise does not fill the chart

	Rows    []tick
	Times   []tick
	Columns []column
	ByDay   bool
}

type series struct {
	Name, Tone string
	Filled     bool
	points     []point
	Line, Area string
	Latest     string
}

type point struct {
	at    time.Time
	span  time.Duration // that it covers
	value float64
}

type reference struct {
	Label string
	value float64
	Y     string
}

type tick struct {
	At, Label string
	Time      time.Time
}

// column is what the pointer finds.
type column struct {
	X, Width, Text string
	Time           time.Time
}

func (c *chart) share(t time.Time) float64 { return float64(t.Sub(c.from)) / float64(c.to.Sub(c.from)) }

// drawn lays the chart out.
func (c chart) drawn() chart {
	low, high, found := c.bounds()
	if !found {
		c.Series = nil
		return c
	}
	step := roundStep((high - low) / 4)
	low, high = step*math.Floor(low/step), step*math.Ceil(high/step)
	for i := range int(math.Round((high-low)/step)) + 1 {
		value := low + float64(i)*step
		c.Rows = append(c.Rows, tick{At: percent(high-value, high-low), Label: fmt.Sprintf("%.*f", max(0, -int(math.Floor(math.Log10(step)))), value+0)})
	}
	if c.Reference != nil {
		c.Reference.Y = percent(high-c.Reference.value, high-low)
	}
	for i := range c.Series {
		c.trace(&c.Series[i], low, high)
	}
	c.layOutTimes()
	c.layOutMarks()
	c.layOutColumns()
	return c
}

func (c *chart) bounds() (low, high float64, found bool) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, s := range c.Series {
		for _, p := range s.points {
			low, high, found = min(low, p.value), max(high, p.value), true
		}
	}
	if c.Reference != nil {
		low, high = min(low, c.Reference.value), max(high, c.Reference.value)
	}
	spare := max(c.leastRange-(high-low), (high-low)/10, 1e-3) / 2
	if c.fromZero {
		return 0, max(high*1.05, c.leastRange, 1e-3), found
	}
	return low - spare, high + spare, found && !math.IsInf(high-low, 0)
}

// roundStep returns the next 1, 2 or 5 times a power of ten.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// trace breaks the line where samples are missing.
func (c *chart) trace(s *series, low, high float64) {
	var line, area strings.Builder
	for rest := s.points; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].at.Sub(rest[n-1].at) <= 2*max(rest[n].span, c.to.Sub(c.from)/chartSteps)+time.Second {
			n++
		}
		var run strings.Builder
		for _, p := range rest[:n] {
			fmt.Fprintf(&run, "%.1f,%.1f ", chartSize*c.share(p.at), chartSize*(high-p.value)/(high-low))
		}
		fmt.Fprintf(&line, "M%sh0 ", &run)
		fmt.Fprintf(&area, "M%.1f,%d %sV%[2]dZ ", chartSize*c.share(rest[0].at), chartSize, &run)
		s.Latest, rest = api.Figure(rest[n-1].value)+c.Unit, rest[n:]
	}
	if s.Line = line.String(); s.Filled {
		s.Area = area.String()
	}
}

func (c *chart) layOutTimes() {
	const most, margin = 5, 0.04
	step := tickSteps[len(tickSteps)-1]
	if i := slices.IndexFunc(tickSteps, func(step time.Duration) bool { return c.to.Sub(c.from)/step <= most }); i >= 0 {
		step = tickSteps[i]
	}
	c.ByDay = step >= 24*time.Hour
	for t := c.from.Truncate(step); t.Before(c.to); t = t.Add(step) {
		if x := c.share(t); x > margin && x < 1-margin {
			c.Times = append(c.Times, tick{At: percent(x, 1), Time: t})
		}
	}
}

func (c *chart) layOutColumns() {
	texts := make([][]string, chartSteps)
	slot := func(t time.Time) int { return min(max(int(c.share(t)*chartSteps), 0), chartSteps-1) }
	for _, s := range c.Series {
		for i, p := range s.points {
			if i == len(s.points)-1 || slot(s.points[i+1].at) != slot(p.at) {
				texts[slot(p.at)] = append(texts[slot(p.at)], s.Name+" "+api.Figure(p.value)+c.Unit)
			}
		}
	}
	for _, m := range c.Marks {
		texts[slot(m.Time)] = append(texts[slot(m.Time)], "→ "+m.Label)
	}
	for i, lines := range texts {
		if len(lines) > 0 {
			middle := (float64(i) + 0.5) / chartSteps
			c.Columns = append(c.Columns, column{X: percent(float64(i), chartSteps), Width: percent(1, chartSteps),
				Text: strings.Join(lines, "\n"), Time: c.from.Add(time.Duration(middle * float64(c.to.Sub(c.from))))})
		}
	}
}
