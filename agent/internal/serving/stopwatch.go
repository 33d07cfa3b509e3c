package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/backoff"
	"edged/internal/protocol"
	"edged/internal/stats"
	"edged/task/chat"
)

const (
	// Timing ends with mostRuns that nothing overlapped, or with fewestRuns once they have taken enoughTime.
	fewestRuns, mostRuns = 5, 30
	enoughTime           = 600 * time.Millisecond
	// After searchTime, runs that were overlapped will do.
	searchTime = 5 * time.Second
	// gapPatience is how long a run waits for a moment when no model runs and the governor does not pace.
	gapPatience = time.Minute
	// longestSequence fits the least context that a language model may have.
	longestSequence = 16
)

var errTooBusy = errors.New("its models have left no time to spare for a minute: try again when it has less to do")

// stopwatch times the one model of a worker.
type stopwatch struct {
	device     *schedule.Device
	scheduler  *schedule.Scheduler
	workers    *worker.Supervisor
	isLanguage bool
	inputs     []engine.Tensor
	runs       int
}

// lap is one run.
type lap struct {
	worker.Result
	// cpu is the time that the worker's threads ran, and waited that for which they were kept from running. Each is zero if unknown.
	cpu, waited time.Duration
}

// alone is how long the run would have taken with the device to itself. exact reports that it had that.
func (l lap) alone(threads int) (took time.Duration, exact bool) {
	const tolerance = 0.95
	overlapped := float64(l.Own) < tolerance*float64(l.Took)
	if l.Backend != worker.CPU || l.cpu == 0 {
		return l.Own, !overlapped
	}
	// At the lowest priority a run all but stops while anything else computes, so only its CPU time says how long it is.
	const wakeUps = 500 * time.Microsecond
	starved := l.waited > l.Took/4+wakeUps || l.Took > 2*l.cpu+wakeUps
	if overlapped || starved {
		return min(l.cpu/time.Duration(threads), l.Took), false
	}
	return l.Took, true
}

type measurement struct {
	protocol.Timing
	overlapped bool // other work overlapped some of the runs
}

// measure gives the lower quartile, as the operator's machine does.
func (w *stopwatch) measure(ctx context.Context) (measurement, error) {
	last, err := w.run(ctx) // it may compile a plan for these shapes
	if err != nil {
		return measurement{}, err
	}
	var exact, all []time.Duration
	for began := time.Now(); !hasEnough(len(exact), len(all), time.Since(began)); {
		last, err = w.run(ctx)
		if err != nil {
			return measurement{}, err
		}
		took, isExact := last.alone(runtime.GOMAXPROCS(0))
		all = append(all, took)
		if isExact {
			exact = append(exact, took)
		} else {
			backoff.Sleep(ctx, min(last.Took, time.Second)) // a GPU has no priorities, so the callers get it back for as long
		}
	}
	timing := measurement{overlapped: len(exact) < len(all)}
	timing.Timing = protocol.Timing{Backend: last.Backend, Device: last.Device, Estimated: len(exact) < fewestRuns}
	latency := stats.Quantile(exact, 0.25)
	if timing.Estimated && last.Backend == worker.CPU {
		latency = slices.Min(all) // threads that spin for a starved one only ever add CPU time
	} else if timing.Estimated {
		latency = stats.Quantile(all, 0.25)
	}
	timing.LatencyMs = float64(max(latency, time.Microsecond)) / float64(time.Millisecond)
	return timing, nil
}

func hasEnough(exact, all int, spent time.Duration) bool {
	return exact >= mostRuns || exact >= fewestRuns && spent >= enoughTime || all >= fewestRuns && spent >= searchTime
}

// run waits for a gap between the requests of every release, and then for an idle turn.
func (w *stopwatch) run(ctx context.Context) (l lap, err error) {
	call := worker.Call{Inputs: w.inputs}
	if w.isLanguage { // each call adds one token to those that the slot holds
		call = worker.Call{Slice: chat.DefaultSlice, Steps: []chat.Step{{Tokens: make([]int32, 1+w.runs%longestSequence)}}}
	}
	w.runs++
	waiting, cancel := context.WithTimeoutCause(ctx, gapPatience, errTooBusy)
	defer cancel()
	if err := w.device.AwaitQuiet(waiting); err != nil {
		return l, err
	}
	refusal := w.scheduler.Do(waiting, schedule.Job{Priority: schedule.Idle}, func(turn schedule.Turn) {
		pid := w.workers.State().PID
		waited := waitingTime(pid)
		before := cpuTime(pid)
		l.Result, err = w.workers.Run(ctx, turn, call, false)
		l.cpu = max(cpuTime(pid)-before, 0)
		l.waited = max(waitingTime(pid)-waited, 0)
	})
	return l, cmp.Or(refusal, err)
}

// cpuTime reads another process's clock, which is finer than the ticks in /proc. It is zero if there is no such process.
func cpuTime(pid int) time.Duration {
	const scheduledTime = 2 // CPUCLOCK_SCHED, as in clock_getcpuclockid(3)
	var now unix.Timespec
	if pid == 0 || unix.ClockGettime(^int32(pid)<<3|scheduledTime, &now) != nil {
		return 0
	}
	return time.Duration(now.Nano())
}

// waitingTime sums how long a process's threads have been ready to run without a processor. It is zero if the kernel does not count that.
func waitingTime(pid int) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // the pattern is valid
	for _, file := range files {
		var ran, waited int64
		text, _ := os.ReadFile(file) // a thread that has ended counts for nothing
		_, _ = fmt.Sscan(string(text), &ran, &waited)
		total += time.Duration(waited)
	}
	return total
}
