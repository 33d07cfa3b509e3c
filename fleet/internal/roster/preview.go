package roster

import (
	"fmt"
	"slices"

	"edged/agent/governor"
	"edged/fleet/internal/api"
	"edged/internal/human"
	"edged/ota"
)

// Preview says what Start would do. cost gives the bytes that a device needs beyond the releases that it serves.
func (r *Roster) Preview(request api.RolloutRequest, cost func(held []ota.Release) int64) (api.Preview, error) {
	r.mu.Lock()
	ro, err := r.draft(request)
	var targets []*device
	if err == nil {
		targets, err = r.complete(ro)
	}
	if err != nil {
		r.mu.Unlock()
		return api.Preview{}, err
	}
	targets = ro.inOrder(targets)
	for i, d := range targets {
		targets[i] = &device{Device: d.Device, online: d.online} // cost reads files, which the lock should not wait for
	}
	r.mu.Unlock()

	preview := api.Preview{Model: ro.Model, Version: ro.Version, Plan: ro.Plan, Devices: []api.Prospect{}}
	for i, d := range targets {
		p := api.Prospect{Device: d.Name, Online: d.online, Wave: len(ro.waves)}
		if d.online {
			p.Wave = 1 + slices.IndexFunc(ro.waves, func(w wave) bool { return i < w.size(len(targets)) })
		}
		if ro.Kind == api.KindRelease && !d.has(ro) {
			var held []ota.Release
			for _, m := range d.Status.Models {
				held = append(held, ota.Release{Name: m.Name, Version: m.Version, Digest: m.Digest})
			}
			p.Bytes = cost(held)
		}
		if p.Unfit = d.unfit(ro, p.Bytes); p.Unfit == "" {
			preview.Bytes += p.Bytes
		}
		preview.Devices = append(preview.Devices, p)
	}
	return preview, nil
}

// unfit says why d is expected to turn the change down. The device has the last word.
func (d *device) unfit(ro *rollout, download int64) string {
	switch s := d.Status; {
	case d.LastSeen.IsZero() || d.has(ro):
	case ro.Kind != api.KindRelease && s.Settings == nil:
		return tooOld
	case s.MemoryTotalBytes > 0 && uint64(max(ro.MemoryBytes, 0)) > governor.Usable(s.MemoryTotalBytes):
		return fmt.Sprintf("even the lightest variant takes %s, and it has %s of memory for models", human.Bytes(ro.MemoryBytes), human.Bytes(governor.Usable(s.MemoryTotalBytes)))
	case s.DiskTotalBytes > 0 && uint64(max(download, ro.DiskBytes, 0)) > s.DiskFreeBytes:
		return fmt.Sprintf("it needs %s of disk, and has %s free", human.Bytes(max(download, ro.DiskBytes)), human.Bytes(s.DiskFreeBytes))
	}
	return ""
}
