package link

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/health"
	"edged/internal/protocol"
	"edged/telemetry/meter"
)

func unconnected(t *testing.T, dir string, apply func(protocol.Settings)) *Link {
	l := &Link{changed: newSignal(), config: Config{StateDir: dir, Host: &board{t: t}, Meter: new(meter.Meter), Apply: apply, Log: slog.New(slog.DiscardHandler)}}
	l.problems = health.NewList(l.config.Log)
	l.openReporting()
	return l
}

func TestAFleetThatRestartsAtOnceNeitherReportsNorReconnectsInStep(t *testing.T) {
	const devices = 400
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		reports, attempts, began := map[time.Duration]int{}, map[time.Duration]int{}, time.Now()
		ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
		defer stop()
		var running sync.WaitGroup
		dir := t.TempDir()
		for range devices {
			l := unconnected(t, dir, nil)
			must(t, l.spool.SetLinked(true))
			running.Go(func() { l.measure(ctx) })
			running.Go(func() {
				for <-l.sampled; ctx.Err() == nil; <-l.sampled {
					_, receipt := l.spool.Batch()
					l.spool.Acknowledge(receipt)
					mu.Lock()
					reports[time.Since(began)/time.Second]++
					mu.Unlock()
				}
			})
			for delay, at := reconnectDelay, time.Duration(0); at < 2*time.Minute; at += delay.Next() {
				if at > 30*time.Second { // a controller that takes this long to come back
					attempts[at/time.Second]++
				}
			}
		}
		running.Wait()
		for what, perSecond := range map[string]map[time.Duration]int{"reports": reports, "connects": attempts} {
			if peak := slices.Max(slices.Collect(maps.Values(perSecond))); peak > devices/4 || peak < devices/20 {
				t.Errorf("at the peak, %d of %d devices %s in one second", peak, devices, what)
			}
		}
	})
}

func TestSettingsHoldThroughARestartAndUnknownOnesAreReported(t *testing.T) {
	dir := t.TempDir()
	unconnected(t, dir, nil).applySettings(map[string]string{"limit_c": "66", "pin.m": "slim", "interval": "1m", "colour": "red"})
	var applied protocol.Settings
	l := unconnected(t, dir, func(s protocol.Settings) { applied = s })
	if report := l.settings.report.Load(); applied.LimitC != 66 || applied.Pins["m"] != "slim" || l.interval() != time.Minute || len(report.Applied) != 3 || report.Refused["colour"] == "" {
		t.Errorf("it applied %+v, and reports %+v", applied, report)
	}
	if l.applySettings(nil); applied.LimitC != 0 || applied.Pins != nil || l.interval() != defaultInterval {
		t.Errorf("after an assignment without settings, it has %+v", applied)
	}
}
