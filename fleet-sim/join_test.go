package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/agent"
	"edged/client"
	"edged/fleet"
	"edged/fleet-sim/internal/board"
	"edged/fleet-sim/internal/crowd"
	"edged/fleet-sim/internal/shapes"
	"edged/fleet-sim/modelled"
	"edged/internal/testenv"
)

// simulation is a real controller on loopback, and room for boards.
type simulation struct {
	*fleet.Client
	board.Settings
	t       *testing.T
	running sync.WaitGroup
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func simulate(t *testing.T) *simulation {
	s := &simulation{t: t, Settings: board.Settings{Dir: must(board.TempDir()), Backend: "cpu",
		Interval: time.Hour, Log: slog.New(slog.DiscardHandler)}}
	t.Cleanup(func() { s.running.Wait(); _ = os.RemoveAll(s.Dir) })
	dir := filepath.Join(s.Dir, "fleet")
	address := testenv.OwnLoopback()
	if err := fleet.Init(dir, fleet.InitOptions{MQTT: address, HTTP: address}); err != nil {
		t.Fatal(err)
	}
	s.run(func(ctx context.Context) error { return fleet.Serve(ctx, dir, nil) })
	s.Client = must(fleet.NewClient(dir))
	return s
}

func (s *simulation) run(task func(context.Context) error) {
	s.running.Go(func() {
		if err := task(s.t.Context()); err != nil {
			s.t.Error(err)
		}
	})
}

func (s *simulation) token(uses int) string { return must(s.Token(s.t.Context(), uses, 0)) }

func (s *simulation) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *simulation) awaitVariant(variant string, devices int) {
	s.t.Helper()
	s.await("reports of "+variant, func() bool {
		serving := 0
		for _, d := range must(s.Devices(s.t.Context())) {
			if d.Online && d.TemperatureC != nil && len(d.Models) == 1 && d.Models[0].Variant == variant {
				serving++
			}
		}
		return serving == devices
	})
}

func (s *simulation) push() {
	dir := filepath.Join(s.Dir, "release")
	if err := shapes.WriteRelease(dir); err != nil {
		s.t.Fatal(err)
	}
	must(s.Push(s.t.Context(), dir, fleet.PushOptions{Plan: fleet.Plan{Soak: "0"}}))
}

func TestTwoSimulationsJoinOneFleet(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	token := s.token(6)
	for range 2 {
		s.run(func(ctx context.Context) error {
			return join(ctx, io.Discard, token, crowd.Crowd{Devices: 3, Settings: s.Settings})
		})
	}
	s.push()
	s.awaitVariant(shapes.Large, 6)
}

func TestModelledDevicesTakeAReleaseASettingAndARetirement(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	token := s.token(2)
	settings := s.Settings
	settings.Interval = 200 * time.Millisecond
	s.run(func(ctx context.Context) error {
		return crowd.Crowd{Devices: 2, Prefix: "m", Modelled: true, Settings: settings}.Run(ctx, token, func() {})
	})
	s.push()
	s.awaitVariant(shapes.Large, 2)
	everywhere := fleet.PushOptions{AllAtOnce: true, Wait: true, Plan: fleet.Plan{Soak: "0"}}
	must(s.Set(t.Context(), "pin."+shapes.Model, shapes.Small, everywhere))
	s.awaitVariant(shapes.Small, 2)
	must(s.Retire(t.Context(), shapes.Model, everywhere))
	for _, d := range must(s.Devices(t.Context())) {
		if len(d.Models) != 0 {
			t.Errorf("%s still serves %+v", d.Name, d.Models)
		}
	}
}

func TestAHaltIsAcceptedWithoutTheSigningKey(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	token := s.token(1)
	settings := s.Settings
	settings.Interval = 200 * time.Millisecond
	failing := []modelled.Fault{must(modelled.ParseFault("errors=100%"))}
	s.run(func(ctx context.Context) error {
		return crowd.Crowd{Devices: 1, Prefix: "m", Modelled: true, Faults: failing, Settings: settings}.Run(ctx, token, func() {})
	})
	dir := filepath.Join(s.Dir, "release")
	if err := shapes.WriteRelease(dir); err != nil {
		t.Fatal(err)
	}
	halted, err := s.Push(t.Context(), dir, fleet.PushOptions{Wait: true, Plan: fleet.Plan{Soak: "15s"}})
	if err == nil || !strings.Contains(err.Error(), "'edgectl accept 1' rolls it out again without the errors gate") {
		t.Fatalf("the push ended with %v", err)
	}
	if err := os.Remove(filepath.Join(s.Dir, "fleet", "operator", "targets.key")); err != nil {
		t.Fatal(err)
	}
	accepted := must(s.Accept(t.Context(), must(s.FindRollout(t.Context(), "", "accept")), fleet.PushOptions{}))
	if !accepted.Live() || accepted.Accepts != halted.ID || accepted.Soak != "15s" || accepted.Gates["errors"] != "off" {
		t.Errorf("it went on as %+v", accepted)
	}
	if entries := must(s.Audit(t.Context(), "rollout.accepted", 10)); len(entries) != 1 || !strings.Contains(entries[0].Detail, "failed requests rose") {
		t.Errorf("the audit log has %+v", entries)
	}
}

func TestJoinStopsWhenTheTokenRunsOut(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	if err := join(t.Context(), io.Discard, s.token(1), crowd.Crowd{Devices: 2, Settings: s.Settings}); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("got %v", err)
	}
}

// The hour between reports leaves the switch itself as the only cause of one.
func TestARunningBoardIsEnrolledAndReportsASwitchAtOnce(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	b := must(board.New("late", s.Settings))
	s.run(b.Run)
	s.await("the unenrolled board to start", func() bool {
		status, err := client.New(b.Socket).Status(t.Context())
		return err == nil && status.Ready && !status.Enrolled
	})
	if err := b.Enroll(t.Context(), s.token(1)); err != nil {
		t.Fatal(err)
	}
	s.push()
	s.awaitVariant(shapes.Large, 1)
	b.SetHeater(true)
	s.awaitVariant(shapes.Small, 1)
}

func TestEnrolmentEndsUnsignedServing(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	options := agent.Options{ConfigFile: os.DevNull, StateDir: s.Dir + "/state", Socket: s.Dir + "/s",
		SysfsRoot: t.TempDir(), ModelsDir: t.TempDir(), Log: s.Log}
	stopped := make(chan error)
	go func() { stopped <- agent.Serve(t.Context(), options) }()
	s.await("the socket", func() bool { _, err := os.Stat(options.Socket); return err == nil })
	must(agent.Enroll(t.Context(), options.StateDir, s.token(1), "strict"))
	for _, err := range []error{<-stopped, agent.Serve(t.Context(), options)} {
		if err == nil || !strings.Contains(err.Error(), "refuses --models-dir") {
			t.Errorf("got %v", err)
		}
	}
}
