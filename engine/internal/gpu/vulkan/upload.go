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

// StagingBytes is how much is uploaded at a time.
const StagingBytes = 8 << 20

// upload fills an allocation through host memory, since device memory may not be mappable. The buffers are in order of offset.
func (d *Device) upload(to *allocation, buffers []*dispatch.Buffer) error {
	if len(buffers) == 0 {
		return nil
	}
	var staging allocation
	defer d.free(&staging)
	if err := d.allocate(&staging, min(StagingBytes, to.size), stagingNeeds); err != nil {
		return err
	}
	for _, run := range runsWithin(buffers, staging.size) {
		send := d.uploadTogether
		if run[0].Size > staging.size {
			send = d.uploadInParts
		}
		if err := send(to, &staging, run); err != nil {
			return err
		}
	}
	return nil
}

// runsWithin cuts buffers, which are in order of offset, into runs that span at most so many bytes. A larger buffer is a run by itself.
func runsWithin(buffers []*dispatch.Buffer, bytes int) (runs [][]*dispatch.Buffer) {
	for len(buffers) > 0 {
		count := 1
		for count < len(buffers) && span(buffers[:count+1]) <= bytes {
			count++
		}
		runs = append(runs, buffers[:count])
		buffers = buffers[count:]
	}
	return runs
}

func span(run []*dispatch.Buffer) int {
	last := run[len(run)-1]
	return last.Offset + last.Size - run[0].Offset
}

// uploadTogether makes the contents of a run on all cores.
func (d *Device) uploadTogether(to, staging *allocation, run []*dispatch.Buffer) error {
	var packing errgroup.Group
	packing.SetLimit(runtime.GOMAXPROCS(0))
	for _, b := range run {
		packing.Go(func() error {
			fill(staging.host[b.Offset-run[0].Offset:][:b.Size], b.Content())
			return nil
		})
	}
	return cmp.Or(packing.Wait(), d.send(staging, to, run[0].Offset, span(run)))
}

// uploadInParts takes a run of one buffer.
func (d *Device) uploadInParts(to, staging *allocation, run []*dispatch.Buffer) error {
	b := run[0]
	content := b.Content()
	for done := 0; done < b.Size; done += staging.size {
		size := min(staging.size, b.Size-done)
		fill(staging.host[:size], content[min(done, len(content)):])
		if err := d.send(staging, to, b.Offset+done, size); err != nil {
			return err
		}
	}
	return nil
}

func fill(room, content []byte) { clear(room[copy(room, content):]) }

// send copies the start of the staging memory to an offset in a heap.
func (d *Device) send(staging, to *allocation, offset, size int) error {
	return cmp.Or(d.flush(staging), d.copyBuffer(staging.buffer, to.buffer, vk.BufferCopy{DstOffset: uint64(offset - to.start), Size: uint64(size)}))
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
	slabs []allocation // in order of offset
	size  int          // of them all
	key   fingerprint
	users int
}

// holding returns the slab that one of the weights is in.
func (w *sharedWeights) holding(b *dispatch.Buffer) *allocation {
	at := slices.IndexFunc(w.slabs, func(s allocation) bool { return b.Offset < s.start+s.size })
	return &w.slabs[at]
}

// load fills in w, which must be freed whether or not it succeeds.
func (w *sharedWeights) load(d *Device, buffers []*dispatch.Buffer) error {
	runs := runsWithin(buffers, d.slabBytes())
	w.slabs = make([]allocation, len(runs))
	for i, run := range runs {
		slab := &w.slabs[i]
		slab.start = run[0].Offset
		if err := d.allocate(slab, span(run), heapNeeds[dispatch.Weights]); err != nil {
			return err
		}
		w.size += slab.size
		if err := d.upload(slab, run); err != nil {
			return err
		}
	}
	return nil
}

func (w *sharedWeights) free(d *Device) {
	for i := range w.slabs {
		d.free(&w.slabs[i])
	}
}

// fingerprint is wide enough, and its seeds secret enough, that different weights never share one.
type fingerprint [2]uint64

var fingerprintSeeds = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func fingerprintOf(buffers []*dispatch.Buffer) (f fingerprint) {
	for i, seed := range fingerprintSeeds {
		var h maphash.Hash
		h.SetSeed(seed)
		for _, b := range buffers {
			var digest uint64
			if b.Digest != nil {
				digest = b.Digest()
			} else {
				digest = maphash.Bytes(seed, b.Source)
			}
			fmt.Fprintln(&h, b.Offset, b.Size, b.Format, digest)
		}
		f[i] = h.Sum64()
	}
	return f
}

func (store *weightStore) acquire(d *Device, buffers []*dispatch.Buffer) (*sharedWeights, error) {
	key := fingerprintOf(buffers)
	store.Lock()
	defer store.Unlock()
	w := store.byContent[key]
	if w == nil {
		w = &sharedWeights{key: key}
		if err := w.load(d, buffers); err != nil {
			w.free(d)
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
		w.free(d)
	}
}
