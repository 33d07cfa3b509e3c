package agent

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"edged/agent/internal/governor"
	"edged/agent/internal/serving"
	"edged/telemetry"
)

const (
	sampleEvery  = 500 * time.Millisecond
	stalledAfter = 5 * time.Second
)

// heat feeds the sensors to the governor, and its decisions to the models.
type heat struct {
	thermometer *telemetry.Thermometer
	models      *serving.Registry
	log         *slog.Logger
	latest      atomic.Pointer[decision]
}

type decision struct {
	governor.State
	temperature *telemetry.Temperature // nil when no sensor answers
	at          time.Time
}

func newHeat(sysfsRoot string, limitC float64, models *serving.Registry, log *slog.Logger) *heat {
	h := &heat{thermometer: telemetry.NewThermometer(sysfsRoot, limitC), models: models, log: log}
	h.latest.Store(&decision{})
	if h.decide(); h.latest.Load().temperature == nil {
		log.Warn("no temperature sensor answers, so heat cannot be managed until one does", "sysfs_root", sysfsRoot)
	}
	return h
}

func (h *heat) govern(ctx context.Context) {
	for pause(ctx, sampleEvery) {
		h.decide()
	}
}

func (h *heat) decide() {
	last, next := h.latest.Load(), &decision{at: time.Now()}
	if temperature, ok := h.thermometer.Read(next.at); ok {
		next.temperature = &temperature
	}
	// With a step to take even before any ladder is loaded, a hot board starts on a lighter variant.
	next.State = last.Next(next.at, next.temperature, max(h.models.LowestStep(), 1))
	h.latest.Store(next)
	h.models.SetStep(next.Step)
	if next.Step > last.Step {
		h.log.Warn("stepping down", "step", next.Step, "reason", next.Reason)
	} else if next.Step < last.Step {
		h.log.Info("stepping up", "step", next.Step, "reason", next.Reason)
	}
}

func (h *heat) working() error {
	if age := time.Since(h.latest.Load().at); age > stalledAfter {
		return fmt.Errorf("the governor has not run for %s", age.Round(time.Second))
	}
	return nil
}
