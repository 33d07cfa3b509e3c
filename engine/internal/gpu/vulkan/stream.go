package vulkan

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"edged/engine/internal/cache"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/workers"
)

// spool holds the weights that have no room on the GPU, as its kernels read them, and the double
// buffer that they pass through. A model's programs share it.
type spool struct {
	halfBytes int
	halves    [2]allocation
	packed    map[any][]byte
	mappings  [][]byte
	users     int
}

func spoolKey(b *dispatch.Buffer) any {
	if b.Residence.Pieces != nil {
		return b.Residence.Key
	}
	return fingerprintOf([]*dispatch.Buffer{b})
}

// acquire returns each buffer's content. The spool must be released even if it fails.
func (s *spool) acquire(d *Device, buffers []*dispatch.Buffer) (map[*dispatch.Buffer][]byte, error) {
	if s.users++; s.users == 1 {
		s.packed = map[any][]byte{}
		needs := heapNeeds[dispatch.Streamed]
		if err := cmp.Or(d.allocate(&s.halves[0], s.halfBytes, needs), d.allocate(&s.halves[1], s.halfBytes, needs)); err != nil {
			return nil, err
		}
	}
	keys, missing := make([]any, len(buffers)), 0
	for i, b := range buffers {
		if keys[i] = spoolKey(b); s.packed[keys[i]] == nil {
			missing += b.Room()
		}
	}
	var room []byte
	if missing > 0 {
		var err error
		if room, err = cache.Map(missing); err != nil {
			return nil, fmt.Errorf("keep %d MiB of weights to stream: %w", missing>>20+1, err)
		}
		s.mappings = append(s.mappings, room)
	}
	var packing errgroup.Group
	packing.SetLimit(runtime.GOMAXPROCS(0))
	contents := map[*dispatch.Buffer][]byte{}
	for i, b := range buffers {
		if s.packed[keys[i]] == nil {
			s.packed[keys[i]], room = room[:b.Size], room[b.Room():]
			pack(&packing, s.packed[keys[i]], b)
		}
		contents[b], b.Residence = s.packed[keys[i]], dispatch.Residence{}
	}
	return contents, packing.Wait()
}

func pack(packing *errgroup.Group, zeroed []byte, b *dispatch.Buffer) {
	pieces := b.Residence.Pieces
	if pieces == nil {
		pieces = []dispatch.Piece{{Size: b.Size, Fill: func(room []byte) { copy(room, b.Content()) }}}
	}
	for _, piece := range pieces {
		room := zeroed[:piece.Size]
		zeroed = zeroed[piece.Size:]
		packing.Go(func() error {
			piece.Fill(room)
			return nil
		})
	}
}

func (s *spool) release(d *Device) {
	if s.users--; s.users > 0 {
		return
	}
	d.free(&s.halves[0])
	d.free(&s.halves[1])
	for _, mapping := range s.mappings {
		_ = unix.Munmap(mapping) // it fails only for what is not mapped
	}
	s.packed, s.mappings = nil, nil
}

// stream is one program's use of a spool: while the GPU works through one leg, the host copies the next one's weights.
// A program that streams nothing has the zero value.
type stream struct {
	*spool
	legs    []leg
	ready   int // how many legs of this run have had their weights
	copying bool
	copied  chan error
}

type leg struct {
	end   int // the first step after it
	parts int
	copy  workers.Task
}

func (s *stream) prepare(d *Device, plan *dispatch.Plan) error {
	const partBytes = 256 << 10 // one core cannot fill the bus to a GPU
	contents, err := s.acquire(d, inHeap(plan, dispatch.Streamed))
	if err != nil {
		return err
	}
	s.copied = make(chan error, 1)
	for _, l := range plan.Legs(s.halfBytes) {
		var to, from [][]byte
		for _, b := range l.Buffers {
			to = slices.AppendSeq(to, slices.Chunk(s.halves[b.Half].host[b.Offset:][:b.Size], partBytes))
			from = slices.AppendSeq(from, slices.Chunk(contents[b], partBytes))
		}
		s.legs = append(s.legs, leg{l.End, len(to), func(_, part int) { copy(to[part], from[part]) }})
	}
	return nil
}

// reach returns once a step's weights are in place. All earlier steps must have finished.
func (s *stream) reach(d *Device, step int) error {
	if s.ready == len(s.legs) || s.ready > 0 && step < s.legs[s.ready-1].end {
		return nil
	}
	if s.ready == 0 {
		s.start(d, 0)
	}
	err := s.settle()
	if s.ready++; s.ready < len(s.legs) {
		s.start(d, s.ready)
	}
	return err
}

func (s *stream) start(d *Device, number int) {
	s.copying = true
	go func() {
		workers.Do(s.legs[number].parts, s.legs[number].copy)
		s.copied <- d.flush(&s.halves[number%2])
	}()
}

func (s *stream) settle() error {
	if !s.copying {
		return nil
	}
	s.copying = false
	return <-s.copied
}

// rewind ends a run.
func (s *stream) rewind() {
	_ = s.settle() // only a run that has failed leaves a copy behind
	s.ready = 0
}

// within returns the steps up to the end of one step's leg, which no submission may pass.
func (s *stream) within(steps []*dispatch.Step, step int) []*dispatch.Step {
	for _, l := range s.legs {
		if step < l.end {
			return steps[:l.end]
		}
	}
	return steps
}
