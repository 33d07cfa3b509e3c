package dispatch

import (
	"cmp"
	"slices"
)

// MatrixUnits describes a device's cooperative matrices for fp16 operands and fp32 sums.
type MatrixUnits struct {
	Shape        Dims // of one matrix
	SubgroupSize int
	MaxThreads   int
	SharedBytes  int
	Cores        int    // how many workgroups can make progress on separate hardware
	Tiles        []Tile // what a convolution chooses from
	Unroll       int    // the most rounds of the main loop to unroll
}

// Dims are sizes along a matrix product's rows, columns and depth.
type Dims struct{ M, N, K int }

func (d Dims) times(o Dims) Dims { return Dims{d.M * o.M, d.N * o.N, d.K * o.K} }

// Volume multiplies the three sizes.
func (d Dims) Volume() int { return d.M * d.N * d.K }

// Tile is one way to share out a convolution; see shaders/conv_matrix.comp.
type Tile struct {
	Subgroups Dims // in a workgroup
	Blocks    Dims // matrices that each subgroup takes in a round
}

// HardwareTiles suit real matrix units. They run from many pixels and little depth to the reverse.
var HardwareTiles = []Tile{
	{Dims{4, 2, 1}, Dims{2, 2, 4}},
	{Dims{2, 2, 1}, Dims{1, 1, 2}},
	{Dims{2, 2, 2}, Dims{1, 1, 2}},
	{Dims{2, 2, 4}, Dims{1, 1, 4}},
	{Dims{1, 1, 8}, Dims{1, 1, 1}},
	{Dims{1, 1, 16}, Dims{1, 1, 1}},
	{Dims{1, 1, 16}, Dims{1, 1, 2}},
}

// Prepare sets the choices that depend on whether the matrix units are real.
// A software driver takes long to compile each matrix operation, so it gets the fewest.
func (u *MatrixUnits) Prepare(emulated bool) {
	u.Tiles, u.Unroll = u.Runnable(HardwareTiles), 18
	if emulated {
		u.Tiles, u.Unroll = u.Runnable([]Tile{{Dims{1, 1, 1}, Dims{1, 1, 1}}}), 1
	}
}

const octetBytes = 16

func (u *MatrixUnits) size(t Tile) Dims { return u.Shape.times(t.Subgroups).times(t.Blocks) }

func (u *MatrixUnits) threads(t Tile) int { return t.Subgroups.Volume() * u.SubgroupSize }

// sharedOctets is the room for the operands or the sums, whichever is more.
func (u *MatrixUnits) sharedOctets(t Tile) int {
	s := u.size(t)
	return max((s.M+s.N)*(s.K/8+1), t.Subgroups.K*s.M*(s.N/4+2))
}

// Runnable returns those of the tiles that the device can run.
func (u *MatrixUnits) Runnable(tiles []Tile) []Tile {
	return slices.DeleteFunc(slices.Clone(tiles), func(t Tile) bool {
		return u.threads(t)%(u.size(t).K/8) != 0 || u.threads(t) > u.MaxThreads || u.sharedOctets(t)*octetBytes > u.SharedBytes
	})
}

// use makes s a cooperative-matrix convolution whose sums have the given depth, and returns its tile's size.
func (u *MatrixUnits) use(s *sliding, depth int) Dims {
	product := Dims{s.pixels, 4 * s.outQuads, depth}
	t := slices.MinFunc(u.Tiles, func(a, b Tile) int { return cmp.Compare(u.cost(a, product), u.cost(b, product)) })
	size := u.size(t)
	s.Shader, s.SubgroupSize = "conv_matrix", u.SubgroupSize
	s.Workgroups = ceilDiv(product.M, size.M) * ceilDiv(product.N, size.N)
	s.Constants[0] = uint32(u.threads(t))
	s.Constants, s.Push = append(s.Constants, s.Push...), nil
	s.specialise(u.Shape.M, u.Shape.N, u.Shape.K, size.M, size.N, size.K,
		t.Subgroups.M, t.Subgroups.N, t.Subgroups.K, min(u.Unroll, ceilDiv(depth, size.K)), u.SubgroupSize, u.sharedOctets(t))
	return size
}

// cost estimates nanoseconds: each round waits for memory, and each core loads and sums its share of the tiles.
func (u *MatrixUnits) cost(t Tile, product Dims) float64 {
	const perRound, perBlock, perLoaded, perSummed = 150, 12, 0.034, 0.14 // fitted to BenchmarkTiles on an H100
	s := u.size(t)
	rounds := float64(ceilDiv(product.K, s.K))
	tilesPerCore := float64(ceilDiv(ceilDiv(product.M, s.M)*ceilDiv(product.N, s.N), u.Cores))
	return rounds*(perRound+perBlock*float64(t.Blocks.Volume())) +
		tilesPerCore*(perLoaded*rounds*float64((s.M+s.N)*s.K)+perSummed*float64(t.Subgroups.K*s.M*s.N))
}
