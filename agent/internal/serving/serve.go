package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/worker"
)

const (
	// A request that pacing would hold longer than this is refused instead.
	maxPacedWait = 30 * time.Second
	// If deadlines are refused this long with nothing run, one request runs anyway, in case the estimate is stale.
	probeAfter = 5 * time.Second
)

var errDeadline = worker.Unavailable{Cause: errors.New("the request's deadline passed while it waited: allow it longer, or send fewer at once")}

// attempt is one try of a request on one variant.
type attempt struct {
	variant    int
	hasLighter bool // to go to, should this one run out of memory
	backend    string
	took       time.Duration // of running

	own  time.Duration // as in worker.Result
	size int           // in elements, or for a language model in tokens
	runs int
	// allowance is how many times the latency budget a request this much larger than an ordinary one may take.
	allowance float64
}

// plan is how a request sets out.
type plan struct {
	variant  int
	pinned   bool
	diverted bool          // to a lighter variant, to keep to the budget
	expected time.Duration // of running
}

// serve answers on the variant that the governor and the caller's wishes allow, or else on the
// nearest that takes the request, and goes on to a lighter one if that runs out of memory.
func (l *Lease) serve(ctx context.Context, takes func(variant int) error, do func(context.Context, *attempt) error) (Origin, error) {
	r, began := l.release, time.Now()
	restarts := r.restarts.Load()
	if !l.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, l.deadline, errDeadline)
		defer cancel()
	}
	l.registry.wake()
	p, err := l.plan(began, takes)
	if err != nil {
		return Origin{}, err
	}
	a := attempt{variant: p.variant}
	for {
		lighter, mismatch := l.nearest(a.variant+1, a.variant+1, takes)
		a.hasLighter = mismatch == nil && lighter > a.variant
		if err = do(ctx, &a); !a.hasLighter || !errors.Is(err, worker.ErrNoMemory) {
			break
		}
		a = attempt{variant: lighter}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errDeadline
	}
	l.record(p, a, began, err, r.restarts.Load() != restarts)
	return Origin{r.Name, r.Version, r.Variants[a.variant].Name, a.backend, r.spaceName()}, err
}

// nearest is the variant closest to wanted that takes the request: lighter ones first, then better ones up to best.
func (l *Lease) nearest(wanted, best int, takes func(int) error) (variant int, err error) {
	for i := range l.lowest - best + 1 {
		if variant = wanted + i; variant > l.lowest {
			variant = l.lowest - i
		}
		mismatch := takes(variant)
		if mismatch == nil {
			return variant, nil
		}
		err = cmp.Or(err, mismatch)
	}
	return 0, err
}

func (l *Lease) plan(now time.Time, takes func(int) error) (p plan, err error) {
	r := l.release
	chosen, pinned := r.serving(l.pin)
	if chosen, err = l.nearest(min(chosen-r.skipped, l.lowest), 0, takes); err != nil {
		return p, err
	}
	lightest := chosen
	for !pinned && lightest < l.lowest && takes(lightest+1) == nil {
		lightest++
	}
	ladder, running := r.expectations(), r.workers.Running()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent.Arrived++
	wait, pacing := l.registry.pacer.Stretch(max(r.backlog-running, 0))
	variant, inBudget := ladder.WithinBudget(chosen, lightest, wait, r.LatencyBudget)
	p = plan{variant: variant, pinned: pinned, diverted: variant != chosen}
	if pacing && !inBudget && r.backlog > 0 && l.registry.shed.Load() {
		return p, worker.Unavailable{Retry: wait, Cause: fmt.Errorf(
			"the board is too hot, so requests are paced, and this one would wait %s and miss the latency budget of %s", rounded(wait), r.LatencyBudget)}
	}
	if pacing && wait > maxPacedWait {
		return p, worker.Unavailable{Retry: wait - maxPacedWait/2,
			Cause: fmt.Errorf("the board is too hot, so requests are paced, and this one would wait %s", wait.Round(time.Second))}
	}
	if left := l.deadline.Sub(now); !l.deadline.IsZero() {
		var fits bool
		if p.variant, fits = ladder.Fit(p.variant, lightest, wait, left); !fits && !r.dueForProbe(now) {
			return p, worker.Unavailable{Retry: wait, Cause: fmt.Errorf("%s cannot answer within the %s left of the request's deadline: %s runs for about %s, after a wait of %s",
				r.Name, rounded(max(left, 0)), r.Variants[p.variant].Name, rounded(ladder[p.variant]), rounded(wait))}
		}
	}
	p.expected, r.refusedSince = ladder[p.variant], time.Time{}
	r.backlog += p.expected
	return p, nil
}

func rounded(d time.Duration) time.Duration { return d.Round(10 * time.Microsecond) }

// expectations are the governor's, or the trial runs' until it has seen this release.
func (r *release) expectations() governor.Ladder {
	if learned := r.choice.Load().Latency; learned != nil {
		return learned[r.skipped:]
	}
	ladder := make(governor.Ladder, len(r.variants))
	for i, v := range r.variants {
		ladder[i] = v.Trial
	}
	return ladder
}

func (r *record) dueForProbe(now time.Time) bool {
	if r.refusedSince.IsZero() {
		r.refusedSince = now
	}
	return now.Sub(r.refusedSince) >= probeAfter
}

// record leaves out callers' mistakes, hang-ups and deadlines, which say nothing against the release.
// A delay that a lost worker caused is no reason for a lighter variant.
func (l *Lease) record(p plan, a attempt, began time.Time, outcome error, disturbed bool) {
	r, now := l.release, time.Now()
	variant, took := r.skipped+a.variant, now.Sub(began)
	rung := &r.rungs[variant]

	r.mu.Lock()
	if r.backlog -= p.expected; outcome == nil {
		rung.answered, rung.took = rung.answered+1, rung.took+a.took
	}
	if outcome == nil && !disturbed {
		r.recent.Answered, r.recent.Slowest = r.recent.Answered+1, max(r.recent.Slowest, took)
		if p.diverted || r.LatencyBudget > 0 && took > r.LatencyBudget {
			r.recent.Late++
		}
	}
	r.mu.Unlock()

	l.testify(p, a, outcome)
	if !isEvidence(outcome) {
		return
	}
	if r.requests.Add(1) == 1 {
		defer l.registry.changed() // so that the fleet need not wait an interval for a new release's first latency
	}
	if outcome != nil {
		r.failures.Add(1)
		return
	}
	rung.requests.Add(1)
	rung.latency.Observe(now, took)
	r.latency.Observe(now, took)
}
