package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"edged/client"
	"edged/internal/cli"
)

const (
	keptFrames = 400
	rateFrames = 5
	gutter     = 10 // columns to the left of the charts, which share a time axis

	bold, faint, red, green, yellow = "1", "2", "31", "32", "33"
)

// topView draws the statuses that 'edged top' has seen.
type topView struct {
	frames  []frame
	failure error // of the latest poll
	colour  bool

	width int // zero leaves lines whole
	lines []string
}

type frame struct {
	at time.Time
	*client.Status
}

func (v *topView) add(at time.Time, s *client.Status) {
	v.frames = append(v.frames[max(len(v.frames)+1-keptFrames, 0):], frame{at, s})
}

// line adds one line, made harmless and cut to the screen.
func (v *topView) line(style, format string, args ...any) {
	text := []rune(strings.TrimRight(cli.Cell(fmt.Sprintf(format, args...)), " "))
	if v.width > 1 && len(text) >= v.width { // the last column stays free, since erasing from there would take its character
		text = append(text[:v.width-2], '…')
	}
	if v.colour && style != "" {
		v.lines = append(v.lines, "\x1b["+style+"m"+string(text)+"\x1b[0m")
	} else {
		v.lines = append(v.lines, string(text))
	}
}

// paragraph is line for words that must not be lost, which go on under the gutter.
func (v *topView) paragraph(style, label, text string) {
	row := ""
	for word := range strings.FieldsSeq(text) {
		if v.width > 0 && row != "" && gutter+len([]rune(row+word)) >= v.width {
			v.line(style, "%-*s%s", gutter, label, row)
			label, row = "", ""
		}
		row += word + " "
	}
	v.line(style, "%-*s%s", gutter, label, row)
}

// draw fills a screen of that size. Zero means any size, and no charts.
func (v *topView) draw(width, height int) []string {
	v.width = width
	for rows := min(height/4, 10); ; rows-- { // the chart gives way to the words
		v.lines = nil
		v.drawState(rows)
		if rows <= 0 || len(v.lines)+4 <= height {
			break
		}
	}
	events := v.frames[len(v.frames)-1].Events
	if len(events) > 0 {
		v.line("", "")
	}
	for _, e := range slices.Backward(events) {
		when, what, _ := strings.Cut(describeEvent(e), "  ")
		v.paragraph("", when+" ", what)
	}
	if height > 0 {
		return v.lines[:min(len(v.lines), height)]
	}
	return v.lines
}

func (v *topView) drawState(chartRows int) {
	s := v.frames[len(v.frames)-1]
	v.line(bold, "%-*s%s", gutter, s.at.Format(time.TimeOnly), describeBoard(s.Board))
	if v.failure != nil {
		v.paragraph(red, "Stale", v.failure.Error())
	}
	style := heatStyle(s.Status)
	if s.TemperatureC != nil && s.LimitC != nil {
		v.line(style, "%-*s%s %.1f °C at %s, limit %g °C", gutter, "Heat", bar(1-(*s.LimitC-*s.TemperatureC)/40, 20), *s.TemperatureC, s.Sensor, *s.LimitC)
	}
	v.paragraph(style, "Governor", s.Reason)
	if learned := describeLearning(s.Governor); learned != "" {
		v.paragraph("", "Learned", learned)
	}
	v.paragraph("", "Memory", describeMemory(s.Status))
	for _, l := range updates(s.Status) {
		v.paragraph("", l.label, l.text)
	}
	for _, p := range s.Health {
		style := red
		if p.Severity == client.SeverityNote {
			style = ""
		}
		l := describeProblem(p) // the screen is short, and 'edged status' has the remedy
		v.paragraph(style, l.label, l.text)
	}
	if chartRows >= 2 && s.LimitC != nil {
		v.drawHeat(chartRows, *s.LimitC)
	}
	for _, m := range s.Models {
		v.drawModel(m, chartRows >= 2)
	}
	if len(s.Models) == 0 {
		v.paragraph("", "Models", "none")
		v.paragraph("", "Fleet", describeFleet(s.Status))
	}
}

func heatStyle(s *client.Status) string {
	switch {
	case s.TemperatureC == nil || s.LimitC == nil:
		return yellow
	case s.Board.Throttled || *s.TemperatureC >= *s.LimitC:
		return red
	case *s.TemperatureC >= *s.LimitC-5:
		return yellow
	}
	return green
}

// shown is the frames that the charts have room for, one in each column.
func (v *topView) shown() []frame {
	return v.frames[max(len(v.frames)-max(v.width-gutter-1, 1), 0):]
}

func (v *topView) drawHeat(rows int, limit float64) {
	low, high := limit-4, limit
	for _, f := range v.shown() {
		if f.TemperatureC != nil {
			low, high = min(low, math.Floor(*f.TemperatureC-0.5)), max(high, math.Ceil(*f.TemperatureC))
		}
	}
	blocks, each := []rune(" ▁▂▃▄▅▆▇█"), (high-low)/float64(rows)
	v.line("", "")
	for row := rows - 1; row >= 0; row-- {
		floor, label, empty := low+float64(row)*each, "", ' '
		switch {
		case limit > floor && limit <= floor+each+1e-9:
			label, empty = fmt.Sprintf("limit %.0f", limit), '┈'
		case row == rows-1:
			label = fmt.Sprintf("%.0f °C", high)
		case row == 0:
			label = fmt.Sprintf("%.0f °C", low)
		}
		cells := slices.Repeat([]rune{empty}, max(v.width-gutter-1, 1))
		for i, f := range v.shown() {
			if t := f.TemperatureC; t != nil && *t-floor >= each/16 {
				cells[i] = blocks[min(int(8*(*t-floor)/each+0.5), 8)]
			}
		}
		style := ""
		if floor >= limit {
			style = red
		}
		v.line(style, "%*s %s", gutter-1, label, string(cells))
	}
}

func (f frame) model(name string) (client.Model, bool) {
	if i := slices.IndexFunc(f.Models, func(m client.Model) bool { return m.Name == name }); i >= 0 {
		return f.Models[i], true
	}
	return client.Model{}, false
}

// rate is empty until there are two frames of the release.
func (v *topView) rate(m client.Model) string {
	now, then := v.frames[len(v.frames)-1], v.frames[max(len(v.frames)-1-rateFrames, 0)]
	before, ok := then.model(m.Name)
	if !ok || !now.at.After(then.at) || before.Version != m.Version || before.Requests > m.Requests {
		return ""
	}
	return fmt.Sprintf(", %.1f/s", float64(m.Requests-before.Requests)/now.at.Sub(then.at).Seconds())
}

func (v *topView) drawModel(m client.Model, chart bool) {
	v.line("", "")
	budget := ""
	if m.LatencyBudgetMs > 0 {
		budget = fmt.Sprintf(", budget %g ms", m.LatencyBudgetMs)
	}
	v.line(bold, "%s %s on %s %s%s, %d errors%s", m.Name, m.Version, m.Backend, m.Precision, v.rate(m), m.Errors, budget)
	if chart && len(m.Variants) > 1 {
		var strip strings.Builder
		for _, f := range v.shown() {
			if then, ok := f.model(m.Name); ok && len(then.Variants) > 1 {
				strip.WriteRune(rungMark(slices.Index(then.Variants, then.Variant), len(then.Variants)))
			} else {
				strip.WriteByte(' ')
			}
		}
		v.line(green, "%*s %s", gutter-1, "variant", strip.String())
	}
	if m.Reason != "" {
		v.paragraph(yellow, "Why", m.Reason)
	}
	for _, l := range speeds(m) {
		v.paragraph("", l.label, l.text)
	}
	names := len("VARIANT")
	for _, name := range m.Variants {
		names = max(names, len(name))
	}
	const columns = "%-4s%-*s %9s %10s %10s %10s %9s"
	v.line(faint, columns, "", names, "VARIANT", "REQUESTS", "RUN", "P50", "P99", "HEAT")
	for i, r := range m.Ladder {
		style, mark, run, heat := "", "  "+string(rungMark(i, len(m.Ladder))), latency(r.RunMs), "-"
		if r.Name == m.Variant {
			style, mark = green, ">"+mark[1:]
		}
		if !r.Loaded {
			run = "unloaded"
		}
		if r.HeatC > 0 {
			heat = fmt.Sprintf("+%.1f °C", r.HeatC)
		}
		v.line(style, columns, mark, names, r.Name, fmt.Sprint(r.Requests), run, latency(r.LatencyP50Ms), latency(r.LatencyP99Ms), heat)
	}
}

// rungMark is the taller, the better the variant.
func rungMark(rung, rungs int) rune {
	marks := []rune("█▇▆▅▄▃▂▁")
	return marks[max(rung, 0)*(len(marks)-1)/max(rungs-1, 1)]
}
