package cpu

import (
	"math"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
)

// deepestBytes is how many products of bytes an int32 can sum.
const deepestBytes = math.MaxInt32 / (255 * 128)

// zeroOf returns the number that is stored for zero.
func (b *builder) zeroOf(g int8grid.Grid) int { return g.Zero + b.kernels.ByteOffset }

func (b *builder) fromBytes(x view) view {
	run, step, shift := b.kernels.FromBytes, x.grid.Step, float32(-b.zeroOf(x.grid))
	if len(x.shape) == 0 {
		x.shape, x.strides = []int{1}, []int{1}
		y, _ := b.fromBytes(x).reshape(nil)
		return y
	}
	return b.mapAll(nil, 4, func(m kernel.Map) {
		m.A, m.B = step, shift
		run(m)
	}, x)
}

// bytes returns a value that lies on a grid as bytes.
func (b *builder) bytes(v value) view {
	if x := b.stored(v); x.inBytes() {
		return x
	}
	return b.once(v, asBytes, func() view {
		run, grid, zero := b.kernels.ToBytes, b.grids[v], int32(b.zeroOf(b.grids[v]))
		y := b.mapAll(nil, b.kernels.ByteSize, func(m kernel.Map) {
			m.A, m.B, m.C, m.Zero = grid.Step, float32(math.MinInt8-grid.Zero), float32(math.MaxInt8-grid.Zero), zero
			run(m)
		}, b.floats(v))
		y.grid = grid
		return y
	})
}

// byteResult is result for a value that lies on a grid.
func (b *builder) byteResult(v value, axis int) (view, int) {
	y := b.create(v.Shape, b.kernels.ByteSize, lastIs(axis, len(v.Shape)), b.lanes)
	y.grid = b.grids[v]
	b.views[v] = y
	pitch, _ := y.pitch(axis)
	return y, pitch
}

// relabel reports whether steps only take x's bytes from one grid to another, and if so does no more than that.
func (b *builder) relabel(x, v value, steps ops.Epilogue) bool {
	y, to := b.views[x], b.grids[v]
	if !y.inBytes() || to.Step == 0 {
		return false
	}
	for q := math.MinInt8; q <= math.MaxInt8; q++ {
		if steps.Apply(y.grid.Step*float32(q-y.grid.Zero), 0) != to.Step*float32(q-to.Zero) {
			return false
		}
	}
	y.grid = to
	b.views[v] = y
	return true
}

// rounding is a Quantize, with any clamp before it and any scaling after.
type rounding struct {
	step, low, high float32
	origin          float32 // the multiple of step that becomes the least int8
	gain, shift     float32
}

func takeRounding(steps ops.Epilogue) (r rounding, rest ops.Epilogue, ok bool) {
	low, high, steps := takeClamp(steps)
	if len(steps) == 0 || steps[0].Kind != ops.Quantize || !(steps[0].A > 0 && low <= high) {
		return r, nil, false
	}
	q := steps[0]
	r = rounding{step: q.A, low: q.Apply(low), high: q.Apply(high), origin: q.B, gain: 1}
	for steps = steps[1:]; len(steps) > 0 && steps[0].Kind == ops.Affine; steps = steps[1:] {
		r.gain, r.shift = r.gain*steps[0].A, steps[0].Apply(r.shift)
	}
	return r, steps, true
}

// finish is what becomes of a convolution's integer sums.
type finish struct {
	*target
	run      func(kernel.Map)
	settings kernel.Map
	divisor  float32 // of the scales and the bias

	scale, bias []float32
}

// scaled readies f for sums in which each channel's step, times unit, counts as one.
func (f finish) scaled(steps []float32, unit float32, bias value) *finish {
	f.scale, f.bias = channelList(nil, len(steps), 0), channelList(bias, len(steps), 0)
	for channel, step := range steps {
		f.scale[channel], f.bias[channel] = step*unit/f.divisor, f.bias[channel]/f.divisor
	}
	return &f
}

// apply fills an area, which starts at the given channel.
func (f *finish) apply(area kernel.Map, channel int, sums unsafe.Pointer, pitch int) {
	m := f.settings
	m.In, m.InPitch, m.Scale, m.Bias, m.Rows, m.Vectors = sums, pitch, pointer(f.scale[channel:]), pointer(f.bias[channel:]), area.Rows, area.Vectors
	m.Out, m.OutPitch, m.Other, m.OtherPitch = area.Out, area.OutPitch, area.Other, area.OtherPitch
	f.run(m)
	f.then.apply(area)
}

// finish goes straight to bytes for the epilogues that quantisers write, and by way of floats for any other.
func (b *builder) finish(n *graph.Node, k *ops.Conv) finish {
	v, residual := n.Outputs[0], n.Input(ops.ConvResidual)
	axis := k.ChannelAxis(v.Shape)
	first, rest, ok := takeRounding(k.Then)
	f := finish{target: &target{}, run: b.kernels.Requantize, settings: kernel.Map{B: first.low, C: first.high}, divisor: first.step}
	last, adds := first, len(rest) > 0 && rest[0].Kind == ops.Residual && b.grids[residual].Step != 0
	if adds {
		last, rest, ok = takeRounding(rest[1:])
	}
	if !ok || len(rest) > 0 || b.grids[v].Step == 0 {
		return finish{target: b.target(v, residual, axis, k.Then), run: b.kernels.Rescale, divisor: 1}
	}
	if adds {
		f.residual = b.bytes(residual)
		if _, even := f.residual.pitch(axis); !even {
			f.residual = b.rearrange(f.residual, lastIs(axis, len(v.Shape)), b.lanes)
		}
		f.residualPitch, _ = f.residual.pitch(axis)
		s, grid := &f.settings, f.residual.grid
		f.run, s.A, s.D, s.F, s.G = b.kernels.RequantizeSum, first.gain/last.step, grid.Step/last.step, last.low, last.high
		s.E = first.shift/last.step - s.D*float32(b.zeroOf(grid))
	}
	f.settings.Zero = int32(math.MinInt8 - int(last.origin) + b.kernels.ByteOffset)
	f.y, f.pitch = b.byteResult(v, axis)
	return f
}

// toWhole converts filters for packFilters, and notes what each channel's sum starts from, which takes the input's zero point away.
// Each weight is stored with shift added.
func toWhole[T float32 | int8 | int16](steps []float32, zero, shift int, starts []int32) func(int, []float32, []T) []T {
	return func(channel int, filter []float32, into []T) []T {
		sum := 0
		for i, weight := range filter {
			multiple := int8grid.Multiple(weight, steps[channel])
			into[i] = T(multiple + shift)
			sum += multiple
		}
		starts[channel] = int32(-zero * sum)
		return into
	}
}
