package plan

// TrustsStandIns reports that nothing has read one of the model's stand-ins.
func (r *Runner) TrustsStandIns() bool { return !r.family.distrusted }
