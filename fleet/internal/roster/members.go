package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
	"edged/fleet/internal/store"
	"edged/internal/protocol/enroll"
)

// Errors that the caller, not the controller, can mend.
var (
	ErrConflict = errors.New("conflict")
	ErrInvalid  = errors.New("invalid")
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
	r.byName = slices.Insert(r.byName, r.place(d), d)
}

func (r *Roster) place(d *device) int {
	i, _ := slices.BinarySearchFunc(r.byName, d, func(a, b *device) int { return cmp.Compare(a.Name, b.Name) })
	return i
}

func (r *Roster) device(nameOrID string) (*device, error) {
	if d := cmp.Or(r.devices[nameOrID], r.names[nameKey(nameOrID)]); d != nil {
		return d, nil
	}
	return nil, unknownDevice(nameOrID)
}

func unknownDevice(name string) error {
	return refuse(ErrUnknown, "no device is named %.80q: 'edgectl devices' lists them", name)
}

// Enroll admits the device with this ID, and returns its name. A device that is already a member spends no token.
func (r *Roster) Enroll(ctx context.Context, id string, request enroll.Request) (string, error) {
	r.joining.Lock()
	defer r.joining.Unlock()
	member := r.devices[id]
	if err := r.db.CheckToken(ctx, request.Secret, id); err != nil {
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
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addDevice(store.Device{ID: id, Name: name, Enrolled: time.Now()})
	r.log.Info("device enrolled", "device", name, "id", id)
	return name, nil
}

// Remove forgets the device with this name. Unless keepTokens is set, it closes the enrolment tokens that the device has used.
func (r *Roster) Remove(ctx context.Context, name string, keepTokens bool) (api.Removal, error) {
	r.joining.Lock()
	defer r.joining.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.names[nameKey(name)]
	if d == nil {
		return api.Removal{}, unknownDevice(name)
	}
	removal, err := r.db.RemoveDevice(context.WithoutCancel(ctx), d.ID, keepTokens)
	if err != nil {
		return api.Removal{}, err
	}
	delete(r.devices, d.ID)
	delete(r.names, nameKey(d.Name))
	delete(r.outbox, d)
	r.byName = slices.Delete(r.byName, r.place(d), r.place(d)+1)
	for _, ro := range r.rollouts {
		delete(ro.members, d.ID)
	}
	r.log.Info("device removed", "device", d.Name)
	return removal, nil
}

// IsMember reports whether a device with this ID is enrolled.
func (r *Roster) IsMember(id string) bool { return !r.Enrolled(id).IsZero() }

// Enrolled returns when the device with this ID enrolled, or zero if it has not.
func (r *Roster) Enrolled(id string) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.devices[id]; d != nil {
		return d.Enrolled
	}
	return time.Time{}
}

// Label changes labels, and with them which rollouts reach the devices. It returns how many devices it picked.
func (r *Roster) Label(ctx context.Context, request api.Labels) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	picked, err := r.picked(request)
	if err != nil {
		return 0, err
	}
	changes := map[string]string{}
	for key, value := range request.Labels {
		if key, value, err = selector.CleanLabel(key, value); err != nil {
			return 0, refuse(ErrInvalid, "%w", err)
		}
		changes[key] = value
	}
	labels := map[string]map[string]string{}
	for _, d := range picked {
		own := map[string]string{}
		maps.Copy(own, d.Labels)
		maps.Copy(own, changes)
		maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
		if labels[d.ID] = own; len(own) > selector.MaxLabels {
			return 0, refuse(ErrInvalid, "%s would have more than %d labels: remove some first", d.Name, selector.MaxLabels)
		}
	}
	// What the old labels entitled the devices to must be stored before they go.
	if err := r.save(); err != nil {
		return 0, err
	}
	if err := r.db.SetLabels(context.WithoutCancel(ctx), labels); err != nil {
		return 0, err
	}
	for _, d := range picked {
		d.Labels = labels[d.ID]
		r.reassign(d)
	}
	raise(r.stirred)
	return len(picked), nil
}

func (r *Roster) picked(request api.Labels) ([]*device, error) {
	where, err := selector.Parse(request.Where)
	switch {
	case err != nil:
		return nil, refuse(ErrInvalid, "%w", err)
	case (request.Device == "") == (where.String() == ""):
		return nil, refuse(ErrInvalid, "name either one device or a selector; name=* picks every device")
	case request.Device != "":
		d, err := r.device(request.Device)
		return []*device{d}, err
	}
	picked := slices.DeleteFunc(slices.Clone(r.byName), func(d *device) bool { return !where.Matches(d.fact) })
	if len(picked) == 0 {
		return nil, refuse(ErrUnknown, "no device matches %s: 'edgectl devices --json' shows their labels and hardware", where)
	}
	return picked, nil
}
