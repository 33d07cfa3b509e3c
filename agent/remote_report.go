package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"edged/agent/governor"
	"edged/agent/internal/link"
	"edged/agent/internal/survey"
	"edged/agent/internal/worker"
	"edged/client"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/boardreport"
	"edged/internal/protocol/diagnosis"
)

const (
	// probeBytes is what a report's probes need for the small forms of their models.
	probeBytes = 256 << 20
	// A report stops once a model's answers take this many times as long as before it, and longer by more than noise.
	slowdownAllowed, noiseMs = 1.5, 2
)

// sendBoardReport measures the board beside what it serves, and stops as soon as that would suffer.
func (d *device) sendBoardReport(ctx context.Context, request *link.Request) (any, error) {
	var query diagnosis.ReportQuery
	if err := diagnosis.ReadArguments(request.Arguments, &query); err != nil {
		return nil, err
	}
	before, _ := d.readings()
	if err := cmp.Or(d.objectToReport(before), d.models.CheckRoom(probeBytes)); err != nil {
		return nil, fmt.Errorf("%w: ask again later, since a report loads the board", err)
	}
	measuring, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for backoff.Sleep(measuring, governor.Period) {
			if objection := d.objectToReport(before); objection != nil {
				stop(objection)
			}
		}
	})
	options := d.surveyOptions()
	options.Duration = query.Duration()
	options.Progress = func(line string) { request.Report(strings.TrimSpace(line), 0, 0) }
	report, err := survey.Run(measuring, options)
	if err != nil {
		return nil, err
	}
	if report.Interrupted {
		report.Warn(fmt.Sprintf("The device stopped the report early, because %v.", context.Cause(measuring)))
	}
	return boardreport.Versioned(report), nil
}

func (d *device) surveyOptions() survey.Options {
	settings := d.config()
	options := survey.Options{
		SysfsRoot: d.SysfsRoot,
		LimitC:    cmp.Or(*d.heat.fleetLimitC.Load(), settings.LimitC),
		Precision: settings.Governor.Precision,
		Daemon:    &survey.Daemon{},
		ProbeArgs: d.ProbeArgs,
	}
	if t := d.heat.latest.Load().Temperature; t != nil {
		options.Daemon = &survey.Daemon{Sensor: t.Sensor, LimitC: t.LimitC}
	}
	if d.Backend == worker.CPU {
		options.NoVulkan = errCPUOnly.Error()
	}
	return options
}

// objectToReport says why the device has nothing to spare for a report, or is nil. before is its status as the report began.
func (d *device) objectToReport(before client.Status) error {
	if d.config().RefuseDiagnosis {
		return errors.New("remote diagnosis was turned off")
	}
	if d.models.CheckRoom(1) != nil {
		return errors.New("memory is short")
	}
	status, _ := d.readings()
	return objectionIn(status, before, d.config().Governor.LowBatteryPercent)
}

// objectionIn leaves the temperature itself to the report's guard, which rests the probes short of the governor's reach.
// It names no model, since a report holds nothing about its owner.
func objectionIn(s, before client.Status, lowBatteryPercent float64) error {
	switch {
	case s.Fleet != nil && slices.ContainsFunc(s.Fleet.Updates, isBeingJudged):
		return errors.New("an update is being installed or is on trial")
	case slices.ContainsFunc(s.Models, func(m client.Model) bool { return m.Fallback }):
		return errors.New("a model has stepped down")
	case slices.ContainsFunc(s.Models, func(m client.Model) bool { return hasSlowed(m, before.Models) }):
		return errors.New("a model's answers have slowed")
	case s.Governor.Duty > 0 && s.Governor.Duty < 1:
		return errors.New("requests are being paced")
	case s.Board.OnBattery && s.Board.BatteryPercent != nil && *s.Board.BatteryPercent <= lowBatteryPercent:
		return errors.New("the battery is low")
	}
	return nil
}

// hasSlowed catches what a low priority does not prevent, as on the GPU, for a model that has no lighter variant to step down to.
func hasSlowed(m client.Model, before []client.Model) bool {
	i := slices.IndexFunc(before, func(was client.Model) bool { return was.Name == m.Name })
	if i < 0 {
		return false
	}
	was := before[i]
	switch {
	case m.LatencyBudgetMs > 0 && m.LatencyP99Ms > m.LatencyBudgetMs && was.LatencyP99Ms <= m.LatencyBudgetMs:
		return true
	case m.TokensPerSecond > 0: // its latency goes by the length of its answers
		return slowdownAllowed*m.TokensPerSecond < was.TokensPerSecond
	}
	return was.LatencyP50Ms > 0 && m.LatencyP50Ms > slowdownAllowed*was.LatencyP50Ms+noiseMs
}

// isBeingJudged reports whether a report's load could be held against a release.
func isBeingJudged(u protocol.Update) bool {
	return u.OnTrial || u.State == protocol.Fetching || u.State == protocol.Activating
}
