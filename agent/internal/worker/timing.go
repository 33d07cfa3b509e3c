package worker

import (
	"context"
	"encoding/gob"
	"time"

	"edged/engine"
)

const (
	// besideTimingLimit is engine.Timing's Limit for a worker that loads while another answers.
	besideTimingLimit = 3 * time.Minute
	// timingQueuePatience is how long a model that nothing answers for waits for another's timing to end.
	timingQueuePatience = 10 * time.Second
)

// onlooker follows a worker's loading. Any function may be nil.
type onlooker struct {
	// delay hears, perhaps many times, that the worker is timing a model or has long been compiling.
	delay func()
	// quiet returns when timed runs may begin, and end is called after them.
	quiet func() (end func())
	// unhurried reports that another worker answers by now, so nobody waits for this one.
	unhurried func() bool
}

func (o onlooker) isUnhurried() bool { return o.unhurried != nil && o.unhurried() }

func (o onlooker) delayed() {
	if o.delay != nil {
		o.delay()
	}
}

func (o onlooker) askForQuiet() (end func()) {
	if o.quiet == nil {
		return func() {}
	}
	return o.quiet()
}

// relay is the onlooker inside a worker process, which passes everything on to the daemon.
func relay(in *gob.Decoder, out *replier) onlooker {
	return onlooker{
		delay: func() { out.tell(timingBegins) },
		quiet: func() func() {
			out.tell(wantsQuiet)
			_ = in.Decode(&request{}) // if the daemon has hung up, the reply fails
			return func() { out.tell(quietEnds) }
		},
	}
}

// Timing is how the engine tells the Supervisor that it is timing the back ends.
func (spec Spec) Timing() *engine.Timing {
	return &engine.Timing{
		Limit:     spec.TimingLimit,
		PreferGPU: spec.PreferGPU,
		Unstored:  spec.Background, // its low priority slows the CPU
		Begins:    spec.onlooker.delayed,
		Alone: func(timedRuns func()) {
			defer spec.onlooker.askForQuiet()()
			timedRuns()
		},
	}
}

// overseeTiming has a worker that times its models wait until no other does, since the other's compiling
// would slow its runs. The caller must call end once the worker is ready to serve.
func (s *Supervisor) overseeTiming(ctx context.Context, spec *Spec) (end func()) {
	if s.Timing == nil || spec.Background {
		return func() {}
	}
	asked, hasPlace := false, false
	inner, isBeside := spec.onlooker, spec.TimingLimit == besideTimingLimit
	spec.onlooker.quiet = func() func() {
		if !asked {
			asked = true
			var impatient <-chan time.Time
			if !isBeside {
				impatient = time.After(timingQueuePatience)
			}
			select {
			case s.Timing <- struct{}{}:
				hasPlace = true
			case <-impatient:
			case <-ctx.Done():
			}
		}
		if inner.quiet != nil {
			return inner.quiet()
		}
		return s.quiet(ctx, false)
	}
	return func() {
		if hasPlace {
			<-s.Timing
		}
	}
}

func (s *Supervisor) quiet(ctx context.Context, inBackground bool) (end func()) {
	if s.Quiet == nil {
		return func() {}
	}
	return s.Quiet(ctx, inBackground)
}
