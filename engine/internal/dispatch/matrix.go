package dispatch

import (
	"cmp"
	"slices"
)

// MatrixUnits describes a device's cooperative matrices for fp16 operands and fp32 sums.
type MatrixUnits struct {
	Shape        Dims // of one matrix
	SubgroupSize int
	MaxSubgroups int // in a workgroup
}

// Dims are sizes along a matrix product's rows, columns and depth.
type Dims struct{ M, N, K int }

func (d Dims) times(o Dims) Dims { return Dims{d.M * o.M, d.N * o.N, d.K * o.K} }

// Volume multiplies the three sizes.
func (d Dims) Volume() int { return d.M * d.N * d.K }

// tile is one way to share out a convolution; see shaders/conv_matrix.comp.
type tile struct {
	subgroups Dims // in a workgroup
	blocks    Dims // matrices that each subgroup takes in a round
}

// matrixTiles run from many pixels and little depth to the reverse.
var matrixTiles = []tile{
	{Dims{4, 2, 1}, Dims{2, 2, 4}},
	{Dims{2, 2, 1}, Dims{1, 1, 2}},
	{Dims{2, 2, 2}, Dims{1, 1, 2}},
	{Dims{2, 2, 4}, Dims{1, 1, 4}},
	{Dims{1, 1, 8}, Dims{1, 1, 1}},
	{Dims{1, 1, 16}, Dims{1, 1, 1}},
	{Dims{1, 1, 16}, Dims{1, 1, 2}},
	{Dims{1, 1, 1}, Dims{1, 1, 1}},
}

func (u *MatrixUnits) size(t tile) Dims { return u.Shape.times(t.subgroups).times(t.blocks) }

func (u *MatrixUnits) threads(t tile) int { return t.subgroups.Volume() * u.SubgroupSize }

// sharedQuads is the room for the operands or the sums, whichever is more.
func (u *MatrixUnits) sharedQuads(t tile) int {
	s := u.size(t)
	return max((s.M+s.N)*(s.K/8+1), t.subgroups.K*s.M*(s.N/4+2))
}

// runnableTiles lists those that fit the device.
func (t Target) runnableTiles() []tile {
	u := t.Matrix
	return slices.DeleteFunc(slices.Clone(matrixTiles), func(c tile) bool {
		threads, size := u.threads(c), u.size(c)
		return threads%(size.K/8) != 0 || threads%(size.N/4) != 0 || threads > t.MaxThreads ||
			c.subgroups.Volume() > u.MaxSubgroups || u.sharedQuads(c)*QuadBytes > t.SharedBytes
	})
}

// CanUseMatrix reports whether any kernel fits the target's matrix units.
func (t Target) CanUseMatrix() bool { return len(t.runnableTiles()) > 0 }

// matrixKernels lists the ways to run a convolution on matrix units, the most promising first.
func (b *builder) matrixKernels(s *sliding, taps int) (kernels []Kernel) {
	u, product, tiles := b.Matrix, Dims{s.pixels, 4 * s.outQuads, 4 * s.inQuads * taps}, b.runnableTiles()
	slices.SortStableFunc(tiles, func(x, y tile) int { return cmp.Compare(b.matrixCost(x, product), b.matrixCost(y, product)) })
	for _, t := range tiles {
		const mostUnrolled = 18
		size := u.size(t)
		k := Kernel{Shader: "conv_matrix", Settings: s.Settings, Threads: u.threads(t), SharedQuads: u.sharedQuads(t), SubgroupSize: u.SubgroupSize,
			Workgroups: ceilDiv(product.M, size.M) * ceilDiv(product.N, size.N)}
		unroll := min(mostUnrolled, ceilDiv(product.K, size.K))
		if b.Emulated {
			unroll = min(unroll, 1+flag(t.subgroups.K > 1))
		}
		k.set(u.Shape.M, u.Shape.N, u.Shape.K, size.M, size.N, size.K, t.subgroups.M, t.subgroups.N, t.subgroups.K, unroll, u.SubgroupSize)
		kernels = append(kernels, k)
	}
	return kernels
}

// matrixCost estimates nanoseconds: each round waits for memory, and each core loads and sums its share of the tiles.
func (b *builder) matrixCost(t tile, product Dims) float64 {
	const perRound, perBlock, perLoaded, perSummed = 150, 12, 0.034, 0.14 // fitted to BenchmarkKernels on an H100
	if b.Emulated {                                                       // a software driver takes long to compile each matrix operation
		return float64(t.subgroups.Volume() * t.blocks.Volume())
	}
	s := b.Matrix.size(t)
	rounds := float64(ceilDiv(product.K, s.K))
	tilesPerCore := float64(ceilDiv(ceilDiv(product.M, s.M)*ceilDiv(product.N, s.N), b.Cores))
	return rounds*(perRound+perBlock*float64(t.blocks.Volume())) +
		tilesPerCore*(perLoaded*rounds*float64((s.M+s.N)*s.K)+perSummed*float64(t.subgroups.K*s.M*s.N))
}
