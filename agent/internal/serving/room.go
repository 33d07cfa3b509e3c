package serving

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"syscall"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
)

// driverAllowance is more than any measured driver takes of the host, with its compiler at work.
const driverAllowance = 256 << 20

// admission holds one release's workers to the memory that can be spared. The daemon knows what a
// ladder takes on the CPU, and each worker that loads a driver works out what it takes with that.
type admission struct {
	registry   *Registry
	onCPU      uint64
	supervisor atomic.Pointer[worker.Supervisor] // nil until the release has loaded
}

// hasRoom is as in worker.Host. Of workers that start together one loads a driver, and cannot know of the others.
func (a *admission) hasRoom(workers int) bool {
	need := uint64(workers) * a.onCPU
	if workers > 1 {
		need += driverAllowance
	}
	return need <= a.registry.room()
}

// start is a worker.Starter. One that replaces a lost worker takes that one's place, and is not checked again.
func (a *admission) start(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
	s := a.supervisor.Load()
	if room := a.registry.room(); room < math.MaxInt64 && (s == nil || s.State().Ready) {
		spec.Room = max(int64(room), 1)
	}
	w, err := a.registry.start(ctx, spec)
	short, isShort := errors.AsType[*schedule.NoRoom](err)
	if !isShort {
		return w, err
	}
	if spec.Backend == worker.Auto { // the CPU has room for the whole ladder, so no variant is given up
		return nil, errors.New(short.Error())
	}
	return nil, worker.Unavailable{Cause: fmt.Errorf("%w: %w: free some memory, or use the cpu back end or a smaller model", syscall.ENOMEM, short)}
}
