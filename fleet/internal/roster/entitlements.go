package roster

import (
	"slices"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/ota"
)

// entitlements remembers, by device ID, what a device may fetch once no rollout offers it any more.
// It outlasts a removal, so that a device that enrols again can still repair what it holds.
type entitlements struct {
	admitted map[string]store.RolloutSet
	granted  map[string][]*ota.Release
	releases map[ota.Release]*ota.Release // one copy of each, however many devices it is granted to
}

func loadEntitlements(stored store.Entitlements) entitlements {
	e := entitlements{admitted: map[string]store.RolloutSet{}, granted: map[string][]*ota.Release{}, releases: map[ota.Release]*ota.Release{}}
	for _, a := range stored.Admissions {
		e.admitted[a.Device] = a.Rollouts
	}
	for _, g := range stored.Grants {
		e.grant(g)
	}
	return e
}

func (e entitlements) grant(g store.Grant) {
	if e.releases[g.Release] == nil {
		e.releases[g.Release] = new(g.Release)
	}
	release := e.releases[g.Release]
	if !slices.Contains(e.granted[g.Device], release) {
		e.granted[g.Device] = append(e.granted[g.Device], release)
	}
}

// recordAssigned entitles a device for good to the releases that it is assigned now. The next save stores that.
func (r *Roster) recordAssigned(d *device) {
	before := r.entitlements.admitted[d.ID]
	after := before
	for _, assigned := range d.releases {
		after = after.With(assigned.Rollout)
	}
	if !slices.Equal(after, before) {
		r.entitlements.admitted[d.ID] = after
		r.unsaved.Admissions = append(r.unsaved.Admissions, store.Admission{Device: d.ID, Rollouts: after})
	}
}

// RecordBundle entitles the devices with these IDs, or else all, to a release that is about to be bundled for them.
func (r *Roster) RecordBundle(release ota.Release, devices []string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(devices) == 0 {
		devices = []string{store.EveryDevice}
	}
	for _, id := range devices {
		grant := store.Grant{Device: id, Release: release}
		r.entitlements.grant(grant)
		r.unsaved.Grants = append(r.unsaved.Grants, grant)
	}
	return r.save()
}

// Entitled implements repository.Entitlements. What a device says that it serves counts for nothing, since every digest is public.
func (r *Roster) Entitled(id string) []ota.Release {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.devices[id]
	if d == nil {
		return nil
	}
	var releases []ota.Release
	for _, assigned := range d.releases {
		releases = append(releases, assigned.Release)
	}
	admitted := r.entitlements.admitted[id].IDs()
	for _, ro := range slices.Backward(r.rollouts) {
		_, wasAssigned := slices.BinarySearch(admitted, ro.ID)
		_, isMember := ro.members[id]
		if ro.Kind == api.KindRelease && (wasAssigned || isMember || ro.admits(d)) {
			releases = append(releases, ota.Release{Name: ro.Model, Version: ro.Version, Digest: ro.Digest})
		}
	}
	for _, release := range slices.Concat(r.entitlements.granted[id], r.entitlements.granted[store.EveryDevice]) {
		releases = append(releases, *release)
	}
	return releases
}
