// Package doctor looks for what keeps a device from working, and says how to fix it.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"

	"edged/agent/internal/worker"
	"edged/client"
	"edged/internal/cli"
	"edged/internal/protocol/problem"
)

// Patient is the device to examine.
type Patient struct {
	ConfigFile, StateDir, Socket, SysfsRoot string
	Root                                    string // stands in for /, where devices and drivers are found
	Start                                   worker.Starter
}

// finding is a problem, or without a code something that is as it should be.
// It holds no secret, since it is meant to be pasted in public.
type finding = problem.Problem

func good(format string, args ...any) finding { return finding{Text: fmt.Sprintf(format, args...)} }

// bad is a problem with no subject.
func bad(code, format string, args ...any) finding { return problem.New(code, "", format, args...) }

// withRemedy gives a problem a closer remedy than its kind's.
func withRemedy(f finding, remedy string) finding {
	f.Remedy = remedy
	return f
}

const (
	verdictOK   = "ok"
	verdictNote = "note"
	verdictWarn = "warn"
	verdictFail = "FAIL"
)

// verdictOn fails only what keeps the device from working, since scripts go by the doctor's exit code.
func verdictOn(f finding) string {
	kind, _ := problem.KindOf(f.Code)
	switch {
	case f.Code == "":
		return verdictOK
	case f.Severity == client.SeverityNote:
		return verdictNote
	case f.Severity == client.SeverityError && !kind.Survivable:
		return verdictFail
	}
	return verdictWarn
}

var checks = []struct {
	name string
	run  func(Patient, context.Context) []finding
}{
	{"system", Patient.system},
	{"config", Patient.configuration},
	{"driver", Patient.driver},
	{"devices", Patient.deviceNodes},
	{"cpu", Patient.runOnCPU},
	{"vulkan", Patient.runOnVulkan},
	{"sensors", Patient.sensors},
	{"clock", Patient.clock},
	{"disk", Patient.disk},
	{"certificates", Patient.certificates},
	{"broker", Patient.broker},
}

// Examine prints each finding as it is made, and returns an error if any is a failure.
// Every problem in the running daemon's list is among them, once and in the daemon's words.
func (p Patient) Examine(ctx context.Context, out io.Writer) error {
	aboutDaemon, listed := p.daemon(ctx)
	page := printer{out: out, counts: map[string]int{}}
	for _, check := range checks {
		found := check.run(p, ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, f := range found {
			if i := problem.Index(listed, f); i >= 0 {
				f = listed[i]
				listed = slices.Delete(listed, i, i+1)
			}
			page.print(check.name, f)
		}
	}
	for _, f := range slices.Concat(aboutDaemon, listed) {
		page.print("daemon", f)
	}
	return page.conclude()
}

// printer keeps the first error in writing, and counts what it prints.
type printer struct {
	out    io.Writer
	err    error
	counts map[string]int // by verdict
}

func (p *printer) print(check string, f finding) {
	verdict := verdictOn(f)
	p.counts[verdict]++
	text := f.Text
	if f.Code != "" {
		text = problem.Describe(f)
	}
	p.write("%-4s  %-12s  %s\n", verdict, check, cli.Cell(text))
	if f.Remedy != "" {
		p.write("%20sRemedy: %s\n", "", cli.Cell(f.Remedy))
	}
}

func (p *printer) write(format string, args ...any) {
	if p.err == nil {
		_, p.err = fmt.Fprintf(p.out, format, args...)
	}
}

func (p *printer) conclude() error {
	failures := p.counts[verdictFail]
	tally := fmt.Sprintf("failures: %d, warnings: %d", failures, p.counts[verdictWarn])
	if failures > 0 && p.err == nil {
		return fmt.Errorf("%s; each has its remedy above", tally)
	}
	p.write("\nThis device can serve (%s).\n", tally)
	return p.err
}
