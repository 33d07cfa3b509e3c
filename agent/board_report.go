package agent

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"edged/agent/internal/config"
	"edged/agent/internal/survey"
	"edged/client"
	"edged/internal/protocol/boardreport"
)

// Measuring says how MeasureBoard works.
type Measuring struct {
	// Duration bounds it.
	Duration time.Duration
	// ProbeArgs make this same binary call Probe.
	ProbeArgs []string
	// Progress, if set, gets a line as each part starts.
	Progress func(line string)
}

// MeasureBoard reports on the board that Serve would run on with these options. It writes only to a temporary folder.
// If ctx ends first, it returns what it has, marked as interrupted.
func MeasureBoard(ctx context.Context, options Options, how Measuring) (*boardreport.Report, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	// A limit that cannot be read must not be taken for no limit.
	settings, fault, err := config.NewSource(options.ConfigFile, options.StateDir).Start(false)
	if err != nil {
		return nil, err
	}
	var findings []boardreport.Finding
	if fault != nil { // its own words may quote the owner's settings
		findings = append(findings, boardreport.Finding{Severity: boardreport.Warning, Text: "edged.toml cannot be used, so its last good settings applied. 'edged doctor' says why."})
	}
	return survey.Run(ctx, survey.Options{
		Duration:  how.Duration,
		SysfsRoot: options.SysfsRoot,
		LimitC:    settings.LimitC,
		Precision: settings.Governor.Precision,
		Daemon:    runningDaemon(ctx, options.Socket),
		Findings:  findings,
		ProbeArgs: how.ProbeArgs,
		Progress:  how.Progress,
	})
}

// Probe is the body of a process that MeasureBoard started with Measuring.ProbeArgs.
func Probe() error { return survey.Probe() }

// runningDaemon counts one that does not answer, or that this user may not ask, as running.
func runningDaemon(ctx context.Context, socket string) *survey.Daemon {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	daemon := client.New(socket)
	defer daemon.Close()
	status, err := daemon.Status(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return nil
	case err != nil || status.LimitC == nil:
		return &survey.Daemon{}
	}
	return &survey.Daemon{Sensor: status.Sensor, LimitC: *status.LimitC}
}
