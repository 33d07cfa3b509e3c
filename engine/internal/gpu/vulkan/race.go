package vulkan

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/tensor"
)

const disqualified = time.Duration(math.MaxInt64)

// race times one step with each kernel, on random data. A kernel whose result differs from the first one's is disqualified.
func (d *Device) race(step dispatch.Step, kernels []dispatch.Kernel) ([]time.Duration, error) {
	// A whole dispatch is timed, so on a slow device a long one keeps its default.
	repeats := int(min(cmp.Or(float64(d.pace.Load()), firstPace)/work(&step), 20))
	if repeats == 0 {
		return append([]time.Duration{0}, slices.Repeat([]time.Duration{disqualified}, len(kernels)-1)...), nil
	}
	p, err := d.loadAsIs(isolate(step, kernels))
	if err != nil {
		return nil, err
	}
	defer p.Close()
	times, err := p.timeInTurns(slices.Repeat([]int{repeats}, len(kernels)))
	if err != nil {
		return nil, err
	}
	var want []float32
	for i := range kernels {
		got, err := p.sample(i)
		if err != nil {
			return nil, err
		} else if i == 0 {
			want = got
		} else if !agree(got, want) {
			times[i] = disqualified
		}
	}
	return times, nil
}

// timeInTurns returns the least time of each of the first steps, given how often to repeat each.
// They take turns, so that a change of clock speed favours none.
func (p *Program) timeInTurns(repeats []int) ([]time.Duration, error) {
	const turns = 5
	times := slices.Repeat([]time.Duration{disqualified}, len(repeats))
	for range turns {
		for step := range times {
			took, err := p.timeRepeated(step, repeats[step])
			if err != nil {
				return nil, err
			}
			times[step] = min(times[step], took)
		}
	}
	return times, nil
}

// timeRepeated returns the time of one step among several of itself in a row, which hides what the timer costs.
func (p *Program) timeRepeated(step, repeats int) (time.Duration, error) {
	took, err := p.device.time(1, func(commands vk.CommandBuffer, _ int) {
		for range repeats {
			p.device.barrier(commands, shaderWrites, shaderAccesses)
			p.dispatchAll(commands, p.steps[step], step)
		}
	})
	if err != nil {
		return 0, err
	}
	return took[0] / time.Duration(repeats), nil
}

// isolate makes a plan of one step in several forms, with buffers of its own.
func isolate(step dispatch.Step, kernels []dispatch.Kernel) *dispatch.Plan {
	plan := &dispatch.Plan{}
	step.Buffers = slices.Clone(step.Buffers)
	for slot, b := range step.Buffers {
		if b == nil {
			continue
		}
		own := &dispatch.Buffer{Heap: dispatch.Constants, Type: b.Type, Content: func() []byte { return noise(b.Type, b.Size) }}
		if own.Size = b.Size; slot == 0 {
			own.Heap = dispatch.Scratch
		}
		step.Buffers[slot], plan.Buffers = own, append(plan.Buffers, own)
	}
	for step.Stage, step.Kernel = range kernels {
		plan.Steps = append(plan.Steps, new(step))
	}
	return plan
}

func noise(t tensor.Type, size int) []byte {
	const period = 4099 // a prime, so that it lines up with no tensor's rows
	random, pattern, reach := rand.New(rand.NewPCG(1, 1)), tensor.New(tensor.Float32, tensor.Shape{period}), 0.25
	if t == tensor.Int8 {
		reach = 3
	}
	for i := range pattern.Floats() {
		pattern.Floats()[i] = float32(reach * (2*random.Float64() - 1))
	}
	return slices.Repeat(pattern.As(t).Data, size/period/t.Size()+1)[:size]
}

// sample runs a step on a cleared result, and returns both ends of that result: tiles go wrong at the edges.
func (p *Program) sample(step int) ([]float32, error) {
	d, b := p.device, p.steps[step].Buffers[0]
	size, heap := min(b.Size, 64<<10), p.heap(b).buffer
	var staging allocation
	defer d.free(&staging)
	if err := d.allocate(&staging, 2*size, stagingNeeds); err != nil {
		return nil, err
	}
	_, err := d.time(1, func(commands vk.CommandBuffer, _ int) {
		d.barrier(commands, anyWrites, copyAccesses)
		d.api.CmdFillBuffer(commands, heap, uint64(b.Offset), uint64(b.Size), 0)
		d.barrier(commands, copyWrites, shaderAccesses)
		p.dispatchAll(commands, p.steps[step], step)
		d.barrier(commands, anyWrites, copyAccesses)
		for end, from := range []int{b.Offset, b.Offset + b.Size - size} {
			d.api.CmdCopyBuffer(commands, heap, staging.buffer, 1, &vk.BufferCopy{SrcOffset: uint64(from), DstOffset: uint64(end * size), Size: uint64(size)})
		}
		d.barrier(commands, copyWrites, hostReads)
	})
	err = cmp.Or(err, d.invalidate(&staging))
	return tensor.Tensor{Type: b.Type, Shape: tensor.Shape{2 * size / b.Type.Size()}, Data: staging.host}.As(tensor.Float32).Floats(), err
}

// agree allows for sums made in another order, and then rounded.
func agree(got, want []float32) bool {
	var difference, size float64
	for i, w := range want {
		if got[i] != w && (got[i] == got[i] || w == w) {
			difference += float64((got[i] - w) * (got[i] - w))
		}
		if !math.IsNaN(float64(w - w)) {
			size += float64(w * w)
		}
	}
	return difference <= 1e-6*size
}
