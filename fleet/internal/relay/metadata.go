package relay

import (
	"time"

	"edged/internal/protocol"
)

const (
	// A device whose roots the repository could not use is asked for them again after this long.
	askAgainAfter = time.Minute
	// One device's roots are enough, so few are asked at a time.
	rootsQueue = 16
)

// rootsAsked is the last request for a device's roots.
type rootsAsked struct {
	from     int64
	at       time.Time
	answered bool
}

type rootsRequest struct {
	device string
	protocol.AskRoots
}

// heardMetadata gives the repository the versions that a device holds, and asks for any roots that a restore has lost.
func (s *session) heardMetadata(device string, q *quota, held protocol.Metadata) {
	// Checking roots is slow, so only one answer to each request counts.
	if q.asked.from == 0 || q.asked.answered {
		held.Roots = nil
	}
	if len(held.Roots) > 0 {
		q.asked.answered = true
	}
	from, err := s.Repository.Report(held)
	if err != nil && q.reports.Allow() {
		s.Log.Error("cannot bring the repository past what a device holds", "device", device, "error", err)
	}
	if from == 0 && len(held.Roots) > 0 {
		s.Log.Warn("a device has handed back a change of keys that the controller lacked; the next push, or 'edgectl keys recover', completes that", "device", device)
	}
	if from == 0 || from <= q.asked.from && time.Since(q.asked.at) < askAgainAfter {
		return
	}
	select {
	case s.rootsRequests <- rootsRequest{device, protocol.AskRoots{From: from}}:
		q.asked = rootsAsked{from: from, at: time.Now()}
	default: // its next report asks again
	}
}
