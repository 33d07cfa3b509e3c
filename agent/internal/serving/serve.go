package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
)

var errDeadline = worker.Unavailable{Cause: errors.New("the request's deadline passed while it waited: allow it longer, or send fewer at once")}

// attempt is one try of a request on one variant.
type attempt struct {
	job        schedule.Job
	variant    int
	hasLighter bool // to go to, should this one run out of memory
	backend    string
	took       time.Duration // of running

	own  time.Duration // as in worker.Result
	size int           // in elements, or for a language model in tokens
	runs int
	// allowance is how many times the latency budget a request this much larger than an ordinary one may take.
	allowance float64
	// sizedByRelease reports that the release and not the caller chose the size, as when it scales an image to its input.
	sizedByRelease bool
}

// plan is how a request sets out.
type plan struct {
	schedule.Plan
	pinned bool
}

// serve answers on the variant that the governor and the caller's wishes allow, or else on the
// nearest that takes the request, and goes on to a lighter one if that runs out of memory.
func (l *Lease) serve(ctx context.Context, takes func(variant int) error, do func(context.Context, *attempt) error) (Origin, error) {
	r, began := l.release, time.Now()
	restarts := r.restarts.Load()
	if !l.job.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, l.job.Deadline, errDeadline)
		defer cancel()
	}
	l.registry.wake()
	p, err := l.plan(takes)
	if err != nil {
		return Origin{}, err
	}
	defer r.scheduler.Finish(p.Plan)
	a := attempt{job: l.job, variant: p.Variant}
	for {
		lighter, mismatch := l.nearest(a.variant+1, a.variant+1, takes)
		a.hasLighter = mismatch == nil && lighter > a.variant
		err = do(ctx, &a)
		if !a.hasLighter || !errors.Is(err, worker.ErrNoMemory) {
			break
		}
		a = attempt{job: a.job, variant: lighter}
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
		variant = wanted + i
		if variant > l.lowest {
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

func (l *Lease) plan(takes func(int) error) (p plan, err error) {
	r := l.release
	chosen, pinned := r.arriving(l.pin)
	chosen, err = l.nearest(min(chosen-r.skipped, l.lowest), 0, takes)
	if err != nil {
		r.dismiss()
		return p, err
	}
	lightest := chosen
	for !pinned && lightest < l.lowest && takes(lightest+1) == nil {
		lightest++
	}
	demand := schedule.Demand{Ladder: r.expectations(), Chosen: chosen, Lightest: lightest, Deadline: l.job.Deadline}
	p = plan{r.scheduler.Admit(demand), pinned}
	return p, l.refusal(p.Plan)
}

// refusal words the scheduler's, and is nil for a request that was admitted.
func (l *Lease) refusal(p schedule.Plan) error {
	r := l.release
	var cause error
	why := "the board is too hot"
	if p.ForPower {
		why = "the board is at its power budget"
	}
	switch p.Refusal {
	case schedule.Admitted:
		return nil
	case schedule.Shed:
		cause = fmt.Errorf("%s, so requests are paced, and this one would wait %s and miss the latency budget of %s",
			why, rounded(p.Wait), r.LatencyBudget)
	case schedule.PacedTooLong:
		cause = fmt.Errorf("%s, so requests are paced, and this one would wait %s", why, p.Wait.Round(time.Second))
	case schedule.TooLate:
		cause = fmt.Errorf("%s cannot answer within the %s left of the request's deadline: %s runs for about %s, after a wait of %s",
			r.Name, rounded(max(time.Until(l.job.Deadline), 0)), r.Variants[p.Variant].Name, rounded(p.Expected), rounded(p.Wait))
	}
	return worker.Unavailable{Cause: cause, Retry: p.Retry}
}

func rounded(d time.Duration) time.Duration { return d.Round(10 * time.Microsecond) }

// expectations are the governor's, or the warm-ups' until it has seen this release.
func (r *release) expectations() governor.Ladder {
	if learned := r.choice.Load().Latency; learned != nil {
		return learned[r.skipped:]
	}
	ladder := make(governor.Ladder, len(r.variants))
	for i, v := range r.variants {
		ladder[i] = v.WarmUp()
	}
	return ladder
}

// record leaves out callers' mistakes, hang-ups and deadlines, which say nothing against the release.
// A delay that a lost worker caused is no reason for a lighter variant.
func (l *Lease) record(p plan, a attempt, began time.Time, outcome error, disturbed bool) {
	r, now := l.release, time.Now()
	variant, took := r.skipped+a.variant, now.Sub(began)
	rung := &r.rungs[variant]

	r.mu.Lock()
	if outcome == nil {
		rung.answered++
		rung.took += a.took
	}
	if outcome == nil && !disturbed {
		r.recent.Answered++
		r.recent.Slowest = max(r.recent.Slowest, took)
		if p.Diverted || r.LatencyBudget > 0 && took > r.LatencyBudget {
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
