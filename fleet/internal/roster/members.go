package roster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"edged/fleet/internal/store"
	"edged/internal/enroll"
)

// Errors that the caller, not the controller, can mend.
var (
	ErrConflict = errors.New("conflict")
	ErrUnknown  = errors.New("unknown")
)

// refusal has a message of its own, and matches one of the errors above.
type refusal struct {
	error
	kind error
}

func (r refusal) Is(target error) bool { return target == r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), kind}
}

// nameKey makes names that differ only in letter case or spacing the same.
func nameKey(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }

func (r *Roster) addDevice(record store.Device) {
	d := &device{Device: record, failures: map[int64]string{}}
	r.devices[d.ID], r.names[nameKey(d.Name)] = d, d
}

// Enroll admits the device with this ID, and returns its name. A device that is already a member spends no token.
func (r *Roster) Enroll(ctx context.Context, id string, request enroll.Request) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	member := r.devices[id]
	if err := r.db.CheckToken(ctx, request.Secret, member == nil); err != nil {
		return "", err
	}
	if member != nil {
		if !request.AnyName && nameKey(request.Name) != nameKey(member.Name) {
			return "", refuse(ErrConflict, "this device is already enrolled as %[1]q: to rename it, run 'edgectl remove %[1]q' and enrol it again", member.Name)
		}
		return member.Name, nil
	}
	name := request.Name
	for n := 2; r.names[nameKey(name)] != nil; n++ {
		if !request.AnyName {
			return "", refuse(ErrConflict, "the name %[1]q is taken: choose another --name, or if this device replaces that one, run 'edgectl remove %[1]q' first", name)
		}
		suffix := fmt.Sprintf("-%d", n)
		name = fmt.Sprintf("%.*s%s", enroll.MaxNameLength-len(suffix), request.Name, suffix)
	}
	// A caller that hangs up must not leave the database and the roster disagreeing.
	if err := r.db.AddDevice(context.WithoutCancel(ctx), request.Secret, id, name); err != nil {
		return "", err
	}
	r.addDevice(store.Device{ID: id, Name: name})
	r.log.Info("device enrolled", "device", name, "id", id)
	return name, nil
}

// Remove forgets the device with this name, and returns its ID.
func (r *Roster) Remove(ctx context.Context, name string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.names[nameKey(name)]
	if d == nil {
		return "", refuse(ErrUnknown, "no device is named %.80q: 'edgectl devices' lists them", name)
	}
	if err := r.db.RemoveDevice(context.WithoutCancel(ctx), d.ID); err != nil {
		return "", err
	}
	delete(r.devices, d.ID)
	delete(r.names, nameKey(d.Name))
	delete(r.outbox, d)
	r.log.Info("device removed", "device", d.Name)
	return d.ID, nil
}

// IsMember reports whether a device with this ID is enrolled.
func (r *Roster) IsMember(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.devices[id] != nil
}
