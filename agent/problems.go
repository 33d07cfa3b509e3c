package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"edged/agent/internal/health"
	"edged/client"
	"edged/internal/backoff"
	"edged/internal/disk"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// surveyEvery is how often the readings are judged when nobody asks for the status.
const surveyEvery = 2 * time.Second

// surveyor remembers the last survey. Its lock keeps an earlier one from overwriting a later.
type surveyor struct {
	sync.Mutex
	at      time.Time
	models  []protocol.ModelReport
	traffic problem.Traffic
	// hadSensor tells a board whose sensor has failed from a machine that has none.
	hadSensor bool
}

// survey takes the device's readings, and brings the list of problems up to date with them.
func (d *device) survey() client.Status {
	last := &d.surveyor
	last.Lock()
	defer last.Unlock()
	now := time.Now()
	s, report := d.readings()
	last.traffic = last.traffic.Next(last.models, report.Models, last.at, now)
	last.models = report.Models
	last.at = now

	found := slices.Concat(
		problem.InReport(report, last.traffic),
		health.OfSensors(d.heat.latest.Load().Reading),
		health.OfModels(s.Models),
		health.OfClock(now))
	if s.TemperatureC != nil {
		last.hadSensor = true
	} else if last.hadSensor {
		found = append(found, problem.New(problem.SensorLost, "", "the temperature sensors have stopped answering, so heat is not managed"))
	}
	if space, known := d.stateSpace(); known {
		found = append(found, health.OfFileSystem(d.StateDir, space)...)
	}
	if s.Fleet != nil {
		found = append(found, problem.InUpdates(s.Fleet.Updates)...)
		found = append(found, health.OfCertificate(now, d.link.Load().Expiry())...)
	}
	d.problems.Observe(found)
	return s
}

// stateSpace measures the state folder's disk, which does not matter to a device that serves --models-dir.
func (d *device) stateSpace() (space disk.Space, known bool) {
	if d.ModelsDir != "" {
		return disk.Space{}, false
	}
	space, err := disk.SpaceOf(d.StateDir)
	return space, err == nil
}

// watchHealth asks for a report whenever a problem begins or ends, until ctx ends.
func (d *device) watchHealth(ctx context.Context) {
	var reported []problem.Problem
	for {
		d.survey()
		due := d.problems.Due()
		if !slices.EqualFunc(due, reported, problem.Same) {
			d.askForReport()
		}
		reported = due
		if !backoff.Sleep(ctx, surveyEvery) {
			return
		}
	}
}
