package placement

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// A back end runs until it has had this long, or this many runs. That lets a GPU raise its clocks.
	timingLength = 150 * time.Millisecond
	timingRuns   = 20
	// Runs that take this many times as long as the other back end's are not repeated.
	hopelessRatio = 3
	// DefaultTimingLimit suits a person who waits for the model to open.
	DefaultTimingLimit = 30 * time.Second
)

// errOutOfTime ends the timing of a GPU.
var errOutOfTime = errors.New("the time for timing the GPU is up")

// abandoned counts the calls into the driver that have outlasted their limit, and have yet to return.
var abandoned atomic.Int32

// Timing is engine.Timing.
type Timing struct {
	Limit     time.Duration
	Begins    func()
	Alone     func(timedRuns func())
	PreferGPU bool
	Unstored  bool
}

// timing fills in the defaults.
func (o Options) timing() (t Timing) {
	if o.Timing != nil {
		t = *o.Timing
	}
	t.Limit = cmp.Or(t.Limit, DefaultTimingLimit)
	return t
}

// onceOpen leaves out what holds only while the model opens. Any later timing keeps a request waiting.
func (o Options) onceOpen() Options {
	t := o.timing()
	o.Timing = &Timing{Limit: min(t.Limit, DefaultTimingLimit), PreferGPU: t.PreferGPU, Unstored: t.Unstored}
	return o
}

// stopwatch times one model on both back ends. A compile cannot be interrupted, so the GPU's
// work is done in another goroutine, which is left behind if it outlasts the limit.
type stopwatch struct {
	Timing
	now      func() time.Time
	deadline time.Time     // set when the GPU's work begins
	expired  atomic.Bool   // the driver's goroutines read it
	leftOver chan struct{} // closed when the work that was left behind ends
}

func newStopwatch(options Options) *stopwatch {
	return &stopwatch{Timing: options.timing(), now: time.Now}
}

// begin may be called more than once.
func (w *stopwatch) begin() {
	if w.Begins != nil {
		w.Begins()
		w.Begins = nil
	}
}

// giveUp is vulkan.Accelerator.GiveUp, so that work which was left behind starts no further compile.
func (w *stopwatch) giveUp() error {
	if w.expired.Load() {
		return errOutOfTime
	}
	return nil
}

// measurement is some work that returns how long it took.
type measurement func() (time.Duration, error)

// executor decides where, and for how long, a measurement runs.
type executor func(measurement) (time.Duration, error)

func unlimited(measure measurement) (time.Duration, error) { return measure() }

// limited is the executor for work on the GPU. After errOutOfTime, what the work uses must be freed through release.
func (w *stopwatch) limited(measure measurement) (time.Duration, error) {
	if w.deadline.IsZero() {
		w.deadline = time.Now().Add(w.Limit)
		// The model before this one has shown what the driver's compiler is like.
		w.expired.Store(abandoned.Load() > 0)
	}
	if w.expired.Load() {
		return 0, errOutOfTime
	}
	var took time.Duration
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		took, err = measure()
	}()
	select {
	case <-done:
		return took, err
	case <-time.After(time.Until(w.deadline)):
	}
	w.expired.Store(true)
	w.leftOver = done
	abandoned.Add(1)
	w.release(func() { abandoned.Add(-1) })
	return 0, errOutOfTime
}

// release calls free as soon as no work that was left behind can be using what it frees.
func (w *stopwatch) release(free func()) {
	if w.leftOver == nil {
		free()
		return
	}
	go func() {
		<-w.leftOver
		free()
	}()
}

// time returns the least time of a run, and that of the first, which compiles. It gives up on runs slower than hopeless.
func (w *stopwatch) time(execute executor, run func() error, hopeless time.Duration) (least, first time.Duration, err error) {
	once := func() (time.Duration, error) {
		start := w.now()
		err := run()
		return w.now().Sub(start), err
	}
	first, err = execute(once)
	if err != nil {
		return 0, first, err
	}
	asked := time.Now()
	timedRuns := func() {
		if !w.deadline.IsZero() { // waiting for quiet is not the GPU's doing
			w.deadline = w.deadline.Add(time.Since(asked))
		}
		least, err = execute(func() (time.Duration, error) { return leastOf(once, hopeless) })
	}
	if w.Alone != nil {
		w.Alone(timedRuns)
	} else {
		timedRuns()
	}
	return min(least, first), first, err
}

func leastOf(once measurement, hopeless time.Duration) (time.Duration, error) {
	const leastRuns = 3
	least := time.Duration(math.MaxInt64)
	var total time.Duration
	for runs := range timingRuns {
		if total >= timingLength && (runs >= leastRuns || least > hopeless || least > time.Second) {
			break
		}
		took, err := once()
		if err != nil {
			return 0, err
		}
		least = min(least, took)
		total += took
	}
	return least, nil
}

func inMilliseconds(d time.Duration) string {
	ms := float64(d) / float64(time.Millisecond)
	return strconv.FormatFloat(ms, 'f', max(0, 1-int(math.Floor(math.Log10(max(ms, 1e-3))))), 64) + " ms"
}
