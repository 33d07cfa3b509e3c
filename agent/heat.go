package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/api"
	"edged/agent/internal/config"
	"edged/agent/internal/cputime"
	"edged/agent/internal/events"
	"edged/agent/internal/fallback"
	"edged/agent/internal/health"
	"edged/agent/internal/learned"
	"edged/agent/internal/serving"
	"edged/internal/backoff"
	"edged/internal/protocol/problem"
	"edged/telemetry"
)

const (
	// With no request for this long, the sensors are read less often.
	restAfter, restingPeriod = 3 * time.Second, time.Second
	stalledAfter             = 5 * time.Second
)

// heat feeds the sensors to the governor, and its decisions to the models.
type heat struct {
	board    *telemetry.Board
	models   *serving.Registry
	events   *events.Bus
	config   func() config.Config
	log      *slog.Logger
	fallback fallback.Chain

	fleetLimitC atomic.Pointer[float64]
	fleetLimitW atomic.Pointer[float64]
	latest      atomic.Pointer[decision]

	policy        governor.Policy
	learned       learned.File
	others        cputime.Others
	began, worked time.Time
}

type decision struct {
	telemetry.Reading
	governor.Insight
	duty      float64
	limitW    float64 // zero without a power budget
	knowledge *governor.Knowledge
	at        time.Time
}

// newHeat also gives the device's models what they need of the board and the settings.
func newHeat(d *device) *heat {
	h := &heat{board: telemetry.NewBoard(d.SysfsRoot), models: d.models, events: &d.events, config: d.config, log: d.Log, began: time.Now()}
	d.models.Events, d.models.Meter, d.models.Memory = &d.events, &d.meter, h.board.Memory
	d.models.Engine = func() (string, int64) {
		settings := d.config().Governor
		return settings.Precision, settings.GPUBudget
	}
	h.fallback.Settings = func() config.Fallback { return d.config().Governor.Fallback }
	h.fallback.Generation = d.models.Generation
	h.fallback.InSequence = api.InSequence
	h.fallback.Local = func(r *http.Request) fallback.Local {
		local := fallback.Local{Name: api.ModelOf(r)}
		local.Space, local.Loaded = d.models.Space(local.Name)
		return local
	}
	h.fallback.Notify = func(state, message string) {
		h.announce(slog.LevelWarn, events.Event{Kind: "fallback", State: state, Message: message})
	}
	h.others.Proc = filepath.Join(filepath.Dir(filepath.Clean(d.SysfsRoot)), "proc") // this machine's processes do not heat a made-up board
	h.setLimit(0)
	h.setBudget(0)
	h.latest.Store(&decision{})
	if h.decide(); h.latest.Load().Temperature == nil {
		h.log.Warn("no temperature sensor answers, so heat cannot be managed until one does", "sysfs_root", d.SysfsRoot)
	}
	h.recall(d.StateDir)
	return h
}

// setLimit replaces the limit in edged.toml, or the board's own, until it is called with zero.
func (h *heat) setLimit(celsius float64) { h.fleetLimitC.Store(&celsius) }

// setBudget replaces the power budget in edged.toml, until it is called with zero.
func (h *heat) setBudget(watts float64) { h.fleetLimitW.Store(&watts) }

func (h *heat) govern(ctx context.Context) {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	keeping.Go(func() { h.keepKnowledge(ctx) })
	for {
		if time.Since(h.worked) >= restAfter {
			select {
			case <-h.models.Asked():
				h.worked = time.Now()
			case <-time.After(restingPeriod - governor.Period):
			case <-ctx.Done():
			}
		}
		if !backoff.Sleep(ctx, governor.Period) {
			return
		}
		h.decide()
	}
}

func (h *heat) decide() {
	settings, last, next := h.config(), h.latest.Load(), &decision{at: time.Now()}
	next.Reading = h.board.Read(next.at, cmp.Or(*h.fleetLimitC.Load(), settings.LimitC))
	next.limitW = cmp.Or(*h.fleetLimitW.Load(), settings.Governor.LimitW)
	var decided governor.Decision
	h.checkBudget(next)
	others := h.others.Share(h.models.WorkerPIDs())
	h.models.Steer(func(loads []governor.Load) governor.Decision {
		if slices.ContainsFunc(loads, governor.Load.Active) {
			h.worked = next.at
		}
		reading := readingFor(next.Reading, settings.Governor, loads)
		reading.OthersShare, reading.LimitW = others, next.limitW
		observeEnergy(&h.models.Meter.Energy, next.at, next.Reading, loads)
		decided = h.policy.Step(time.Since(h.began), reading)
		return decided
	})
	next.Insight, next.duty = h.policy.Explain(), decided.Duty
	next.knowledge = h.policy.Knowledge()
	h.latest.Store(next)

	for _, e := range decided.Events {
		level, message := slog.LevelInfo, e.Reason
		if e.Down {
			level = slog.LevelWarn
		}
		if e.Model != "" {
			message = fmt.Sprintf("%s serves %s: %s", e.Model, e.Variant, e.Reason)
		}
		h.announce(level, events.Event{Kind: "governor", Model: e.Model, Variant: e.Variant, State: string(e.Cause), Message: message})
	}
	for _, note := range next.notes() {
		if !slices.Contains(last.notes(), note) {
			h.announce(slog.LevelWarn, events.Event{Kind: "sensor", Message: note})
		}
	}
}

// checkBudget names a power budget that cannot be held as a problem.
func (h *heat) checkBudget(d *decision) {
	var cause error
	if d.limitW > 0 && d.Watts == nil {
		cause = fmt.Errorf("no power sensor answers, so the power budget of %g W is not held", d.limitW)
	}
	h.models.Problems.Set(problem.PowerUnread, "", cause)
}

func (d *decision) notes() []string {
	return health.Texts(health.OfSensors(d.Reading), health.Sensing)
}

func (h *heat) announce(level slog.Level, e events.Event) {
	h.log.Log(context.Background(), level, e.Message)
	h.events.Publish(e)
}

func readingFor(board telemetry.Reading, settings config.Governor, loads []governor.Load) governor.Reading {
	r := governor.Reading{Throttled: board.Throttled, UnderVoltage: board.UnderVoltage,
		LowBatteryPercent: settings.LowBatteryPercent, MemoryAvailable: board.MemoryAvailableBytes, MemoryTotal: board.MemoryTotalBytes,
		Cycle: settings.StepUpEvery, NoPacing: !settings.Pacing, Models: loads}
	if t := board.Temperature; t != nil {
		r.HasSensor, r.Celsius, r.LimitC = true, t.Celsius, t.LimitC
		r.Sensor = t.Sensor
	}
	if board.Watts != nil {
		r.HasPower, r.Watts = true, *board.Watts
	}
	if board.BatteryPercent != nil {
		r.OnBattery, r.BatteryPercent = board.OnBattery, *board.BatteryPercent
	}
	if board.MemoryStallPercent != nil {
		r.MemoryStallPercent = *board.MemoryStallPercent
	}
	return r
}

func (h *heat) working() error {
	if age := time.Since(h.latest.Load().at); age > stalledAfter {
		return fmt.Errorf("the governor has not run for %s", age.Round(time.Second))
	}
	return nil
}
