package devices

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

// activityAfter adds a new report to what is known of each model's traffic.
func (d *Device) activityAfter(report protocol.Report, now time.Time) map[string]activity {
	decay := math.Exp(-float64(now.Sub(d.LastSeen)) / float64(recentSpan))
	all := make(map[string]activity, len(report.Models))
	for _, m := range report.Models {
		a := d.activity[m.Name]
		var earlier protocol.ModelReport
		i := slices.IndexFunc(d.Status.Models, func(was protocol.ModelReport) bool { return was.Digest == m.Digest })
		if i >= 0 {
			earlier = d.Status.Models[i]
		} else {
			a = activity{lastRequest: a.lastRequest} // the counts were another release's
		}
		if earlier.Requests > m.Requests || earlier.Errors > m.Errors {
			earlier = protocol.ModelReport{} // the device has restarted
		}
		a.requests = decay*a.requests + float64(m.Requests-earlier.Requests)
		a.errors = decay*a.errors + float64(m.Errors-earlier.Errors)
		if m.Requests > earlier.Requests {
			a.lastRequest = now
		}
		all[m.Name] = a
	}
	return all
}

// IsBusy reports whether the model, or with no name any model, has had requests of late.
func (d *Device) IsBusy(model string, now time.Time) bool {
	for name, a := range d.activity {
		if (name == model || model == "") && now.Sub(a.lastRequest) < max(busyLasts, d.Patience()) {
			return true
		}
	}
	return false
}
