package download

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"edged/internal/disk"
	"edged/internal/human"
	"edged/ota/internal/index"
)

// spareDisk is left free, so that a download never takes the room that the switch and the logs need.
const spareDisk = 16 << 20

// Plan is the part of a release that a device does not fetch.
type Plan struct {
	Without []string `json:"without"` // variants
	Skipped []string `json:"skipped"` // their files
	Reason  string   `json:"reason"`
}

// Room is what a device can hold, in bytes. No Memory means no limit.
type Room struct{ Disk, Memory int64 }

// DiskRoom is the space for a download into dir, counting what an earlier attempt has taken.
func DiskRoom(dir string, x index.Index) (int64, error) {
	space, err := disk.SpaceOf(dir)
	if err != nil {
		return 0, err
	}
	room := int64(space.FreeBytes) - spareDisk
	for _, file := range x.Files {
		var taken syscall.Stat_t
		if syscall.Stat(filepath.Join(dir, FilesDir, file.Path), &taken) == nil {
			room += taken.Blocks * 512
		}
	}
	return room, nil
}

// Choose takes the variants that fit, lightest first. A release that is repaired without its annex fits whole or not at all.
func Choose(x index.Index, annex index.Annex, room Room) (Plan, error) {
	var plan Plan
	for _, v := range annex.Variants {
		plan.Skipped = append(plan.Skipped, v.Files...)
	}
	var firstRefusal error
	for _, v := range slices.Backward(annex.Variants) {
		with := Plan{Skipped: slices.DeleteFunc(slices.Clone(plan.Skipped), func(path string) bool { return slices.Contains(v.Files, path) })}
		refusal := room.holds(with.Size(x), cmp.Or(v.MemoryBytes, x.Size()-Plan{Skipped: v.Files}.Size(x)))
		if refusal == nil {
			plan.Skipped = with.Skipped
			continue
		}
		plan.Without = slices.Insert(plan.Without, 0, v.Name)
		if firstRefusal == nil {
			firstRefusal = refusal
			cause, _, _ := strings.Cut(refusal.Error(), ":") // the remedy is for a release that does not fit at all
			plan.Reason = fmt.Sprintf("variant %s was left out, because %s", v.Name, cause)
		}
	}
	if len(annex.Variants) == 0 {
		return plan, room.holds(x.Size(), 0)
	}
	if len(plan.Without) == len(annex.Variants) {
		return Plan{}, firstRefusal
	}
	return plan, nil
}

// Size sums the files that the plan does fetch.
func (p Plan) Size(x index.Index) (total int64) {
	for _, file := range x.Files {
		if !slices.Contains(p.Skipped, file.Path) {
			total += file.Size
		}
	}
	return total
}

func (r Room) holds(stored, memory int64) error {
	switch {
	case r.Memory > 0 && memory > r.Memory:
		return fmt.Errorf("it needs %s, and the device has %s of memory for models: push a lighter variant (%w)", human.Bytes(memory), human.Bytes(r.Memory), syscall.ENOMEM)
	case stored > r.Disk:
		return fmt.Errorf("the release needs %s of disk with some to spare, and %s is free: make room, and the update goes on by itself (%w)", human.Bytes(stored+spareDisk), human.Bytes(r.Disk+spareDisk), syscall.ENOSPC)
	}
	return nil
}
