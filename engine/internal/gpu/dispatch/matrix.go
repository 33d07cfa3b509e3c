package dispatch

import (
	"cmp"
	"fmt"
	"slices"
)

// MatrixUnits describes a device's cooperative matrices.
type MatrixUnits struct {
	Shape        Dims // of one matrix with fp16 operands and fp32 sums
	ByteShape    Dims // with int8 operands and int32 sums; zero if there is none
	SubgroupSize int
	MaxSubgroups int // in a workgroup
}

// Dims are sizes along a matrix product's rows, columns and depth.
type Dims struct{ M, N, K int }

func (d Dims) times(o Dims) Dims { return Dims{d.M * o.M, d.N * o.N, d.K * o.K} }

// Volume multiplies the three sizes.
func (d Dims) Volume() int { return d.M * d.N * d.K }

// operands is one kind of matrix.
type operands struct {
	shader  string
	shape   Dims
	perSlot int // elements in a 16-byte slot of shared memory
}

func (u *MatrixUnits) onHalves() operands { return operands{"conv_matrix", u.Shape, 8} }
func (u *MatrixUnits) onBytes() operands {
	return operands{"conv_int8", u.ByteShape, min(u.ByteShape.K, 16)}
}

// setMatrix pads the settings up to those of shaders/matrix.glsl, and adds them.
func (k *Kernel) setMatrix(shape Dims) {
	const firstSetting = 13
	k.set(make([]int, firstSetting-len(k.Settings))...)
	k.set(shape.M, shape.N, shape.K, k.Threads)
}

// tile is one way to share out a convolution; see shaders/conv_matrix.glsl.
type tile struct {
	subgroups Dims // in a workgroup
	blocks    Dims // matrices that each subgroup takes in a round
}

// matrixTiles run from many pixels and little depth to the reverse. Larger ones, and double
// buffering, lost every layer on an H100: they leave a core too few workgroups to hide its waits.
var matrixTiles = []tile{
	{Dims{4, 2, 1}, Dims{2, 2, 2}},
	{Dims{4, 1, 1}, Dims{2, 1, 2}},
	{Dims{4, 1, 1}, Dims{2, 2, 2}},
	{Dims{4, 1, 1}, Dims{1, 2, 2}},
	{Dims{4, 1, 1}, Dims{1, 2, 4}},
	{Dims{2, 2, 1}, Dims{2, 2, 2}},
	{Dims{2, 2, 1}, Dims{2, 2, 4}},
	{Dims{2, 2, 2}, Dims{2, 2, 2}},
	{Dims{2, 2, 2}, Dims{2, 2, 4}},
	{Dims{2, 2, 1}, Dims{1, 1, 2}},
	{Dims{2, 2, 2}, Dims{1, 1, 2}},
	{Dims{2, 2, 4}, Dims{1, 1, 4}},
	{Dims{1, 2, 4}, Dims{2, 2, 2}},
	{Dims{1, 1, 4}, Dims{2, 2, 2}},
	{Dims{1, 1, 8}, Dims{2, 2, 2}},
	{Dims{1, 1, 8}, Dims{1, 1, 1}},
	{Dims{1, 1, 16}, Dims{1, 1, 1}},
	{Dims{1, 1, 16}, Dims{1, 1, 2}},
	{Dims{1, 1, 1}, Dims{1, 1, 1}},
}

// fittedTile is a tile worked out for one device and kind of matrix.
type fittedTile struct {
	tile
	size                         Dims
	threads, passes, sharedQuads int
}

// runnableTiles lists those that fit the device.
func (t Target) runnableTiles(o operands) (tiles []fittedTile) {
	for _, c := range matrixTiles {
		if o.shape.K == 0 {
			break
		}
		f := fittedTile{tile: c, size: o.shape.times(c.subgroups).times(c.blocks), threads: c.subgroups.Volume() * t.Matrix.SubgroupSize, passes: 1}
		row := f.size.K / o.perSlot
		forOperands, forSums := (f.size.M+f.size.N)*(row+1), c.subgroups.K*f.size.M*(f.size.N/4+2)
		for f.passes < c.blocks.M && forSums > forOperands*f.passes {
			f.passes *= 2
		}
		f.sharedQuads = max(forOperands, forSums/f.passes)
		if f.threads%row == 0 && f.threads%(f.size.N/4) == 0 && f.threads <= t.MaxThreads &&
			c.subgroups.Volume() <= t.Matrix.MaxSubgroups && f.sharedQuads*QuadBytes <= t.SharedBytes {
			tiles = append(tiles, f)
		}
	}
	return tiles
}

// CanUseMatrix reports whether any kernel fits the target's matrix units.
func (t Target) CanUseMatrix() bool { return len(t.runnableTiles(t.Matrix.onHalves())) > 0 }

// matrixKernels lists the ways to run a convolution on matrix units, the most promising first.
func (b *builder) matrixKernels(s *sliding, o operands) (kernels []Kernel) {
	tiles := b.runnableTiles(o)
	slices.SortStableFunc(tiles, func(x, y fittedTile) int {
		return cmp.Compare(b.matrixCost(x, o, s.Product), b.matrixCost(y, o, s.Product))
	})
	for _, t := range tiles {
		const mostUnrolled, mostBlocks = 18, 300
		k := Kernel{Shader: o.shader, Form: fmt.Sprintf("%v in %v", t.size, t.subgroups),
			Settings: s.Settings, Threads: t.threads, SharedQuads: t.sharedQuads, SubgroupSize: b.Matrix.SubgroupSize,
			Workgroups: ceilDiv(s.Product.M, t.size.M) * ceilDiv(s.Product.N, t.size.N)}
		unroll := min(mostUnrolled, mostBlocks/t.blocks.Volume(), ceilDiv(s.Product.K, t.size.K))
		if b.Emulated {
			unroll = min(unroll, 1+flag(t.subgroups.K > 1))
		}
		k.setMatrix(o.shape)
		k.set(t.blocks.M, t.blocks.N, t.blocks.K, t.subgroups.M, t.subgroups.N, t.subgroups.K, unroll, t.passes)
		kernels = append(kernels, k)
	}
	return kernels
}

// matrixCost estimates nanoseconds. The workgroups that fit on a core at once wait together, and then share its bandwidth.
// The constants are fitted to BenchmarkKernels on an H100.
func (b *builder) matrixCost(t fittedTile, o operands, product Dims) float64 {
	if b.Emulated { // a software driver takes long to compile each matrix operation
		return float64(t.subgroups.Volume() * t.blocks.Volume())
	}
	const coreRegisters, coreSharedQuads, coreThreads = 65536, 14000, 2048
	s, threads := t.size, float64(t.threads)
	rounds, slots, sums := float64(ceilDiv(product.K, s.K)), (s.M+s.N)*s.K/o.perSlot, float64(t.subgroups.K*s.M*s.N)
	perCore := ceilDiv(ceilDiv(product.M, s.M)*ceilDiv(product.N, s.N), b.Cores)
	registers := t.threads*(40+8*t.blocks.M*t.blocks.N) + 4*slots
	waves := ceilDiv(perCore, max(min(coreRegisters/registers, coreSharedQuads/t.sharedQuads, coreThreads/t.threads, 32), 1))
	waiting := 122 + 7.3*sums/threads + rounds*(30+15.5*float64(t.blocks.Volume())+5.4*float64(slots)/threads)
	sharing := 0.07*sums + rounds*(0.176*float64(slots)+1.6*float64(t.subgroups.Volume()*t.blocks.K*(t.blocks.M+t.blocks.N)))
	return float64(waves)*waiting + float64(perCore)*sharing
}
