package agent

import (
	"context"
	"io"

	"edged/agent/internal/doctor"
	"edged/agent/internal/worker"
)

// Doctor examines the device that Serve would run with these options, and writes what
// it finds to out, with a remedy for each problem. It fails if one of them is grave.
func Doctor(ctx context.Context, options Options, out io.Writer) error {
	if err := options.complete(); err != nil {
		return err
	}
	patient := doctor.Patient{ConfigFile: options.ConfigFile, StateDir: options.StateDir, Socket: options.Socket,
		SysfsRoot: options.SysfsRoot, Root: "/", Start: worker.InProcess}
	if len(options.WorkerArgs) > 0 {
		patient.Start = worker.Subprocess(options.WorkerArgs...)
	}
	return patient.Examine(ctx, out)
}
