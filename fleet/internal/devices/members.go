package devices

import (
	"context"
	"fmt"
	"slices"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol/enroll"
)

// Enroll admits the device with this ID, and returns its name. A device that is already a member spends no token.
func (r *Registry) Enroll(ctx context.Context, id string, request enroll.Request) (string, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	if err := r.db.CheckToken(ctx, request.Secret, id); err != nil {
		return "", err
	}
	if member := r.Get(id); member != nil {
		if !request.AnyName && nameKey(request.Name) != nameKey(member.Name) {
			return "", api.Refuse(api.ErrConflict, "this device is already enrolled as %[1]q: to rename it, run 'edgectl remove %[1]q' and enrol it again", member.Name)
		}
		return member.Name, nil
	}
	name, err := r.freeName(request)
	if err != nil {
		return "", err
	}
	// A caller that hangs up must not leave the database and memory disagreeing.
	if err := r.db.AddDevice(context.WithoutCancel(ctx), request.Secret, id, name); err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(store.Device{ID: id, Name: name, Enrolled: time.Now()})
	r.log.Info("device enrolled", "device", name, "id", id)
	return name, nil
}

func (r *Registry) freeName(request enroll.Request) (string, error) {
	name := request.Name
	for n := 2; r.named(name) != nil; n++ {
		if !request.AnyName {
			return "", api.Refuse(api.ErrConflict, "the name %[1]q is taken: choose another --name, or if this device replaces that one, run 'edgectl remove %[1]q' first", name)
		}
		suffix := fmt.Sprintf("-%d", n)
		name = fmt.Sprintf("%.*s%s", enroll.MaxNameLength-len(suffix), request.Name, suffix)
	}
	return name, nil
}

// Remove forgets the device with this name or ID. Unless keepTokens is set, it closes the enrolment tokens that the device has used.
func (r *Registry) Remove(ctx context.Context, nameOrID string, keepTokens bool) (api.Removal, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	d, err := r.Find(nameOrID)
	if err != nil {
		return api.Removal{}, err
	}
	removal, err := r.db.RemoveDevice(context.WithoutCancel(ctx), d.ID, keepTokens)
	if err != nil {
		return api.Removal{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, d.ID)
	delete(r.byName, nameKey(d.Name))
	i := r.position(d.Name)
	r.sorted = slices.Delete(r.sorted, i, i+1)
	r.log.Info("device removed", "device", d.Name)
	return removal, nil
}

// IsMember reports whether a device with this ID is enrolled.
func (r *Registry) IsMember(id string) bool { return r.Get(id) != nil }

// Enrolled returns when the device with this ID enrolled, or zero if it has not.
func (r *Registry) Enrolled(id string) time.Time {
	d := r.Get(id)
	if d == nil {
		return time.Time{}
	}
	return d.Enrolled
}
