package folder

import (
	"context"
	"slices"
	"sync"

	"edged/fleet/internal/store"
	"edged/internal/format"
)

// Removed lists the removed devices apart from the database, so that a restore can keep them out when that is lost.
const Removed = Controller + "/removed.json"

const removedVersion = 1

type removedFile struct {
	Devices []store.Removed `json:"devices"`
}

// savingRemoved keeps an earlier reading of the database from being written over a later one.
var savingRemoved sync.Mutex

// ReadRemoved returns what SaveRemoved wrote.
func (f Folder) ReadRemoved() ([]store.Removed, error) {
	var file removedFile
	err := format.Load(f.Path(Removed), removedVersion, &file)
	return file.Devices, err
}

// SaveRemoved copies the removed devices from the database to the folder.
func (f Folder) SaveRemoved(ctx context.Context, db *store.DB) error {
	savingRemoved.Lock()
	defer savingRemoved.Unlock()
	devices, err := db.RemovedDevices(ctx)
	if err != nil {
		return err
	}
	return format.Save(f.Path(Removed), removedVersion, removedFile{devices})
}

// NoteEnrolled takes a device that has enrolled again off the list.
func (f Folder) NoteEnrolled(ctx context.Context, db *store.DB, id string) error {
	devices, _ := f.ReadRemoved() // a list that cannot be read keeps nobody out
	if !slices.ContainsFunc(devices, func(d store.Removed) bool { return d.ID == id }) {
		return nil
	}
	return f.SaveRemoved(ctx, db)
}
