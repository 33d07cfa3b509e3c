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
	return options.patient().Examine(ctx, out)
}

func (o *Options) patient() doctor.Patient {
	return doctor.Patient{ConfigFile: o.ConfigFile, StateDir: o.StateDir, Socket: o.Socket, SysfsRoot: o.SysfsRoot, Root: "/", Start: o.starter()}
}

func (o *Options) starter() worker.Starter {
	switch {
	case len(o.WorkerArgs) == 0:
		return worker.InProcess
	case o.book == nil:
		return worker.Subprocess(o.WorkerArgs...)
	}
	return worker.CopyingSubprocess(o.book.WorkerOutput, o.WorkerArgs...)
}
