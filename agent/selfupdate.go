package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"edged/agent/internal/config"
	"edged/agent/internal/link"
	"edged/agent/internal/selfupdate"
	"edged/internal/cli"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

var errRestart = errors.New("restarting for a self-update")

// serveNewestBuild hands this process to a self-update if there is one, and otherwise serves.
func serveNewestBuild(ctx context.Context, options Options) (err error) {
	if !selfupdate.Launched() && link.Enrolled(options.StateDir) {
		if lock, err := lockStateDir(options.StateDir); err == nil { // otherwise serving fails too, and says why
			selfupdate.Launcher{StateDir: options.StateDir, Version: cli.Version, WorkerArgs: options.WorkerArgs, Log: options.Log}.Run(ctx)
			_ = lock.Close()
		}
		if ctx.Err() != nil {
			return nil
		}
	}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var d *device
	keeper := selfupdate.Open(selfupdate.Config{StateDir: options.StateDir, Version: cli.Version, Log: options.Log,
		Restart:        func() { stop(errRestart) },
		FailedSelfTest: func(model string) (string, bool) { return d.models.FailedSelfTest(model) },
		Healthy:        func(ctx context.Context, models []string) error { return d.fitToKeep(ctx, models) }})
	d, err = configuredDevice(options)
	if err == nil && keeper.OnTrial() && errors.Is(d.configFile.fault, config.ErrLastGoodRefused) {
		err = d.configFile.fault // the build before it could use them
	}
	if err == nil {
		d.builds, keeper.Events = keeper, &d.events
		d.problems.Set(problem.Build, "", keeper.Problem())
		var trial sync.WaitGroup
		trial.Go(func() { keeper.Run(serving, d.settings.SelfUpdate.Soak) })
		err = d.run(serving)
		stop(nil)
		trial.Wait()
	}
	keeper.Stopped(err)
	// Outside systemd, nothing else would give a build that fails its next start, or its rollback.
	retry := err != nil && keeper.OnTrial() && os.Getenv("NOTIFY_SOCKET") == ""
	if ctx.Err() != nil || !retry && !errors.Is(context.Cause(serving), errRestart) {
		return err
	}
	if err != nil {
		options.Log.Error(err.Error())
	}
	return selfupdate.Relaunch()
}

// fitToKeep says why a build on trial is not yet as good as the one before it.
func (d *device) fitToKeep(ctx context.Context, models []string) error {
	select {
	case <-d.models.Started():
	default:
		return errors.New("it is still loading its models")
	}
	for _, name := range models {
		// One that is absent without a problem was withdrawn meanwhile.
		if m, err := d.models.Model(ctx, name, ""); err != nil && d.problems.Text(problem.Model, name) != "" {
			return err
		} else if err == nil && !m.Ready {
			return fmt.Errorf("%s: %s", name, m.Problem)
		}
	}
	switch fleet := d.status().Fleet; {
	case fleet == nil:
		return errors.New("it has not tried to reach the controller")
	case !fleet.Connected:
		return fmt.Errorf("it cannot reach the controller: %s", fleet.Problem)
	}
	return d.working(ctx)
}

// installBuild takes a verified release of edged itself, in dir. See selfupdate.Keeper.Install.
func (d *device) installBuild(ctx context.Context, dir, digest string, rollout int64) error {
	if d.builds == nil {
		return errors.New("this device cannot update itself")
	}
	build, program, err := selfupdate.Read(dir, digest, rollout)
	if err != nil {
		return err
	}
	var models []string
	for _, m := range d.models.Models() {
		if m.Ready {
			models = append(models, m.Name)
		}
	}
	return d.builds.Install(ctx, build, program, d.config().SelfUpdate.Deadline, models)
}

// agentReport is nil for a daemon that cannot update itself, so that the controller sends it no build.
func (d *device) agentReport() *protocol.AgentReport {
	if d.builds == nil {
		return nil
	}
	return &protocol.AgentReport{Version: cli.Version, Arch: runtime.GOARCH, Digest: d.builds.Accepted()}
}
