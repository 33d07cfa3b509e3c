package plan

// Count adds r's memory to tallies, by identity, so that what several Runners share is counted once.
func (r *Runner) Count(onHost, onAccelerator map[any]int) { r.count(onHost, onAccelerator) }
