package problem

import (
	"math"
	"slices"
	"strings"
	"time"

	"edged/internal/human"
	"edged/internal/protocol"
)

const (
	lowDiskBytes     = 256 << 20
	fullDiskBytes    = 16 << 20
	lowMemoryPercent = 5

	// A model is failing while this many of its recent requests have failed, and this share.
	leastFailures     = 3
	leastFailingShare = 0.05
	recentSpan        = 2 * time.Minute
)

// InReport finds the problems that a device's figures show. A device applies it to itself,
// and the controller to a device that lists none, so that both go by the same thresholds.
func InReport(r protocol.Report, traffic Traffic) (found []Problem) {
	if r.Throttled {
		found = append(found, New(Throttled, "", "the board is throttling itself"))
	}
	if r.TemperatureC != nil && r.LimitC != nil && *r.TemperatureC >= *r.LimitC {
		found = append(found, New(Hot, "", "the board is at %.1f °C, and its limit is %.0f °C", *r.TemperatureC, *r.LimitC))
	}
	for _, m := range r.Models {
		if traffic[m.Name].failing() {
			found = append(found, New(Errors, m.Name, "requests to %s are failing", m.Name))
		}
		if m.Fallback {
			found = append(found, New(Fallback, m.Name, "%s stepped down to %s", m.Name, m.Variant))
		}
	}
	if r.DiskTotalBytes > 0 && r.DiskFreeBytes < fullDiskBytes {
		found = append(found, New(DiskFull, "", "only %s of disk is free", human.Bytes(r.DiskFreeBytes)))
	}
	if r.DiskTotalBytes > 0 && r.DiskFreeBytes < lowDiskBytes {
		found = append(found, New(Disk, "", "only %s of disk is free", human.Bytes(r.DiskFreeBytes)))
	}
	if r.MemoryTotalBytes > 0 && r.MemoryUsedBytes > r.MemoryTotalBytes/100*(100-lowMemoryPercent) {
		found = append(found, New(Memory, "", "under %d%% of memory is free", lowMemoryPercent))
	}
	return found
}

// InUpdates finds the updates that were refused or have failed.
func InUpdates(updates []protocol.Update) (found []Problem) {
	for _, u := range updates {
		if u.State != protocol.Refused && u.State != protocol.Failed {
			continue
		}
		state := u.State
		if u.RolledBack {
			state = "rolled back"
		}
		found = append(found, New(Update, u.Model, "%s %s: %s", strings.TrimSpace(u.Model+" "+u.Version), state, u.Reason))
	}
	return found
}

// Traffic is what successive reports show of each model's requests, by its name.
type Traffic map[string]Recent

// Recent counts a model's requests, the older ones for less and less.
type Recent struct {
	LastRequest      time.Time
	requests, errors float64
}

// Requests returns that count.
func (r Recent) Requests() float64 { return r.requests }

func (r Recent) failing() bool {
	return r.errors >= leastFailures && r.errors >= leastFailingShare*r.requests
}

// Next adds the report made at now to the traffic up to the one before it, which was made at then.
func (t Traffic) Next(before, after []protocol.ModelReport, then, now time.Time) Traffic {
	weight := math.Exp(-float64(now.Sub(then)) / float64(recentSpan))
	next := make(Traffic, len(after))
	for _, m := range after {
		recent := t[m.Name]
		requests, errors := m.Requests, m.Errors
		i := slices.IndexFunc(before, func(was protocol.ModelReport) bool { return was.Name == m.Name && was.Digest == m.Digest })
		switch {
		case i < 0: // the earlier counts were another release's
			recent.requests = 0
			recent.errors = 0
		case before[i].Requests <= requests && before[i].Errors <= errors: // otherwise the device has restarted
			requests -= before[i].Requests
			errors -= before[i].Errors
		}
		recent.requests = weight*recent.requests + float64(requests)
		recent.errors = weight*recent.errors + float64(errors)
		if requests > 0 {
			recent.LastRequest = now
		}
		next[m.Name] = recent
	}
	return next
}
