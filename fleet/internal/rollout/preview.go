package rollout

import (
	"fmt"
	"slices"
	"time"

	"edged/agent/governor"
	"edged/fleet/internal/api"
	"edged/internal/human"
	"edged/ota"
)

// Preview says what Start would do. cost gives the bytes that a device needs beyond the releases that it serves.
func Preview(s State, fleet Fleet, request api.RolloutRequest, cost func(held []ota.Release) int64, now time.Time) (api.Preview, error) {
	ro, err := s.requested(fleet, request, now)
	if err != nil {
		return api.Preview{}, err
	}
	targets := filter(fleet.Devices, ro.matches)
	if err := ro.completePlan(s.trackOf(ro), targets, now); err != nil {
		return api.Preview{}, err
	}
	preview := api.Preview{Model: ro.Model, Version: ro.Version, Plan: ro.Plan, EndsEarly: ro.EndsEarly, Devices: []api.Prospect{}}
	for i, d := range ro.bestCanariesFirst(targets, now) {
		p := api.Prospect{Device: d.Name, Online: d.Online, Wave: len(ro.waves)}
		if d.Online {
			p.Wave = 1 + slices.IndexFunc(ro.waves, func(w wave) bool { return i < w.size(len(targets)) })
		}
		if ro.Kind == api.KindRelease && !d.has(ro) {
			p.Bytes = cost(d.servedReleases())
		}
		p.Unfit = d.unfit(ro, p.Bytes)
		if p.Unfit == "" {
			preview.Bytes += p.Bytes
		}
		preview.Devices = append(preview.Devices, p)
	}
	return preview, nil
}

func (d Device) servedReleases() []ota.Release {
	var releases []ota.Release
	for _, m := range d.Status.Models {
		releases = append(releases, ota.Release{Name: m.Name, Version: m.Version, Digest: m.Digest})
	}
	return releases
}

// unfit says why d is expected to turn the change down. The device has the last word.
func (d Device) unfit(ro *rollout, download int64) string {
	if d.LastSeen.IsZero() || d.has(ro) {
		return ""
	}
	memory := governor.Usable(d.Status.MemoryTotalBytes)
	if d.Status.MemoryTotalBytes > 0 && uint64(max(ro.MemoryBytes, 0)) > memory {
		return fmt.Sprintf("even the lightest variant takes %s, and it has %s of memory for models", human.Bytes(ro.MemoryBytes), human.Bytes(memory))
	}
	disk := max(download, ro.DiskBytes, 0)
	if d.Status.DiskTotalBytes > 0 && uint64(disk) > d.Status.DiskFreeBytes {
		return fmt.Sprintf("it needs %s of disk, and has %s free", human.Bytes(disk), human.Bytes(d.Status.DiskFreeBytes))
	}
	return ""
}
