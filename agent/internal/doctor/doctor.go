// Package doctor looks for what keeps a device from working, and says how to fix it.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"edged/agent/internal/worker"
	"edged/internal/cli"
)

// Patient is the device to examine.
type Patient struct {
	ConfigFile, StateDir, Socket, SysfsRoot string
	Root                                    string // stands in for /, where devices and drivers are found
	Start                                   worker.Starter
}

type verdict string

const (
	fine    verdict = "ok"
	warning verdict = "warn" // the device works, but less well than it could
	failure verdict = "FAIL"
)

// finding holds no secret, since it is meant to be pasted in public.
type finding struct {
	verdict      verdict
	text, remedy string
}

func good(format string, args ...any) finding { return finding{fine, fmt.Sprintf(format, args...), ""} }

func (v verdict) because(remedy, format string, args ...any) finding {
	return finding{v, fmt.Sprintf(format, args...), remedy}
}

var checks = []struct {
	name string
	run  func(Patient, context.Context) []finding
}{
	{"system", Patient.system},
	{"config", Patient.configuration},
	{"daemon", Patient.daemon},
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
	counts := map[verdict]int{}
	for _, check := range checks {
		for _, f := range check.run(p, ctx) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			counts[f.verdict]++
			text := fmt.Sprintf("%-4s  %-12s  %s\n", f.verdict, check.name, cli.Cell(strings.ReplaceAll(f.text, "\n", "; ")))
			if f.remedy != "" {
				text += fmt.Sprintf("%20sRemedy: %s\n", "", cli.Cell(f.remedy))
			}
			if _, err := io.WriteString(out, text); err != nil {
				return err
			}
		}
	}
	tally := fmt.Sprintf("failures: %d, warnings: %d", counts[failure], counts[warning])
	if counts[failure] > 0 {
		return fmt.Errorf("%s; each has its remedy above", tally)
	}
	_, err := fmt.Fprintf(out, "\nThis device can serve (%s).\n", tally)
	return err
}
