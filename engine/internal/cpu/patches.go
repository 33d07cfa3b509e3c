package cpu

import (
	"hash/maphash"
	"slices"
	"unsafe"

	"edged/engine/internal/arena"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// patches says where a convolution finds the inputs of each output pixel. They are never gathered into a matrix.
type patches struct {
	x     view
	rows  []uint32
	jumps []uint32
	depth int    // words in a run
	terms []term // for each element of each run
}

// term is what an element of a patch is multiplied by. A tap of -1 is filling, up to a whole word.
type term struct{ channel, tap int32 }

// paddedSize is the length of the input with the zeros around it and between its elements.
func paddedSize(s *ops.Sweep) int {
	reach := (s.Out-1)*s.Stride + (s.Size-1)*s.Dilation + 1
	return max(reach+max(-s.PadBefore, 0), max(s.PadBefore, 0)+(s.In-1)*s.Spread+1)
}

func sweepsOf(k *ops.Conv, shape tensor.Shape) []*ops.Sweep {
	if k.Dense {
		return nil
	}
	return k.Sweeps(len(shape) - 2)
}

func paddedShape(k *ops.Conv, shape tensor.Shape) tensor.Shape {
	shape = slices.Clone(shape)
	for i, s := range sweepsOf(k, shape) {
		shape[2+i] = paddedSize(s)
	}
	return shape
}

// pad copies x, with the zeros that the window needs, and returns it from the window's first position on.
func (b *builder) pad(x view, k *ops.Conv, order []int) view {
	padded, zero := b.create(paddedShape(k, x.shape), x.size, order, 1), 0
	if x.inBytes() {
		zero = b.zeroOf(x.grid)
	}
	inner, sweeps := padded, sweepsOf(k, x.shape)
	isSpread := slices.ContainsFunc(sweeps, func(s *ops.Sweep) bool { return s.Spread > 1 })
	if isSpread {
		b.fill(padded, zero)
	}
	for i, s := range sweeps {
		axis, before := 2+i, max(s.PadBefore, 0)
		if !isSpread {
			b.fill(inner.narrow(axis, 0, before), zero)
			b.fill(inner.narrow(axis, before+s.In, inner.shape[axis]-before-s.In), zero)
		}
		inner = inner.narrow(axis, before, s.In)
		inner.strides = resized(inner.strides, axis, inner.strides[axis]*s.Spread)
		padded.offset += max(-s.PadBefore, 0) * padded.strides[axis]
	}
	b.copy(inner, x)
	return padded
}

// patches covers span channels of x.
func (b *builder) patches(x view, k *ops.Conv, span int) patches {
	const mostPlanes = 4
	rank, axis, sweeps := len(x.shape), k.ChannelAxis(x.shape), sweepsOf(k, x.shape)
	// An image's few planes are read as they come, in runs along the window's rows.
	planar := !k.Dense && k.Groups == 1 && span <= mostPlanes && k.X.Size > 1 && k.X.Dilation == 1 && x.liesAlong(rank-1)
	if planar && !paddedShape(k, x.shape).Equal(x.shape) {
		x = b.pad(x, k, modelOrder(rank))
	} else if !planar && (!x.liesAlong(axis) || !paddedShape(k, x.shape).Equal(x.shape)) {
		x = b.pad(x, k, lastIs(axis, rank))
	} else {
		for i, s := range sweeps {
			x.offset += max(-s.PadBefore, 0) * x.strides[2+i]
		}
	}

	pixels, pixelStrides := resized(x.shape, axis, 1), slices.Clone(x.strides)
	var window, windowStrides []int
	for i, s := range sweeps {
		pixels[2+i], pixelStrides[2+i] = s.Out, s.Stride*x.strides[2+i]
		window, windowStrides = append(window, s.Size), append(windowStrides, s.Dilation*x.strides[2+i])
	}
	p, taps := patches{x: x, rows: b.table(pixels, pixelStrides)}, offsets(window, windowStrides)

	terms := make([]term, 0, span*len(taps))
	run := span
	if planar {
		run = k.X.Size
	} else if !k.Dense && k.X.Dilation*x.strides[rank-1] == span*x.size {
		run *= k.X.Size
	}
	for i := range span * len(taps) {
		if planar {
			terms = append(terms, term{int32(i / len(taps)), int32(i % len(taps))})
		} else {
			terms = append(terms, term{int32(i % span), int32(i / span)})
		}
	}
	filled := arena.RoundUp(run, 4/x.size)
	p.depth = filled * x.size / 4
	p.terms = make([]term, 0, len(terms)/run*filled)
	for each := range slices.Chunk(terms, run) {
		p.jumps = append(p.jumps, taps[each[0].tap]+uint32(int(each[0].channel)*x.strides[axis]))
		p.terms = append(append(p.terms, each...), slices.Repeat([]term{{tap: -1}}, filled-run)...)
	}
	return p
}

// format tells apart the orders that the terms of one layer can have.
func (p *patches) format() uint64 {
	return maphash.Bytes(packedSeed, bytesAt(pointer(p.terms), 0, len(p.terms)*int(unsafe.Sizeof(term{}))))
}
