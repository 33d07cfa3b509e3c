package serving

import (
	"context"
	"slices"
	"sync"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/internal/backoff"
)

const (
	// Requests are held up for no longer than this at a time, however slow the timed runs are.
	longestQuiet = 2 * time.Second
	// Timing in the background waits this long for other releases to load.
	loadingPatience = 30 * time.Second
	loadingPoll     = 50 * time.Millisecond
)

// PreferBackend moves a model under auto to "cpu" or "vulkan", or with "" back to the faster. The other worker loads beside the
// one that serves, so it returns at once and costs no request. The reason is shown in the status. It reports whether the
// model has that choice. A preference lasts as long as the loaded release, and may be repeated at any rate.
func (r *Registry) PreferBackend(model, backend, reason string) (heeded bool) {
	release := r.release(model)
	if release == nil || !slices.Contains([]string{"", worker.CPU, worker.Vulkan}, backend) {
		return false
	}
	if backend != "" && !r.hasChoice(release) {
		return false
	}
	release.workers.Prefer(backend, reason)
	return true
}

// BackendChoice reports whether PreferBackend can move a model, and whether another worker is about to take it over.
func (r *Registry) BackendChoice(model string) (hasChoice, moving bool) {
	release := r.release(model)
	if release == nil {
		return false, false
	}
	return r.hasChoice(release), release.workers.Moving()
}

// hasChoice leaves a release on trial where it would usually run, since that is what the trial is to judge.
func (r *Registry) hasChoice(of *release) bool {
	return of.workers.State().HasChoice && (r.OnTrial == nil || !r.OnTrial(of.Name))
}

// quiet is worker.Host.Quiet. It takes the turn of every release. own is that of the one being timed.
func (r *Registry) quiet(ctx context.Context, own *schedule.Scheduler, inBackground bool) (end func()) {
	if inBackground {
		r.awaitLoads(ctx)
	}
	schedulers := map[*schedule.Scheduler]bool{}
	r.mu.Lock()
	for _, release := range r.releases {
		schedulers[release.scheduler] = true
	}
	r.mu.Unlock()
	if !inBackground {
		delete(schedulers, own) // a relaunch that waits for the timing has this turn
	}

	ctx, end = context.WithTimeout(ctx, longestQuiet)
	var taken sync.WaitGroup
	for scheduler := range schedulers {
		taken.Add(1)
		go func() {
			refusal := scheduler.Do(ctx, schedule.Job{Priority: schedule.Upkeep, Unpaced: true}, func(schedule.Turn) {
				taken.Done()
				<-ctx.Done()
			})
			if refusal != nil {
				taken.Done()
			}
		}()
	}
	taken.Wait()
	return end
}

func (r *Registry) awaitLoads(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, loadingPatience)
	defer stop()
	for !r.loading.TryLock() {
		if !backoff.Sleep(ctx, loadingPoll) {
			return
		}
	}
	r.loading.Unlock()
}
