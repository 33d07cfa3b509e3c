package roster

import "time"

// problemGrace is how long a device has to take a new assignment before a problem that it already had counts against that one.
const problemGrace = 10 * time.Second

// earlierProblem is what a device was reporting when its assignment last changed.
type earlierProblem struct {
	text  string
	until time.Time
}

// refusal is the device's problem, unless that may still be about the assignment before, such as one signed by a restored key.
func (d *device) refusal() string {
	problem := d.problem()
	if problem == d.earlier.text && d.LastSeen.Before(d.earlier.until) {
		return ""
	}
	return problem
}
