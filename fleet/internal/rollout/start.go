package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// Start begins a rollout, takes a Step, and returns the rollout's ID. order must be above every number so far, which gives
// the rollout the last word on its model, also over bundles and over what a restore has lost.
// Asking again for one that is going well changes only its number; after a refusal, it makes every device try again.
func Start(s State, fleet Fleet, request api.RolloutRequest, order int64, now time.Time) (Decision, int64, error) {
	return start(s, fleet, request, 0, order, now)
}

// start is Start for a rollout that may accept the halt of another.
func start(s State, fleet Fleet, request api.RolloutRequest, accepts, order int64, now time.Time) (Decision, int64, error) {
	ro, err := s.requested(fleet, request, now)
	if err != nil {
		return Decision{}, 0, err
	}
	dr := newDraft(s, fleet, now)
	if t := s.trackOf(ro); t.repeatsNewest(ro, fleet) {
		ro = dr.edit(t.rollouts[0].ID)
	} else {
		if err := ro.completePlan(t, filter(fleet.Devices, ro.matches), now); err != nil {
			return Decision{}, 0, err
		}
		ro.FirstOrder = order
		ro.Accepts = accepts
		dr.Next = s.with(ro)
	}
	ro.Order = order
	dr.save(ro)
	dr.Reassign = true
	dr.advance()
	return dr.finish(), ro.ID, nil
}

// requested checks a request, and returns its rollout as asked for: without defaults, and in no State yet.
func (s State) requested(fleet Fleet, request api.RolloutRequest, now time.Time) (*rollout, error) {
	if err := CheckPlan(request.Plan, request.AllAtOnce); err != nil {
		return nil, api.Refuse(api.ErrInvalid, "%w", err)
	}
	record := store.Rollout{ID: 1, Model: request.Model, Version: request.Version, Digest: request.Digest, Course: store.Course{
		Kind: cmp.Or(request.Kind, api.KindRelease), Plan: request.Plan, MemoryBytes: request.MemoryBytes, DiskBytes: request.DiskBytes, Started: now}}
	if n := len(s.rollouts); n > 0 {
		record.ID = s.rollouts[n-1].ID + 1
	}
	if request.AllAtOnce {
		record.Waves = []string{everyone}
	}
	switch record.Kind {
	case api.KindRelease:
	case api.KindSetting:
		record.Digest = ""
		err := new(protocol.Settings).Set(record.Model, record.Version)
		if err != nil && record.Version != "" {
			return nil, api.Refuse(api.ErrInvalid, "%w", err)
		}
	case api.KindRemoval:
		record.Version = ""
		record.Digest = ""
		if protocol.AgentArch(record.Model) != "" {
			return nil, api.Refuse(api.ErrInvalid, "edged cannot be removed from a device: roll its build back instead")
		}
	default:
		return nil, api.Refuse(api.ErrInvalid, "there is no kind of rollout %.40q: use release, setting or removal", record.Kind)
	}
	ro, err := newRollout(record)
	if err != nil {
		return nil, api.Refuse(api.ErrInvalid, "%w", err)
	}
	if len(s.trackOf(ro).rollouts) == 0 {
		return ro, s.checkNewTrack(ro, fleet)
	}
	return ro, nil
}

// checkNewTrack is for the first rollout of a model or a setting.
func (s State) checkNewTrack(ro *rollout, fleet Fleet) error {
	isSetting := ro.Kind == api.KindSetting
	inUse := 0
	for _, t := range s.tracks {
		newest := t.rollouts[0]
		retired := newest.Version == "" && newest.Where == "" && newest.Done
		if (newest.Kind == api.KindSetting) == isSetting && !retired {
			inUse++
		}
	}
	switch {
	case ro.Kind == api.KindRemoval && !anyServes(fleet.Devices, ro.Model):
		return api.Refuse(api.ErrUnknown, "the fleet has no model %.80q: 'edgectl releases' lists them", ro.Model)
	case isSetting && ro.Version == "":
		return api.Refuse(api.ErrUnknown, "%.80q has never been set: 'edgectl rollouts' lists the settings", ro.Model)
	case isSetting && inUse >= protocol.MaxSettings:
		return api.Refuse(api.ErrConflict, "the fleet has reached its limit of %d settings: unset one first", protocol.MaxSettings)
	case ro.Kind == api.KindRelease && inUse >= protocol.MaxModels:
		return api.Refuse(api.ErrConflict, "the fleet has reached its limit of %d models: push this as a version of one of them, or retire one", protocol.MaxModels)
	}
	return nil
}

func anyServes(devices []Device, model string) bool {
	return slices.ContainsFunc(devices, func(d Device) bool { return d.servesModel(model) })
}

// repeatsNewest reports whether asked is the track's newest rollout over again, and that one is going well.
func (t track) repeatsNewest(asked *rollout, fleet Fleet) bool {
	if len(t.rollouts) == 0 {
		return false
	}
	newest := t.rollouts[0]
	if !asked.sameChange(newest) || asked.Where != newest.Where || !newest.live() {
		return false
	}
	if slices.ContainsFunc(fleet.Devices, func(d Device) bool { return t.progress(newest, d).Rejected() }) {
		return false
	}
	gates := maps.Clone(newest.Gates)
	maps.Copy(gates, asked.Gates)
	sameWaves := len(asked.Waves) == 0 || slices.Equal(asked.Waves, newest.Waves) || len(asked.Waves) == 1 && newest.State == api.Open
	sameSoak := asked.Soak == "" || asked.Soak == newest.Soak && (newest.soak == 0 || !newest.EndsEarly)
	return newest.Done || sameWaves && sameSoak && maps.Equal(gates, newest.Gates)
}
