package link

import (
	"time"

	"edged/internal/protocol"
)

const (
	firstWindow = 2
	// The window grows until this many answers wait in queues, which is what a cut link loses beyond those in flight.
	maxQueued = 16
	// It shrinks when they wait longer than this, so that on a slow link keep-alives are not stuck behind a megabyte of model.
	maxWait = time.Second

	firstTimeout, leastTimeout, longestTimeout = 2 * time.Second, time.Second, 20 * time.Second
)

// window sizes itself by delay and not by loss, so it fills a long link, and a lossy one, without flooding a slow one.
type window struct {
	requests          float64
	fastest, smoothed time.Duration // round trips
	timeout           time.Duration
}

func newWindow() window { return window{requests: firstWindow, timeout: firstTimeout} }

func (w *window) size() int { return int(w.requests) }

// answered takes one round trip, and how many requests were open.
func (w *window) answered(took time.Duration, open int) {
	took = max(took, time.Microsecond)
	if w.fastest == 0 {
		w.fastest, w.smoothed = took, took
	}
	w.fastest = min(w.fastest, took)
	w.smoothed += (took - w.smoothed) / 4
	w.timeout = min(max(leastTimeout, 2*max(w.smoothed, took)), longestTimeout)
	wait := took - w.fastest
	switch queued := w.requests * float64(wait) / float64(took); {
	case wait > maxWait:
		w.requests = max(w.requests/2, 1)
	case queued > maxQueued:
		w.requests -= 0.5
	case 2*open >= w.size(): // a window that is not in use proves nothing
		w.requests = min(w.requests+0.5, protocol.MaxWindow)
	}
}

// stalled is for when nothing has come for a whole timeout.
func (w *window) stalled(timeout time.Duration) {
	w.requests = max(w.requests/2, 1)
	w.timeout = min(max(w.timeout, 2*timeout), longestTimeout)
}
