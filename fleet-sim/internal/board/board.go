// Package board runs the production agent on simulated hardware: a sysfs tree whose temperature moves.
package board

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"edged/agent"
	"edged/fleet-sim/modelled"
	"edged/internal/protocol/boardreport"
)

const (
	// ThrottleC is the passive trip point that a board publishes, unless it replays another.
	ThrottleC = 80

	heatedOverC  = 10
	timeConstant = 4 * time.Second // far quicker than a real board's, to keep the demo short
	tick         = 200 * time.Millisecond

	zone = "sys/class/thermal/thermal_zone0"
	// Leaves room under Linux's limit on a socket's path.
	maxTempDir = 50
)

// Settings are what the boards of one simulation share.
type Settings struct {
	Dir      string // each board gets a subfolder
	Backend  string
	Interval time.Duration // between reports
	Log      *slog.Logger
	// Replay, if set, is the report of the board that each is to be like.
	Replay *boardreport.Report
}

// Board is one simulated device.
type Board struct {
	Name   string
	Socket string

	dir              string
	settings         Settings
	idleC, throttleC float64
	// celsius leaves out what a replay adds.
	celsius float64
	heated  atomic.Bool
	replay  *replay
	load    atomic.Pointer[float64]
}

// TempDir makes a folder for Settings.Dir, which the caller removes.
func TempDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > maxTempDir {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "fleet-sim-")
}

// New lays out a board's hardware and edged.toml.
func New(name string, settings Settings) (*Board, error) {
	dir := filepath.Join(settings.Dir, name)
	b := &Board{Name: name, Socket: filepath.Join(dir, "edged.sock"), dir: dir, settings: settings, idleC: 42 + 8*rand.Float64()}
	b.celsius = b.idleC
	b.throttleC = ThrottleC
	b.load.Store(new(0.0))
	if err := os.MkdirAll(filepath.Join(dir, zone), 0o755); err != nil {
		return nil, err
	}
	err := errors.Join(
		b.write("edged.toml", fmt.Sprintf("[telemetry]\ninterval = %q", settings.Interval)),
		b.write(zone+"/type", "cpu-thermal"),
		b.write(zone+"/trip_point_0_type", "passive"),
		b.write(zone+"/trip_point_0_temp", millidegrees(ThrottleC)),
		b.write(zone+"/temp", millidegrees(b.celsius)))
	if err == nil && settings.Replay != nil {
		err = b.imitate(settings.Replay)
	}
	return b, err
}

// Become gives the board the name and memory of a kind of hardware.
func (b *Board) Become(kind modelled.Board) error {
	const tree = "sys/firmware/devicetree/base"
	if err := errors.Join(os.MkdirAll(filepath.Join(b.dir, tree), 0o755), os.MkdirAll(filepath.Join(b.dir, "proc"), 0o755)); err != nil {
		return err
	}
	return errors.Join(b.write(tree+"/model", kind.Name),
		b.write("proc/meminfo", fmt.Sprintf("MemTotal: %d kB\nMemAvailable: %d kB", kind.MemoryBytes>>10, kind.MemoryBytes>>10*3/4)))
}

func (b *Board) write(name, text string) error {
	return os.WriteFile(filepath.Join(b.dir, name), []byte(text+"\n"), 0o644)
}

// millidegrees rounds to a tenth of a degree, as sensors do.
func millidegrees(celsius float64) string { return fmt.Sprint(100 * int(math.Round(10*celsius))) }

// Enroll joins the fleet that made token.
func (b *Board) Enroll(ctx context.Context, token string) error {
	if _, err := agent.Enroll(ctx, filepath.Join(b.dir, "state"), token, b.Name); err != nil {
		return fmt.Errorf("enrol %s: %w", b.Name, err)
	}
	return nil
}

// SetHeater switches a heat source that would take the board past its throttle point.
func (b *Board) SetHeater(on bool) { b.heated.Store(on) }

// Run keeps the board powered until ctx ends. It may then be run again.
func (b *Board) Run(ctx context.Context) error {
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return b.conductHeat(ctx) })
	if b.replay != nil {
		parts.Go(func() error {
			b.followLoad(ctx)
			return nil
		})
	}
	parts.Go(func() error {
		return agent.Serve(ctx, agent.Options{
			ConfigFile: filepath.Join(b.dir, "edged.toml"), StateDir: filepath.Join(b.dir, "state"),
			Socket: b.Socket, SysfsRoot: filepath.Join(b.dir, "sys"),
			Backend: b.settings.Backend, Log: b.settings.Log.With("board", b.Name),
		})
	})
	if err := parts.Wait(); err != nil {
		return fmt.Errorf("%s: %w", b.Name, err)
	}
	return nil
}

func (b *Board) conductHeat(ctx context.Context) error {
	var shown string
	for ticks := time.Tick(tick); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		target := b.idleC
		if b.heated.Load() {
			target = b.throttleC + heatedOverC
		}
		b.celsius += (target - b.celsius) * (1 - math.Exp(-float64(tick)/float64(timeConstant)))
		reading := millidegrees(b.celsius)
		if b.replay != nil {
			reading = fmt.Sprintf("%.0f", 1000*b.replay.step(b.celsius, *b.load.Load()))
		}
		if reading != shown {
			shown = reading
			if err := b.write(zone+"/temp", reading); err != nil {
				return err
			}
		}
	}
}
