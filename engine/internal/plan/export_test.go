package plan

// TrustsPlaceholders reports that nothing has read one of the model's placeholders.
func (r *Runner) TrustsPlaceholders() bool { return !r.family.distrusted }
