package boardreport

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"edged/internal/cli"
	"edged/internal/human"
)

// WriteMarkdown prints the report for people, to read in a terminal or to paste into a bug report.
func (r *Report) WriteMarkdown(out io.Writer) error {
	p := &page{}
	p.line("# edged report")
	p.summary(r)
	p.board(r)
	p.sensors(r.Sensors)
	p.backends(r.Backends)
	p.runs(r)
	p.heat(r.Heat)
	_, err := io.WriteString(out, p.String())
	return err
}

// Failures counts the findings that are failures.
func (r *Report) Failures() (count int) {
	for _, f := range r.Findings {
		if f.Severity == Failure {
			count++
		}
	}
	return count
}

type page struct{ strings.Builder }

// plain keeps a driver's or a sensor's text from being taken for markup or a terminal's command.
func plain(text string) string {
	var out strings.Builder
	for _, r := range cli.Cell(text) {
		if strings.ContainsRune("\\`*[]<>|&~", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// line writes a line of ours, in which every string among args is plain text.
func (p *page) line(format string, args ...any) {
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			args[i] = plain(text)
		}
	}
	fmt.Fprintf(p, format+"\n", args...)
}

type column struct{ head, meaning string }

// table pads its cells, so that it reads well before it is rendered too. It leaves out a column with nothing in it.
func (p *page) table(columns []column, rows [][]string) {
	lines := make([]string, 2+len(rows))
	var legend string
	for i, c := range columns {
		cells := []string{c.head, ""}
		for _, row := range rows {
			cells = append(cells, plain(row[i]))
		}
		if strings.Join(cells[1:], "") == "" {
			continue
		}
		width := 0
		for _, cell := range cells {
			width = max(width, utf8.RuneCountInString(cell))
		}
		cells[1] = strings.Repeat("-", width)
		for line, cell := range cells {
			lines[line] += fmt.Sprintf("| %-*s ", width, cell)
		}
		if c.meaning != "" {
			legend += "- " + c.head + ": " + c.meaning + "\n"
		}
	}
	p.WriteString("\n" + strings.Join(lines, "|\n") + "|\n\n" + legend)
}

func figure(value float64) string { return strconv.FormatFloat(human.ThreeDigits(value), 'f', -1, 64) }

func duration(seconds float64) string {
	switch {
	case seconds == 0:
		return ""
	case seconds < 1:
		return figure(1000*seconds) + " ms"
	}
	return figure(seconds) + " s"
}

func (p *page) summary(r *Report) {
	right := 0
	for _, run := range r.Runs {
		if run.Outcome == Right {
			right++
		}
	}
	ending := "took"
	if r.Interrupted {
		ending = "was interrupted after"
	}
	p.line("\n%d of %d runs gave the right answer. Failures: %d. The report %s %.0f s.", right, len(r.Runs), r.Failures(), ending, r.Seconds)
	if len(r.Findings) > 0 {
		p.line("")
	}
	for _, f := range r.Findings {
		p.line("- **%s:** %s", f.Severity, f.Text)
	}
}

func (p *page) board(r *Report) {
	b := r.Board
	p.line("\n## Board\n")
	p.line("- Board: %s", b.Name)
	p.line("- Processor: %s, %d cores", strings.TrimPrefix(b.Processor+", "+b.Architecture, ", "), b.Cores)
	p.line("- Memory: %s, with %s available", human.Bytes(b.MemoryBytes), human.Bytes(b.AvailableBytes))
	p.line("- System: %s, Linux %s", cmp.Or(b.System, "unknown"), b.Kernel)
	p.line("- edged: %s, with revision %d of its generated models", r.Edged, r.ModelsRevision)
}

func (p *page) sensors(s Sensors) {
	p.line("\n## Sensors\n")
	if len(s.Temperatures) == 0 {
		p.line("- Temperature: none")
	}
	for _, t := range s.Temperatures {
		p.line("- Temperature: %s reads %.1f °C, and the board throttles at %s °C", t.Name, t.Celsius, figure(t.ThrottleC))
	}
	if s.Watts == nil {
		p.line("- Power: none that this user may read, so energy is not measured")
	} else {
		p.line("- Power: %s reads %s W", s.PowerSensor, figure(*s.Watts))
	}
	if s.BatteryPercent != nil {
		p.line("- Battery: %.0f%%", *s.BatteryPercent)
	}
	if s.GPUPercent != nil {
		p.line("- GPU load: %.0f%%", *s.GPUPercent)
	}
	for _, note := range s.Ignored {
		p.line("- Not used: %s", strings.TrimPrefix(note, "ignoring "))
	}
}

func (p *page) backends(backends []Backend) {
	p.line("\n## Back ends\n")
	for _, b := range backends {
		p.line("- %s: %s", b.Name, cmp.Or(b.Device, b.Unavailable, "it was not started"))
		for _, detail := range b.Details {
			p.line("  - %s", detail)
		}
	}
}

func (p *page) runs(r *Report) {
	var rows [][]string
	for _, run := range r.Runs {
		if run.Outcome != Skipped {
			rows = append(rows, r.row(run))
		}
	}
	if rows == nil {
		return
	}
	p.line("\n## Models")
	p.table([]column{
		{"Model", ""},
		{"Back end", ""},
		{"Auto", "the back end that the engine chose, where there was time to ask it"},
		{"Result", ""},
		{"Tolerance", "how much of it is used by the largest difference from a plain reference"},
		{"Compile", "the extra time to load and first answer, with empty caches"},
		{"Time", "the median for one answer, or for one token written"},
		{"GMAC/s", "billions of multiply-adds a second"},
		{"Energy", "all that the power sensor counts in that time"},
		{"Prompt", "the time for one token read"},
		{"Memory", "the most that the process held of the host's"},
		{"Fit", "how far `edged fit` is from that"},
	}, rows)
	slowest := slices.MaxFunc(r.Runs, func(a, b Run) int { return cmp.Compare(a.SlowestPipelineSeconds, b.SlowestPipelineSeconds) })
	if slowest.Pipelines > 0 {
		p.line("\nThe slowest pipeline to compile was %s, in %s, for %s in %s.", slowest.SlowestPipeline, duration(slowest.SlowestPipelineSeconds), slowest.Kind, slowest.Format)
	}
}

func (r *Report) row(run Run) []string {
	var auto, share, rate, energy, prompt, peak, fit string
	isChosen := func(c Choice) bool { return c.Kind == run.Kind && c.Format == run.Format && c.Backend == run.Backend }
	if slices.ContainsFunc(r.Choices, isChosen) && !run.Forced {
		auto = "yes"
	}
	backend := run.Backend
	if backend == Vulkan && run.Precision != "" {
		backend += " in " + run.Precision
	}
	if run.Tolerance > 0 {
		share = fmt.Sprintf("%.0f%%", 100*run.Error/run.Tolerance)
	}
	if run.Seconds > 0 {
		rate = figure(float64(run.MultiplyAdds) / run.Seconds / 1e9)
	}
	if run.Joules > 0 {
		energy = human.Joules(run.Joules)
	}
	if run.Prompt != nil {
		prompt = duration(run.Prompt.Seconds)
	}
	if run.PeakBytes > 0 && !r.Board.Emulated {
		peak = human.Bytes(run.PeakBytes)
		fit = fmt.Sprintf("%+.0f%%", 100*(float64(run.FitBytes)/float64(run.PeakBytes)-1))
	}
	result := strings.ReplaceAll(run.Outcome, "_", " ")
	if run.Outcome != Right {
		result = strings.ToUpper(result)
	}
	return []string{run.Kind + " " + run.Format, backend, auto, result, share,
		duration(run.CompileSeconds), duration(run.Seconds), rate, energy, prompt, peak, fit}
}
