package schedule

import (
	"context"
	"fmt"
	"math"

	"edged/agent/governor"
	"edged/agent/internal/headroom"
	"edged/engine"
)

const (
	// SmallTensors is how many bytes of tensors are admitted without a look at the device's memory.
	SmallTensors = 8 << 20
	// ModestTensors is how many may have the governor's reserve.
	ModestTensors = 32 << 20
)

// NoRoom is the refusal of tensors on their way between the daemon and a worker. It matches engine.ErrOutOfMemory.
type NoRoom struct {
	What        string
	Need, Spare int64
}

func (n *NoRoom) Error() string {
	return fmt.Sprintf("%s need %d MiB of memory, and the device can spare %d MiB", n.What, (n.Need-1)>>20+1, n.Spare>>20)
}

// Is matches engine.ErrOutOfMemory.
func (*NoRoom) Is(target error) bool { return target == engine.ErrOutOfMemory }

// AdmitTensors says whether this process may take that many more bytes for tensors. It never waits, since a job that has the turn asks.
func AdmitTensors(what string, bytes int) error {
	if bytes <= SmallTensors {
		return nil
	}
	spare := headroom.Spare(bytes <= ModestTensors)
	if int64(bytes) > spare {
		return &NoRoom{What: what, Need: int64(bytes), Spare: spare}
	}
	return nil
}

// AdmitPixels waits until an image of that size may be decoded. Releases take turns, so that a flood of images for one delays no other.
func (s *Scheduler) AdmitPixels(ctx context.Context, pixels int) (release func(), _ error) {
	claim, err := s.device.pixels.Acquire(ctx, s, int64(pixels))
	if err != nil {
		return nil, context.Cause(ctx) // a lane's length has no limit of its own
	}
	return claim.Release, nil
}

// RoomForWorker is the memory that a new worker may take. There is no limit if memory is nil, or fails.
func RoomForWorker(memory func() (available, total uint64, err error)) uint64 {
	if memory == nil {
		return math.MaxUint64
	}
	available, total, err := memory()
	if err != nil {
		return math.MaxUint64
	}
	return available - min(governor.Reserve(total), available)
}
