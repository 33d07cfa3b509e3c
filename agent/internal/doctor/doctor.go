// Package doctor looks for what keeps a device from working, and says how to fix it.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"edged/agent/internal/worker"
	"edged/client"
	"edged/internal/protocol/diagnosis"
	"edged/internal/protocol/problem"
)

// Patient is the device to examine.
type Patient struct {
	ConfigFile, StateDir, Socket, SysfsRoot string
	Root                                    string // stands in for /, where devices and drivers are found
	Start                                   worker.Starter
	// MayTry, if set, says why no model may be run on a back end now.
	MayTry func(backend string) error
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

// verdictOn fails only what keeps the device from working, since scripts go by the doctor's exit code.
func verdictOn(f finding) string {
	kind, _ := problem.KindOf(f.Code)
	switch {
	case f.Severity == client.SeverityNote:
		return diagnosis.VerdictNote
	case f.Code == "":
		return diagnosis.VerdictOK
	case f.Severity == client.SeverityError && !kind.Survivable:
		return diagnosis.VerdictFail
	}
	return diagnosis.VerdictWarn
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
func (p Patient) Examine(ctx context.Context, out io.Writer) error {
	checkup, err := p.Check(ctx, func(f diagnosis.Finding) error { return f.WriteText(out) })
	if err != nil {
		return err
	}
	return cmp.Or(checkup.Err(), checkup.WriteConclusion(out))
}

// Check passes each finding to show as it is made, and returns them all.
// Every problem in the running daemon's list is among them, once and in the daemon's words.
func (p Patient) Check(ctx context.Context, show func(diagnosis.Finding) error) (checkup diagnosis.Checkup, err error) {
	add := func(check string, f finding) {
		judged := diagnosis.Finding{Check: check, Verdict: verdictOn(f), Text: f.Text, Code: f.Code, Since: f.Since, Remedy: f.Remedy}
		checkup.Add(judged)
		if err == nil {
			err = show(judged)
		}
	}
	aboutDaemon, listed := p.daemon(ctx)
	for _, check := range checks {
		found := check.run(p, ctx)
		if ctx.Err() != nil {
			return checkup, ctx.Err()
		}
		for _, f := range found {
			if i := problem.Index(listed, f); i >= 0 {
				f = listed[i]
				listed = slices.Delete(listed, i, i+1)
			}
			add(check.name, f)
		}
	}
	for _, f := range slices.Concat(aboutDaemon, listed) {
		add("daemon", f)
	}
	return checkup, err
}
