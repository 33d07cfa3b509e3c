// Package demo takes a small fleet through edged's whole loop, and checks every claim that it prints.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"edged/fleet"
	"edged/fleet-sim/internal/board"
	"edged/internal/cli"
)

const (
	stepTimeout = time.Minute
	pollEvery   = 100 * time.Millisecond
	logTail     = 2000 // bytes shown on failure
)

type demo struct {
	out      io.Writer
	dir      string
	log      *slog.Logger
	rng      *rand.Rand
	backend  string
	operator *fleet.Client
	boards   []*board.Board

	ctx                        context.Context // ends, with the cause, if anything in the background fails
	fail                       context.CancelCauseFunc
	stopBoards, stopController func()
}

var steps = []struct {
	title string
	run   func(*demo, context.Context) error
}{
	{"Start a controller and enrol three boards", (*demo).start},
	{"Sign a release and push it over MQTT", (*demo).push},
	{"Classify new images through each board's socket", (*demo).classify},
	{"Heat one board while it answers, then let it cool", (*demo).heat},
	{"Tamper with a release on the controller", (*demo).tamper},
	{"The fleet, as the controller sees it", (*demo).table},
}

// Run tells the story on out, and fails at the first step that does not hold.
func Run(interrupted context.Context, out io.Writer) error {
	return run(interrupted, out, func(*demo, context.Context) error { return nil })
}

func run(interrupted context.Context, out io.Writer, afterwards func(*demo, context.Context) error) error {
	dir, err := board.TempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	logFile, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	d := &demo{out: out, dir: dir, rng: rand.New(rand.NewPCG(rand.Uint64(), 0)), stopBoards: func() {}, stopController: func() {},
		log: slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	d.ctx, d.fail = context.WithCancelCause(interrupted)
	defer d.fail(nil)
	defer func() { d.stopBoards(); d.stopController() }()

	began := time.Now()
	fmt.Fprintln(out, "The agents, broker, signatures and models are real. The boards and their temperatures are simulated.")
	for i, step := range steps {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, step.title)
		ctx, cancel := context.WithTimeout(d.ctx, stepTimeout)
		err := step.run(d, ctx)
		cancel()
		if interrupted.Err() != nil {
			return errors.New("interrupted")
		}
		if err = errors.Join(context.Cause(d.ctx), err); err != nil {
			log, _ := os.ReadFile(logFile.Name()) // it only adds detail
			return fmt.Errorf("step %d did not hold: %w\n%s", i+1, err, log[max(len(log)-logTail, 0):])
		}
	}
	fmt.Fprintf(out, "\nEvery step held, in %.0f s. To do the same with a model of your own, see docs/guides/prepare-a-model.md.\n", time.Since(began).Seconds())
	if err := afterwards(d, d.ctx); interrupted.Err() == nil {
		return errors.Join(context.Cause(d.ctx), err)
	}
	return nil
}

func (d *demo) say(format string, args ...any) {
	fmt.Fprintln(d.out, "   "+cli.Cell(fmt.Sprintf(format, args...)))
}

// background starts tasks, and returns the function that stops them and waits.
func (d *demo) background(tasks ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(d.ctx)
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() {
			if err := task(ctx); err != nil {
				d.fail(err)
			}
		})
	}
	return func() { cancel(); running.Wait() }
}

func (d *demo) powerOn() {
	var tasks []func(context.Context) error
	for _, b := range d.boards {
		tasks = append(tasks, b.Run)
	}
	d.stopBoards = d.background(tasks...)
}

// await polls until check is content or fails.
func await(ctx context.Context, what string, check func() (bool, error)) error {
	for {
		holds, err := check()
		if err == nil && !holds {
			time.Sleep(pollEvery)
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if holds {
			return nil
		}
	}
}

// awaitFleet returns the controller's view once holds is true of every board in it.
func (d *demo) awaitFleet(ctx context.Context, what string, holds func(fleet.Device) bool) (devices []fleet.Device, err error) {
	err = await(ctx, what, func() (bool, error) {
		devices, err = d.operator.Devices(ctx)
		return len(devices) == len(d.boards) && !slices.ContainsFunc(devices, func(device fleet.Device) bool { return !holds(device) }), err
	})
	return devices, err
}
