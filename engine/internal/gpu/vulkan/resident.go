package vulkan

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"edged/engine/internal/arena"
	"edged/engine/internal/gpu/dispatch"
)

// residentStore holds the buffers that outlive a run and that plans share by name: a language model's weights and KV cache.
type residentStore struct {
	sync.Mutex
	byKey map[any]berth
}

// slab is buffers that were first needed together. It lasts while a program uses any of them.
type slab struct {
	allocation
	keys  []any
	users int
}

type berth struct {
	*slab
	offset int
}

// residents says where each of a program's resident buffers is.
type residents map[*dispatch.Buffer]*slab

// acquire sets each buffer's offset. What it returns must be released even if it fails.
func (store *residentStore) acquire(d *Device, buffers []*dispatch.Buffer, alignment int) (residents, error) {
	store.Lock()
	defer store.Unlock()
	held := residents{}
	hold := func(b *dispatch.Buffer, at berth) {
		held[b], b.Offset, b.Residence = at.slab, at.offset, dispatch.Residence{}
		at.users++
	}
	var missing []*dispatch.Buffer
	for _, b := range buffers {
		if at, ok := store.byKey[b.Residence.Key]; ok {
			hold(b, at)
		} else {
			missing = append(missing, b)
		}
	}
	if store.byKey == nil {
		store.byKey = map[any]berth{}
	}
	for len(missing) > 0 {
		s, count, size := &slab{}, 0, 0
		for ; count < len(missing) && (count == 0 || size+missing[count].Size <= d.slabBytes()); count++ {
			missing[count].Offset, size = size, arena.RoundUp(size+missing[count].Size, alignment)
		}
		err := d.allocate(&s.allocation, size, heapNeeds[dispatch.Resident])
		if err == nil {
			err = d.stream(&s.allocation, missing[:count])
		}
		if err != nil {
			d.free(&s.allocation)
			return held, err
		}
		for _, b := range missing[:count] {
			s.keys, store.byKey[b.Residence.Key] = append(s.keys, b.Residence.Key), berth{s, b.Offset}
			hold(b, berth{s, b.Offset})
		}
		missing = missing[count:]
	}
	return held, nil
}

func (store *residentStore) release(d *Device, held residents) {
	store.Lock()
	defer store.Unlock()
	for _, s := range held {
		if s.users--; s.users == 0 {
			for _, key := range s.keys {
				delete(store.byKey, key)
			}
			d.free(&s.allocation)
		}
	}
}

// stream makes the buffers' pieces, on all cores, straight into a little staging memory.
func (d *Device) stream(to *allocation, buffers []*dispatch.Buffer) error {
	type placed struct {
		dispatch.Piece
		offset int
	}
	var pieces []placed
	for _, b := range buffers {
		offset := b.Offset
		for _, piece := range b.Residence.Pieces {
			pieces, offset = append(pieces, placed{piece, offset}), offset+piece.Size
		}
	}
	if len(pieces) == 0 {
		return nil
	}
	var staging allocation
	defer d.free(&staging)
	largest := slices.MaxFunc(pieces, func(a, b placed) int { return a.Size - b.Size })
	if err := d.allocate(&staging, min(max(StagingBytes, largest.Size), to.size), stagingNeeds); err != nil {
		return err
	}
	// Packing reads what it writes, so if the staging memory is uncached each core needs a room of its own.
	rooms := make(chan []byte, runtime.GOMAXPROCS(0))
	for range cap(rooms) {
		rooms <- nil
	}
	for len(pieces) > 0 {
		start, size := pieces[0].offset, 0
		var packing errgroup.Group
		for ; len(pieces) > 0 && pieces[0].offset+pieces[0].Size-start <= staging.size; pieces = pieces[1:] {
			piece, room := pieces[0], <-rooms
			size = piece.offset + piece.Size - start
			packing.Go(func() error {
				defer func() { rooms <- room }()
				place := staging.host[piece.offset-start:][:piece.Size]
				if staging.cached {
					clear(place)
					piece.Fill(place)
					return nil
				}
				room = append(room[:0], make([]byte, piece.Size)...)
				piece.Fill(room)
				copy(place, room)
				return nil
			})
		}
		if err := cmp.Or(packing.Wait(), d.send(&staging, to, start, size)); err != nil {
			return err
		}
	}
	return nil
}
