package plan

// rangeChecker is a Program that may compute in fp16.
type rangeChecker interface{ OutOfRange() bool }

// OutOfRange reports whether the latest request's numbers were too large or too small for the accelerator's precision.
// Its outputs, or its error, are then not to be believed.
func (r *Runner) OutOfRange() bool {
	if len(r.plans) == 0 {
		return false
	}
	current := r.plans[0]
	for _, s := range current.stages {
		checker, checks := s.program.(rangeChecker)
		if checks && checker.OutOfRange() {
			return true
		}
	}
	for _, c := range current.calls {
		if c.outOfRange {
			return true
		}
	}
	return current.rest != nil && current.rest.OutOfRange()
}
