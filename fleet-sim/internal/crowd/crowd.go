// Package crowd enrols many simulated devices and runs them, with the faults of a script.
package crowd

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"edged/agent"
	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/modelled"
)

const (
	parallelEnrolments = 8
	scriptEvery        = 250 * time.Millisecond
)

// Crowd describes the devices.
type Crowd struct {
	board.Settings
	Devices  int
	Prefix   string
	Mixed    bool // of several kinds of board; modelled devices always are
	Modelled bool // they run no model, and make their figures up
	Faults   []modelled.Fault
}

// Name is that of the nth device, from 1.
func (c Crowd) Name(n int) string {
	return fmt.Sprintf("%s-%0*d", c.Prefix, len(fmt.Sprint(c.Devices)), n)
}

// Check refuses a fault that devices with real inference cannot have.
func (c Crowd) Check() error {
	for _, f := range c.Faults {
		if !c.Modelled && (f.Kind != modelled.Silent && f.Kind != modelled.Hotter || f.Version != "") {
			return fmt.Errorf("real inference cannot be scripted, only silent and hotter by time: add --modelled for this %s fault", f.Kind)
		}
	}
	return nil
}

// Run calls enrolled once every device is, and works until interrupted or until one cannot enrol.
func (c Crowd) Run(interrupted context.Context, token string, enrolled func()) error {
	ctx, stop := context.WithCancel(interrupted)
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	enrolling, enrolCtx := errgroup.WithContext(ctx)
	enrolling.SetLimit(parallelEnrolments)
	enrol, seed := c.enrolReal, rand.Uint64()
	if c.Modelled {
		enrol = func(ctx context.Context, token string, n int) (device, error) {
			return c.enrolModelled(ctx, token, n, seed)
		}
	}
	for n := 1; n <= c.Devices && enrolCtx.Err() == nil; n++ {
		enrolling.Go(func() error {
			d, err := enrol(enrolCtx, token, n)
			if err == nil {
				running.Go(func() error { return d.live(ctx) })
			}
			return err
		})
	}
	refusal := enrolling.Wait()
	if refusal != nil {
		stop()
	} else if ctx.Err() == nil {
		enrolled()
	}
	if err := running.Wait(); err != nil || interrupted.Err() != nil {
		return err
	}
	return refusal
}

type device struct {
	run func(context.Context) error
	// script applies the faults that hold now, and reports whether the device is to be off. It is nil if there is nothing to do.
	script func() (off bool)
}

func (c Crowd) enrolReal(ctx context.Context, token string, n int) (d device, err error) {
	b, err := board.New(c.Name(n), c.Settings)
	if err == nil && c.Mixed {
		err = b.Become(modelled.Boards[n%len(modelled.Boards)])
	}
	if err != nil {
		return d, err
	}
	began := time.Now()
	holds := func(kind string) bool {
		return slices.ContainsFunc(c.Faults, func(f modelled.Fault) bool { return f.Kind == kind && f.Reaches(modelled.Place(n), time.Since(began)) })
	}
	if d.run = b.Run; len(c.Faults) > 0 {
		d.script = func() bool {
			b.SetHeater(holds(modelled.Hotter))
			return holds(modelled.Silent)
		}
	}
	return d, b.Enroll(ctx, token)
}

func (c Crowd) enrolModelled(ctx context.Context, token string, n int, seed uint64) (d device, err error) {
	dir := filepath.Join(c.Dir, c.Name(n))
	if _, err := agent.Enroll(ctx, dir, token, c.Name(n)); err != nil {
		return d, fmt.Errorf("enrol %s: %w", c.Name(n), err)
	}
	hardware := modelled.New(n, seed, c.Faults)
	hardware.StartInTheMorning()
	d.run = func(ctx context.Context) error {
		host := modelledHost{device: hardware, changed: make(chan struct{}, 1)}
		return agent.ServeHost(ctx, dir, c.Interval, host, c.Log.With("board", c.Name(n)))
	}
	if slices.ContainsFunc(c.Faults, func(f modelled.Fault) bool { return f.Kind == modelled.Silent && f.Reaches(modelled.Place(n), f.At) }) {
		d.script = hardware.Silent
	}
	return d, nil
}

// live switches the device off and on as its script says.
func (d device) live(ctx context.Context) error {
	if d.script == nil {
		return d.run(ctx)
	}
	await := func(ctx context.Context, off bool) {
		for ticks := time.Tick(scriptEvery); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				if d.script() == off {
					return
				}
			}
		}
	}
	for await(ctx, false); ctx.Err() == nil; await(ctx, false) {
		powered, cut := context.WithCancel(ctx)
		parts, powered := errgroup.WithContext(powered)
		parts.Go(func() error { return d.run(powered) })
		await(powered, true)
		cut()
		if err := parts.Wait(); err != nil {
			return err
		}
	}
	return nil
}
