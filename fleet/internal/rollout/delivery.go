package rollout

import (
	"slices"
	"time"

	"edged/fleet/internal/devices"
)

const (
	// problemGrace is how long a device has to take a new assignment before a problem that it already had counts against that one.
	problemGrace = 10 * time.Second
	// A higher sequence is a lie, meant to use the numbers up.
	maxSequence = 1 << 62
)

// Device is what a device last reported, and what it was last sent.
type Device struct {
	*devices.Device
	Sent *Delivery // empty, but not nil, until its first report since the controller started
}

// Delivery is an assignment as it was sent. It is replaced, and never changed.
type Delivery struct {
	Assignment
	Sequence int64

	// earlierProblem is what the device was reporting when this was sent.
	earlierProblem string
	graceEnds      time.Time
}

// Reassign returns d with the assignment that it should have, and whether that needs a new sequence and sending.
// An offline device is left as it is until it reports.
func (s State) Reassign(d Device) (next Device, changed bool) {
	if !d.Online {
		return d, false
	}
	assignment := s.assignmentFor(d)
	changed = !assignment.sameOrders(d.Sent.Assignment)
	if !changed && slices.Equal(assignment.rollouts, d.Sent.rollouts) {
		return d, false
	}
	sent := *d.Sent
	sent.Assignment = assignment
	d.Sent = &sent
	return d, changed
}

// Renumber returns d with a sequence of at least number. It passes what the device holds, even where the counter will not follow it that far.
func (d Device) Renumber(number int64, now time.Time) Device {
	sequence := max(d.Sent.Sequence+1, number)
	if d.Status.Sequence < maxSequence {
		sequence = max(sequence, d.Status.Sequence+1)
	}
	d.Sent = &Delivery{Assignment: d.Sent.Assignment, Sequence: sequence, earlierProblem: d.Status.Problem, graceEnds: now.Add(problemGrace)}
	return d
}

// Acknowledged reports whether the device has accepted what it was last sent.
func (d Device) Acknowledged() bool { return d.Status.Assigned && d.Status.Sequence == d.Sent.Sequence }

// problem says why the device rejects its assignment, if it does.
func (d Device) problem() string {
	if !d.Online || d.Acknowledged() {
		return ""
	}
	return d.Status.Problem
}

// refusal is the device's problem, unless that may still be about the assignment before, such as one signed by a restored key.
func (d Device) refusal() string {
	problem := d.problem()
	if problem == d.Sent.earlierProblem && d.LastSeen.Before(d.Sent.graceEnds) {
		return ""
	}
	return problem
}
