package serving

// Task names the task of the release, which decides how a request's body is read.
func (l *Lease) Task() string { return l.release.Task }
