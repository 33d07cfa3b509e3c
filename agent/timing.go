package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"time"

	"edged/agent/internal/link"
	"edged/agent/internal/serving"
	"edged/agent/internal/update"
	"edged/internal/backoff"
	"edged/internal/protocol"
)

// updatePatience is how long a request waits for releases to be installed.
const updatePatience = 10 * time.Minute

// requestHandlers has a row for each kind of request that the controller may make.
func (d *device) requestHandlers() map[string]link.Handler {
	handlers := d.diagnosisHandlers()
	handlers[protocol.RequestPing] = func(context.Context, *link.Request) (any, error) { return nil, nil }
	handlers[protocol.RequestTime] = d.timeCandidate
	return handlers
}

func (d *device) timeCandidate(ctx context.Context, request *link.Request) (any, error) {
	files, err := request.Files(ctx)
	if err != nil {
		return nil, err
	}
	c := serving.Candidate{Temperature: d.temperature, Report: func(doing string) { request.Report(doing, 0, 0) }}
	if err := json.Unmarshal(request.Arguments, &c.Candidate); err != nil {
		return nil, fmt.Errorf("the request's arguments cannot be read: %w", err)
	}
	fetched := func(done, total int64) { request.Report("fetching", done, total) }
	var timing protocol.Timing
	err = betweenUpdates(ctx, c.Report, func() error {
		if err := d.models.CheckRoom(c.MemoryBytes); err != nil {
			return err
		}
		return files.Use(ctx, fetched, func(ctx context.Context, dir string) (err error) {
			c.Dir = dir
			timing, err = d.models.Time(ctx, c)
			return err
		})
	})
	if errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.ENOSPC) {
		timing, err = protocol.Timing{NoRoom: err.Error()}, nil
	}
	timing.Bound()
	return timing, err
}

// betweenUpdates starts the work again whenever it has to give way to a release.
func betweenUpdates(ctx context.Context, report func(string), work func() error) error {
	var first time.Time
	for {
		err := work()
		if !errors.Is(err, update.ErrUpdating) {
			return err
		}
		if first.IsZero() {
			first = time.Now()
		}
		report("waiting for an update to end")
		if time.Since(first) > updatePatience || !backoff.Sleep(ctx, time.Second) {
			return fmt.Errorf("%w: try again once that is done", err)
		}
	}
}

// temperature implements serving.Candidate.Temperature.
func (d *device) temperature() (celsius, limitC float64, known bool) {
	reading := d.heat.latest.Load().Temperature
	if reading == nil {
		return 0, 0, false
	}
	return reading.Celsius, reading.LimitC, true
}
