package worker

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"edged/agent/internal/headroom"
	"edged/agent/internal/schedule"
	"edged/engine"
)

// A worker that holds large plans or tensors is asked this often to free those that it has not used since.
const trimEvery = 10 * time.Second

func bytesIn(tensors []engine.Tensor) (bytes int) {
	for _, t := range tensors {
		bytes += len(t.Data)
	}
	return bytes
}

// Holder owns the memory of one request's large outputs. That is outside Go's heap, which cannot refuse
// without ending the daemon, and would keep the memory for minutes. The zero value is ready.
type Holder struct{ mappings [][]byte }

type holderKey struct{}

// WithHolder has the outputs of runs under ctx last only until the holder is freed.
func WithHolder(ctx context.Context, h *Holder) context.Context {
	return context.WithValue(ctx, holderKey{}, h)
}

// Free gives the memory back.
func (h *Holder) Free() {
	for _, mapping := range h.mappings {
		_ = unix.Munmap(mapping) // fails only for an address that was never mapped
	}
	h.mappings = nil
}

// keep copies outputs into memory of the daemon's own.
func keep(caller context.Context, outputs []engine.Tensor) ([]engine.Tensor, error) {
	const what = "the outputs"
	if bytesIn(outputs) <= schedule.SmallTensors {
		return clone(outputs), nil
	}
	places := arrange(0, outputs, nil)
	size := extent(places)
	err := schedule.AdmitTensors(what, size)
	if err != nil {
		return nil, err
	}
	holder, _ := caller.Value(holderKey{}).(*Holder)
	if holder == nil || size <= schedule.ModestTensors { // Go's heap is quicker to fill
		return clone(outputs), nil
	}
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
	if err != nil {
		return nil, &schedule.NoRoom{What: what, Need: int64(size), Spare: headroom.Spare(false)}
	}
	holder.mappings = append(holder.mappings, mapping)
	copies := make([]engine.Tensor, len(outputs))
	for i, place := range places {
		copies[i] = engine.Tensor{Type: place.Type, Shape: slices.Clone(place.Shape), Data: mapping[place.Offset:][:place.Size:place.Size]}
		copy(copies[i].Data, outputs[i].Data)
	}
	return copies, nil
}

// Limits on the shared memory that stays between requests.
const (
	// More than this goes as soon as its request is answered.
	mostShared = 128 << 20
	// More than schedule.SmallTensors goes after this many requests in a row that needed under a quarter of it.
	smallRunsToShrink = 16
)

// settle notes how much of the shared memory a request used, and gives back what requests no longer need.
func (p *process) settle(used int) {
	p.sharedBytes = max(p.sharedBytes, used)
	p.smallRuns++
	if used > p.sharedBytes/4 {
		p.smallRuns = 0
	}
	if p.sharedBytes > mostShared || p.smallRuns >= smallRunsToShrink {
		p.shrink()
	}
}

func (p *process) shrink() {
	if p.sharedBytes > schedule.SmallTensors {
		p.memory.empty()
		p.sharedBytes = 0
		p.shrunk = true
	}
}

// trim has an idle worker give back memory.
func (p *process) trim(ctx context.Context, idleFor time.Duration) error {
	if time.Since(p.ran) >= idleFor {
		p.shrink()
	}
	if !p.mayTrim || time.Since(p.trimmed) < idleFor {
		return nil
	}
	p.trimmed = time.Now()
	r, err := p.call(ctx, request{TrimIdle: idleFor}, maxSilence, minRunDeadline)
	p.mayTrim = r.MayTrim
	return err
}

// trim frees the large plans of the models that have been idle, and reports whether it may find more later.
func (l *local) trim(idleFor time.Duration) (more bool) {
	for _, m := range l.graphs() {
		if time.Since(m.ran) < idleFor {
			more = true
			continue
		}
		host, gpu := m.Memory()
		short := headroom.Spare(false) < host+gpu
		more = m.graph.Trim(short) || more
	}
	return more
}

func (s *Supervisor) trim(ctx context.Context) {
	p, ok := s.worker.(*process)
	if !ok || s.frozen {
		return
	}
	err := p.trim(ctx, trimEvery)
	if err != nil && ctx.Err() == nil {
		s.replace(ctx, err)
	}
}
