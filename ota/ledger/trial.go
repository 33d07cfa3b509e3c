package ledger

import "slices"

// Trials lists the releases that should serve, and have yet to pass their trial.
func (l *Ledger) Trials() (trials []Assigned) {
	for _, name := range l.Models() {
		if wanted, _ := l.slot(name).wanted(); wanted.OnTrial {
			trials = append(trials, wanted.Assigned)
		}
	}
	return trials
}

// Pass ends a release's trial.
func (l *Ledger) Pass(r Release) {
	l.force(r.Name, func(held *slot) {
		i := held.find(r)
		if i < 0 || held.History[i].Void {
			return
		}
		held.History[i].OnTrial = false
		held.stopCounting(r)
		if !held.History[0].Void {
			held.trim()
		}
	})
}

// Start notes that a release which has not passed a trial is about to be loaded.
// It returns how many earlier runs did so, and ended without Stop.
func (l *Ledger) Start(a Assigned) (interrupted int) {
	l.force(a.Name, func(held *slot) {
		if !held.Starting.same(a) {
			held.Starting = a
			held.Starts = 0
		}
		interrupted = held.Starts
		held.Starts++
	})
	return interrupted
}

// Stop undoes Start: edged is stopping cleanly, or has outlived the attempt.
func (l *Ledger) Stop(r Release) {
	l.force(r.Name, func(held *slot) { held.stopCounting(r) })
}

// Reject records a failure. The device never goes back to that release, and leaves it as soon as it can.
func (l *Ledger) Reject(f Failure) {
	l.force(f.Name, func(held *slot) {
		others := slices.DeleteFunc(held.Failures, func(old Failure) bool { return old.Release == f.Release })
		held.Failures = remember(others, f)
		held.stopCounting(f.Release)
		if i := held.find(f.Release); i >= 0 {
			held.void(i)
		}
	})
}

// Explain replaces the record of a failure with one that says more.
func (l *Ledger) Explain(f Failure) {
	l.force(f.Name, func(held *slot) {
		for i, old := range held.Failures {
			if old.Assigned == f.Assigned {
				held.Failures[i] = f
			}
		}
	})
}

// Failed returns the record of a release's failure under this order, if it has one.
func (l *Ledger) Failed(a Assigned) (Failure, bool) {
	for _, f := range l.slot(a.Name).Failures {
		if f.same(a) && (f.Gate == "" || !a.AnyAnswers) {
			return f, true
		}
	}
	return Failure{}, false
}
