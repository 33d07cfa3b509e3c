package diagnosis

import (
	"fmt"
	"io"
	"slices"
	"time"

	"edged/internal/cli"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// The verdicts on a Finding. Only what keeps a device from working fails.
const (
	VerdictOK   = "ok"
	VerdictNote = "note"
	VerdictWarn = "warn"
	VerdictFail = "fail"
)

const maxFindings, maxCheckLength = 500, 40

// Finding is one thing that the doctor found. A problem has a code, and most often a remedy.
type Finding struct {
	Check   string    `json:"check"`
	Verdict string    `json:"verdict"`
	Text    string    `json:"text"`
	Code    string    `json:"code,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Remedy  string    `json:"remedy,omitempty"`
}

// WriteText prints the finding as a row of the doctor's page.
func (f Finding) WriteText(out io.Writer) error {
	verdict, text := f.Verdict, f.Text
	if verdict == VerdictFail {
		verdict = "FAIL"
	}
	if f.Code != "" {
		text = problem.Describe(problem.Problem{Code: f.Code, Text: f.Text, Since: f.Since})
	}
	row := fmt.Sprintf("%-4s  %-12s  %s\n", verdict, cli.Cell(f.Check), cli.Cell(text))
	if f.Remedy != "" {
		row += fmt.Sprintf("%20sRemedy: %s\n", "", cli.Cell(f.Remedy))
	}
	_, err := io.WriteString(out, row)
	return err
}

// Checkup is all that the doctor found.
type Checkup struct {
	Failures int       `json:"failures"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
}

// Add counts a finding.
func (c *Checkup) Add(f Finding) {
	c.Findings = append(c.Findings, f)
	switch f.Verdict {
	case VerdictFail:
		c.Failures++
	case VerdictWarn:
		c.Warnings++
	}
}

// Bound makes every text one printable line of limited length, and counts the findings again.
func (c *Checkup) Bound() {
	given := c.Findings[:min(len(c.Findings), maxFindings)]
	*c = Checkup{Findings: []Finding{}}
	for _, f := range given {
		f.Check = protocol.Line(f.Check, maxCheckLength)
		f.Code = protocol.Line(f.Code, maxCheckLength)
		f.Since = boundTime(f.Since)
		boundLines(&f.Text, &f.Remedy)
		if !slices.Contains([]string{VerdictOK, VerdictNote, VerdictFail}, f.Verdict) {
			f.Verdict = VerdictWarn
		}
		c.Add(f)
	}
}

func (c Checkup) tally() string {
	return fmt.Sprintf("failures: %d, warnings: %d", c.Failures, c.Warnings)
}

// Err is nil unless a finding is a failure.
func (c Checkup) Err() error {
	if c.Failures == 0 {
		return nil
	}
	return fmt.Errorf("%s; each has its remedy above", c.tally())
}

// WriteConclusion prints the last line of the doctor's page, unless Err stands in for that.
func (c Checkup) WriteConclusion(out io.Writer) error {
	if c.Failures > 0 {
		return nil
	}
	_, err := fmt.Fprintf(out, "\nThis device can serve (%s).\n", c.tally())
	return err
}

// WriteText prints the doctor's page.
func (c Checkup) WriteText(out io.Writer) error {
	for _, f := range c.Findings {
		if err := f.WriteText(out); err != nil {
			return err
		}
	}
	return c.WriteConclusion(out)
}
