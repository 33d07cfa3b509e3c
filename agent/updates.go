package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"edged/agent/internal/events"
	"edged/agent/internal/link"
	"edged/agent/internal/serving"
	"edged/agent/internal/update"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

const dropDir = "import"

// updating is the updater, and the context that its work ends with.
type updating struct {
	*update.Updater
	life context.Context
}

func (d *device) updateConfig() update.Config {
	return update.Config{
		StateDir: d.StateDir, Host: d, Log: d.Log,
		Settings: func() update.Settings {
			u := d.config().Updates
			return update.Settings{Trial: u.Trial, MaxRate: u.MaxRate, Mirror: u.Mirror, Discreet: !d.config().SendAnswers}
		},
		Remove: func(model string) {
			d.models.Remove(model)
			d.drift.Forget(model)
		},
		Shadow:  d.shadow,
		Answers: d.models.Answers,
		Health: func(name, digest string) (update.Health, bool) {
			health, serves := d.models.Health(name, digest)
			return update.Health(health), serves
		},
		Problems: d.problems,
		InstallBuild: func(ctx context.Context, build update.Release, rollout int64) error {
			return d.installBuild(ctx, build.Dir, build.Digest, rollout)
		},
		WithdrawBuild: d.withdrawBuild,
		Announce: func(u protocol.Update) {
			message := strings.TrimSuffix(u.Model+" "+u.Version+" "+u.State+": "+u.Reason, ": ")
			d.events.Publish(events.Event{Kind: "update", Model: u.Model, Version: u.Version, State: u.State, Message: message})
		},
	}
}

func (d *device) withdrawBuild(shortDigest string) {
	if d.builds == nil {
		return
	}
	err := d.builds.Withdraw(shortDigest)
	if err != nil {
		err = fmt.Errorf("cannot leave a build that the fleet has withdrawn: %w", err)
	}
	d.problems.Set(problem.Unrecorded, shortDigest, err)
}

// Activate implements update.Host.
func (d *device) Activate(ctx context.Context, r update.Release, commit func() error) error {
	if u := d.updates.Load(); u != nil {
		u.MakeRoom()
	}
	err := d.models.Activate(ctx, sourceOf(r), commit)
	if err == nil && r.AnyAnswers { // the change is meant, and so is no drift
		d.drift.Forget(r.Name)
	}
	return err
}

func sourceOf(r update.Release) serving.Source {
	return serving.Source{Dir: r.Dir, Name: r.Name, Digest: r.Digest, Without: r.Without, SelfTests: r.SelfTests, Proven: r.Proven, Shadowed: int64(r.Shadowed)}
}

// watchDropFolder makes only the default folder: another may be a disk that is not mounted yet.
func (d *device) watchDropFolder(ctx context.Context, u *update.Updater) {
	own := filepath.Join(d.StateDir, dropDir)
	if d.settings.Updates.DropFolder == "" {
		_ = os.Mkdir(own, 0o750) // without it there is nothing to import
	}
	u.WatchFolder(ctx, cmp.Or(d.settings.Updates.DropFolder, own), func() (string, error) { return link.DeviceID(d.StateDir) })
}

func (d *device) importBundle(from io.Reader, anyAnswers bool) (any, error) {
	if !link.Enrolled(d.StateDir) {
		return nil, errors.New("only an enrolled device knows whose signature to trust: run 'edged enroll' once, while it can reach the controller")
	}
	id, err := link.DeviceID(d.StateDir)
	if err != nil {
		return nil, err
	}
	u := d.updates.Load()
	if u == nil {
		return nil, errors.New("the device cannot take releases yet: 'edged status' says why")
	}
	if anyAnswers {
		return u.Accept(u.life, id, from)
	}
	return u.Import(u.life, id, from)
}
