package agent

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"edged/agent/internal/drift"
	"edged/agent/internal/serving"
	"edged/agent/internal/update"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/internal/protocol/problem"
	"edged/release/shadow"
)

// driftEvery is how often the histories of answers are looked at for news. Each has some once an hour.
const driftEvery = 10 * time.Second

// noteSummary implements serving.Registry.Summaries. A caller waits for it.
func (d *device) noteSummary(model, version string, summary answers.Summary) {
	if d.link.Load() == nil {
		return
	}
	d.drift.Add(model, summary, time.Now())
	if d.config().SendAnswers {
		d.meter.Answers(protocol.Answers{Name: model, Version: version, Summary: summary})
	}
}

// shadow implements update.Config.Shadow.
func (d *device) shadow(ctx context.Context, s update.Shadowing) (shadow.Verdict, int, error) {
	return d.models.RunShadow(ctx, serving.Shadow{Source: sourceOf(s.Release), Begins: s.Begins, Overdue: s.Overdue, WorkerArgs: d.WorkerArgs, Temperature: d.temperature})
}

// watchDrift keeps the models' histories, and the problems that they show, until ctx ends.
func (d *device) watchDrift(ctx context.Context) {
	path := filepath.Join(d.StateDir, drift.FileName)
	if err := d.drift.Load(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.Log.Warn("the models' usual answers will be learned afresh", "cause", err)
	}
	d.reviewDrift()
	for backoff.Sleep(ctx, driftEvery) {
		if !d.reviewDrift() {
			continue
		}
		if err := d.drift.Save(path); err != nil {
			d.Log.Warn("cannot keep the models' usual answers, so they will be learned afresh next time", "cause", err)
		}
	}
}

// reviewDrift reports whether a history has changed. With summaries off it raises nothing, since a problem's figures leave the device.
func (d *device) reviewDrift() bool {
	news := d.drift.Review()
	for model, cause := range news {
		if !d.config().SendAnswers {
			cause = nil
		}
		d.problems.Set(problem.Drift, model, cause)
	}
	return len(news) > 0
}
