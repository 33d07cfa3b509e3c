package roster

import (
	"math"
	"slices"
	"time"

	"edged/internal/protocol"
)

const (
	// A model counts as busy for this long after a request.
	busyLasts = 5 * time.Minute
	// It counts as failing while this many of its recent requests have failed, and this share.
	leastFailures, leastFailingShare = 3, 0.05
	recentSpan                       = 2 * time.Minute
)

// activity is what successive reports show of one model's traffic.
type activity struct {
	lastRequest      time.Time
	requests, errors float64 // older ones count for less and less
}

func (a activity) failing() bool {
	return a.errors >= leastFailures && a.errors >= leastFailingShare*a.requests
}

func (d *device) noteActivity(before protocol.Report, since time.Duration) {
	kept, all := math.Exp(-float64(since)/float64(recentSpan)), make(map[string]activity, len(d.Status.Models))
	for _, m := range d.Status.Models {
		a, requests, errors := d.activity[m.Name], m.Requests, m.Errors
		if i := slices.IndexFunc(before.Models, func(was protocol.ModelReport) bool { return was.Digest == m.Digest }); i < 0 {
			a.requests, a.errors = 0, 0 // those were another release's
		} else if was := before.Models[i]; was.Requests <= requests && was.Errors <= errors { // or else the device has restarted
			requests, errors = requests-was.Requests, errors-was.Errors
		}
		if a.requests, a.errors = kept*a.requests+float64(requests), kept*a.errors+float64(errors); requests > 0 {
			a.lastRequest = d.LastSeen
		}
		all[m.Name] = a
	}
	d.activity = all
}

// isBusy reports whether the model, or with no name any model, has had requests of late.
func (d *device) isBusy(model string) bool {
	for name, a := range d.activity {
		if (name == model || model == "") && time.Since(a.lastRequest) < max(busyLasts, d.patience()) {
			return true
		}
	}
	return false
}
