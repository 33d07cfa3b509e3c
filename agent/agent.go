// Package agent is the daemon that runs on a device.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"edged/agent/internal/config"
	"edged/agent/internal/link"
	"edged/agent/internal/logbook"
	"edged/agent/internal/selfupdate"
	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
)

// Options are the flags of 'edged serve'. Each empty one takes its default.
type Options struct {
	ConfigFile, StateDir, Socket string
	Backend                      string // "auto", "vulkan" or "cpu"
	SysfsRoot                    string // stands in for /sys
	ModelsDir                    string // serves unsigned releases, for development
	Listen                       string // a loopback address to serve on as well, in place of the file's api.listen

	// Reload, if set, has the configuration read again at each signal, and whenever its file changes.
	Reload <-chan os.Signal

	// SelfUpdate lets Serve replace this process with a build that the fleet sent, and end it for a restart.
	// It needs WorkerArgs, and is for the edged command alone.
	SelfUpdate bool

	// WorkerArgs make this same binary call Work. Without them models run in
	// this process, which a driver's crash then takes down.
	WorkerArgs []string
	// ProbeArgs make this same binary call Probe. Without them the device takes no request for a board report.
	ProbeArgs []string

	// OwnsProcess says that nothing else runs in this process, so that its crash and its libraries' log are the device's.
	OwnsProcess bool
	Log         *slog.Logger

	book *logbook.Book // nil outside Serve
}

// Serve runs a device until ctx ends and the requests in progress are answered.
func Serve(ctx context.Context, options Options) error {
	if err := options.complete(); err != nil {
		return err
	}
	options.keepLog()
	if options.SelfUpdate && options.ModelsDir == "" && len(options.WorkerArgs) > 0 {
		return serveNewestBuild(ctx, options)
	}
	d, err := configuredDevice(options)
	if err != nil {
		return err
	}
	return d.run(ctx)
}

// Enroll joins the fleet that made token, and returns the device's name there.
// An empty stateDir is the default one, and an empty name comes from the host name.
func Enroll(ctx context.Context, stateDir, token, name string) (string, error) {
	stateDir, err := config.StateDir(stateDir)
	if err != nil {
		return "", err
	}
	return link.Enroll(ctx, stateDir, token, name)
}

// Work is the body of a process that Serve started with Options.WorkerArgs.
func Work(ctx context.Context) error {
	if selfupdate.Warden(ctx) {
		return nil
	}
	if isShadow, err := worker.RunAside(ctx, serving.ServeShadow); isShadow {
		return err
	}
	return worker.Main(ctx)
}

// complete fills in the defaults and checks the rest.
func (o *Options) complete() (err error) {
	o.Log, o.Backend = cmp.Or(o.Log, slog.Default()), cmp.Or(o.Backend, worker.Auto)
	if !slices.Contains([]string{worker.Auto, worker.Vulkan, worker.CPU}, o.Backend) {
		return fmt.Errorf("there is no back end %q: use auto, vulkan or cpu", o.Backend)
	}
	if o.StateDir, err = config.StateDir(o.StateDir); err != nil {
		return err
	}
	if o.Socket, err = config.Socket(o.Socket); err != nil {
		return err
	}
	if o.Listen, err = config.Loopback(o.Listen); err != nil {
		return fmt.Errorf("--listen %w", err)
	}
	o.SysfsRoot = cmp.Or(o.SysfsRoot, "/sys")
	if o.ModelsDir == "" {
		return nil
	}
	if link.Enrolled(o.StateDir) {
		return errUnsigned(o.StateDir)
	}
	if _, err := os.ReadDir(o.ModelsDir); err != nil {
		return fmt.Errorf("--models-dir needs a folder of releases: %w", err)
	}
	return nil
}

func errUnsigned(stateDir string) error {
	return fmt.Errorf("this device is enrolled (in %s), so it runs only signed releases and refuses --models-dir: "+
		"use 'edgectl push', or develop with another --state-dir", stateDir)
}
