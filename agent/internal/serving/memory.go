package serving

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/release/fit"
	"edged/release/manifest"
)

// memoryOf is `edged fit`'s estimate for the CPU, since the daemon loads no driver; see admission. It counts
// a variant that cannot be estimated as its files, and leaves it to the worker to say what is wrong.
func memoryOf(dir string, v manifest.Variant, chat *manifest.Chat, backend string) (engine.Footprint, error) {
	var onDisk engine.Footprint
	for _, file := range v.Files() {
		info, err := os.Stat(filepath.Join(dir, file))
		if err != nil {
			return engine.Footprint{}, err
		}
		onDisk.Weights += info.Size()
	}
	e, err := fit.OnCPU(dir, v, chat)
	if err != nil {
		return onDisk, nil //nolint:nilerr // the worker words it
	}
	if backend != worker.CPU && chat == nil { // the weights as they were read stay until the GPU has its own
		e.Host.Loading = max(e.Host.Loading, e.Host.Weights)
	}
	return e.Host, nil
}

// bytesFrom is what a worker needs to load the ladder from that variant down.
func (r *record) bytesFrom(first int) uint64 { return uint64(fit.Together(r.memory[first:])) }

// room is the memory that a new worker may take.
func (r *Registry) room() uint64 { return schedule.RoomForWorker(r.Memory) }

// load opens as much of a release's ladder as fits. The governor asks for the rest when there is room.
func (r *Registry) load(ctx context.Context, source Source) (*release, error) {
	of, err := newRecord(source, r.backend, r.device)
	if err != nil {
		return nil, err
	}
	r.summarise(of)
	if old := r.release(of.ladder.Name); old != nil {
		same := source.Digest != "" && source.Digest == old.source.Digest
		of.traffic.follow(&old.traffic, same)
		// An update gives way to the release that answers where the operator said.
		of.keepsBackend = !source.Proven && !same && old.workers.State().Ready
	}
	last, room := len(of.rungs)-1, r.room()
	if old := r.release(of.ladder.Name); old != nil && of.bytesFrom(last) > room {
		old.awaitAnswers(ctx, len(old.variants)-1)
		if err := old.workers.Unload(ctx, len(old.variants)-1); err != nil {
			return nil, err
		}
		room = r.room()
	}
	if needed := of.bytesFrom(last); needed > room {
		return nil, worker.Unavailable{Cause: fmt.Errorf("%w: %s needs about %d MiB for its lightest variant, and %d MiB can be spared: free some memory, or use a smaller model",
			syscall.ENOMEM, of.ladder.Name, needed>>20, room>>20)}
	}
	skipped := 0
	for of.bytesFrom(skipped) > room {
		skipped++
	}
	for ; ; skipped++ {
		if next, err := r.open(ctx, of, skipped); !errors.Is(err, worker.ErrNoMemory) || skipped == last {
			return next, err
		}
	}
}

func (r *Registry) release(name string) *release {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.releases[name]
}

// resize makes first the best variant in memory, in the background.
func (r *Registry) resize(old *release, first int) {
	if first == old.first() || !old.resizing.CompareAndSwap(false, true) {
		return
	}
	r.draining.Go(func() {
		defer old.resizing.Store(false)
		var err error
		if first > old.first() {
			old.awaitAnswers(r.closing, first-old.skipped)
			err = old.workers.Unload(r.closing, first-old.skipped)
		} else {
			err = r.grow(old, first)
		}
		if err != nil && r.closing.Err() == nil && r.release(old.Name) == old {
			message := fmt.Sprintf("cannot load %s again: %v", old.ladder.Variants[first].Name, err)
			r.log.Warn(message, "model", old.Name)
			r.publish(old.record, "worker", "unloaded", message)
		}
	})
}

// grow loads a longer ladder beside the one that serves, and switches.
func (r *Registry) grow(old *release, first int) error {
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.release(old.Name) != old || old.bytesFrom(first) > r.room() {
		return nil
	}
	if err := old.seal.Check(); err != nil {
		return err
	}
	next, err := r.open(r.closing, old.record, first)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.releases[old.Name] != old || r.closing.Err() != nil {
		r.retire(next) // closing takes a turn, whose holder may need the lock
		return nil
	}
	r.releases[old.Name] = next
	r.retire(old)
	return nil
}
