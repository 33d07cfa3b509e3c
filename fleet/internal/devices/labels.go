package devices

import (
	"context"
	"maps"
	"slices"

	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
)

// Label changes the labels of the devices that the request picks, and returns how many those are.
func (r *Registry) Label(ctx context.Context, request api.Labels) (int, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	picked, err := r.pick(request)
	if err != nil {
		return 0, err
	}
	labels, err := relabel(picked, request.Labels)
	if err != nil {
		return 0, err
	}
	if err := r.db.SetLabels(context.WithoutCancel(ctx), labels); err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, own := range labels {
		e := r.byID[id]
		next := *e.device
		next.Labels = own
		e.device = &next
	}
	r.signalChange()
	return len(picked), nil
}

func (r *Registry) pick(request api.Labels) ([]*Device, error) {
	where, err := selector.Parse(request.Where)
	if err != nil {
		return nil, api.Refuse(api.ErrInvalid, "%w", err)
	}
	if (request.Device == "") == (where.String() == "") {
		return nil, api.Refuse(api.ErrInvalid, "name either one device or a selector; name=* picks every device")
	}
	if request.Device != "" {
		d, err := r.Find(request.Device)
		return []*Device{d}, err
	}
	picked := slices.DeleteFunc(r.Snapshot().Devices, func(d *Device) bool { return !where.Matches(d.Fact) })
	if len(picked) == 0 {
		return nil, api.Refuse(api.ErrUnknown, "no device matches %s: 'edgectl devices --json' shows their labels and hardware", where)
	}
	return picked, nil
}

// relabel returns each device's labels after the changes, by ID. An empty value removes a label.
func relabel(picked []*Device, given map[string]string) (map[string]map[string]string, error) {
	changes := map[string]string{}
	for givenKey, givenValue := range given {
		key, value, err := selector.CleanLabel(givenKey, givenValue)
		if err != nil {
			return nil, api.Refuse(api.ErrInvalid, "%w", err)
		}
		changes[key] = value
	}
	labels := map[string]map[string]string{}
	for _, d := range picked {
		own := map[string]string{}
		maps.Copy(own, d.Labels)
		maps.Copy(own, changes)
		maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
		if len(own) > selector.MaxLabels {
			return nil, api.Refuse(api.ErrInvalid, "%s would have more than %d labels: remove some first", d.Name, selector.MaxLabels)
		}
		labels[d.ID] = own
	}
	return labels, nil
}
