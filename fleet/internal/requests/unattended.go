package requests

import (
	"slices"

	"edged/fleet/internal/api"
)

// Unattended lists a device's unattended requests, newest first. It has at most one of each kind.
func (t *Table) Unattended(device string) (list []api.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.byID {
		if e.unattended && e.request.Device == device {
			list = append(list, e.describe())
		}
	}
	slices.SortFunc(list, func(a, b api.Request) int { return b.Opened.Compare(a.Opened) })
	return list
}

// makeRoom needs the lock. It forgets the kept result that next replaces, or else the oldest if the table is full.
// An unattended request has no files to delete.
func (t *Table) makeRoom(next *entry) {
	var oldest *entry
	for id, e := range t.byID {
		if !e.unattended || !e.hasEnded() {
			continue
		}
		if next.unattended && e.request.Device == next.request.Device && e.request.Kind == next.request.Kind {
			delete(t.byID, id)
			return
		}
		if oldest == nil || e.opened.Before(oldest.opened) {
			oldest = e
		}
	}
	if oldest != nil && len(t.byID) == maxOpen {
		delete(t.byID, oldest.request.ID)
	}
}
