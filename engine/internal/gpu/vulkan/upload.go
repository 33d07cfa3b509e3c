package vulkan

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// stagingBytes is how much is uploaded at a time, unless one buffer is larger.
const stagingBytes = 16 << 20

// upload fills a heap through host memory, since device memory may not be mappable. The buffers are in order of offset.
func (d *Device) upload(to *allocation, buffers []*dispatch.Buffer) error {
	if len(buffers) == 0 {
		return nil
	}
	var staging allocation
	defer d.free(&staging)
	largest := slices.MaxFunc(buffers, func(a, b *dispatch.Buffer) int { return a.Size - b.Size })
	if err := d.allocate(&staging, min(max(stagingBytes, largest.Size), to.size), stagingNeeds); err != nil {
		return err
	}
	for len(buffers) > 0 {
		start, size := buffers[0].Offset, 0
		var packing errgroup.Group
		packing.SetLimit(runtime.GOMAXPROCS(0))
		for ; len(buffers) > 0 && buffers[0].Offset+buffers[0].Size-start <= staging.size; buffers = buffers[1:] {
			b := buffers[0]
			size = b.Offset + b.Size - start
			packing.Go(func() error {
				room := staging.host[b.Offset-start:][:b.Size]
				clear(room[copy(room, b.Content()):])
				return nil
			})
		}
		if err := cmp.Or(packing.Wait(), d.flush(&staging), d.copyBuffer(staging.buffer, to.buffer, vk.BufferCopy{DstOffset: uint64(start), Size: uint64(size)})); err != nil {
			return err
		}
	}
	return nil
}

func (d *Device) copyBuffer(from, to vk.Buffer, region vk.BufferCopy) error {
	var transfer batch
	defer transfer.close()
	if err := transfer.record(d, func(commands vk.CommandBuffer) {
		d.barrier(commands, shaderWrites, copyAccesses)
		d.api.CmdCopyBuffer(commands, from, to, 1, &region)
		d.barrier(commands, copyWrites, shaderAccesses)
		d.barrier(commands, copyWrites, hostReads)
	}); err != nil {
		return err
	}
	return transfer.run()
}

// weightStore lets the plans for a model's several shapes use one copy of its weights.
type weightStore struct {
	sync.Mutex
	byContent map[fingerprint]*sharedWeights
}

type sharedWeights struct {
	allocation
	key   fingerprint
	users int
}

// fingerprint is wide enough, and its seeds secret enough, that different weights never share one.
type fingerprint [2]uint64

var fingerprintSeeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func fingerprintOf(buffers []*dispatch.Buffer) (f fingerprint) {
	for i, seed := range fingerprintSeeds {
		var h maphash.Hash
		h.SetSeed(seed)
		for _, b := range buffers {
			fmt.Fprintln(&h, b.Offset, b.Size, b.Format, maphash.Bytes(seed, b.Source))
		}
		f[i] = h.Sum64()
	}
	return f
}

func (store *weightStore) acquire(d *Device, size int, buffers []*dispatch.Buffer) (*sharedWeights, error) {
	key := fingerprintOf(buffers)
	store.Lock()
	defer store.Unlock()
	w := store.byContent[key]
	if w == nil {
		w = &sharedWeights{key: key}
		err := d.allocate(&w.allocation, size, heapNeeds[dispatch.Weights])
		if err == nil {
			err = d.upload(&w.allocation, buffers)
		}
		if err != nil {
			d.free(&w.allocation)
			return nil, err
		}
		if store.byContent == nil {
			store.byContent = map[fingerprint]*sharedWeights{}
		}
		store.byContent[key] = w
	}
	w.users++
	return w, nil
}

func (store *weightStore) release(d *Device, w *sharedWeights) {
	store.Lock()
	defer store.Unlock()
	if w.users--; w.users == 0 {
		delete(store.byContent, w.key)
		d.free(&w.allocation)
	}
}
