package dispatch

import "edged/engine/internal/arena"

// A Raspberry Pi's GPU has no shared memory on the chip. Its driver allocates every workgroup's as a dispatch is
// recorded, and holds it as long as the commands last. For one slice of a prompt that can be ten times the model.
const (
	// MostRecordedBytes bounds what one program's commands make such a driver hold at once.
	MostRecordedBytes = 8 << 20
	// The driver allocates whole pages, and one more for each dispatch's arguments.
	driverPageBytes = 4 << 10
)

// RecordedBytes is what such a driver allocates for one dispatch of so many workgroups.
func (k Kernel) RecordedBytes(workgroups int) int {
	return arena.RoundUp(workgroups*k.SharedQuads*QuadBytes, driverPageBytes) + driverPageBytes
}

// MostRecordedWorkgroups is how many one dispatch can have within MostRecordedBytes.
func (k Kernel) MostRecordedWorkgroups() int {
	return (MostRecordedBytes - driverPageBytes) / max(k.SharedQuads*QuadBytes, 1)
}

// Recorded is what the driver would hold with all the steps recorded at once. It is zero for most drivers.
func (l Limits) Recorded(steps []*Step) (bytes int) {
	if !l.SharedPerWorkgroup {
		return 0
	}
	for _, s := range steps {
		bytes += s.RecordedBytes(s.Workgroups)
	}
	return bytes
}
