package dispatch

import (
	"cmp"
	"fmt"
	"slices"
)

// registerTile is one way to share out a convolution; see shaders/conv_tiled.comp.
type registerTile struct{ pixels, quads, team, threads int }

var registerTiles = func() (tiles []registerTile) {
	for _, size := range [][2]int{{4, 2}, {4, 1}, {2, 1}, {1, 1}} {
		for _, team := range []int{1, 2, 4, 8, 16, 32} {
			tiles = append(tiles, registerTile{size[0], size[1], team, max(workgroupSize, 8*team)})
		}
	}
	return tiles
}()

func (t registerTile) sharedQuads() int { return flag(t.team > 1) * t.threads * t.pixels * t.quads }

// tiledKernels lists the ways to run a convolution without matrix units, the most promising first.
func (b *builder) tiledKernels(s *sliding, taps int) (kernels []Kernel) {
	tiles := slices.DeleteFunc(slices.Clone(registerTiles), func(t registerTile) bool {
		return s.outQuads%t.quads != 0 || t.pixels > s.pixels || t.team > s.inQuads ||
			t.threads > b.MaxThreads || t.sharedQuads()*QuadBytes > b.SharedBytes
	})
	slices.SortStableFunc(tiles, func(x, y registerTile) int { return cmp.Compare(b.tiledCost(x, s, taps), b.tiledCost(y, s, taps)) })
	for _, t := range tiles {
		unroll := 1
		for !b.Emulated && unroll*t.pixels*t.quads < 16 && unroll < 4 && s.inQuads%(2*unroll*t.team) == 0 {
			unroll *= 2
		}
		k := Kernel{Shader: "conv_tiled", Form: fmt.Sprintf("%dx%d team %d", t.pixels, 4*t.quads, t.team), Settings: s.Settings, Threads: t.threads, SharedQuads: t.sharedQuads(),
			Workgroups: ceilDiv(ceilDiv(s.pixels, t.pixels)*s.outQuads/t.quads, t.threads/t.team)}
		k.set(t.pixels, t.quads, t.team, unroll)
		kernels = append(kernels, k)
	}
	return kernels
}

// tiledCost estimates nanoseconds: an invocation waits for each round of loads, and each core does its share of
// the arithmetic, the loads and the teams' sums. The constants are fitted to BenchmarkKernels on an H100.
func (b *builder) tiledCost(t registerTile, s *sliding, taps int) float64 {
	invocations := float64(ceilDiv(s.pixels, t.pixels) * s.outQuads / t.quads * t.team)
	rounds, sums, loads := float64(taps*ceilDiv(s.inQuads, t.team)), float64(t.pixels*t.quads), float64(t.pixels+4*t.quads)
	each := 0.073 + rounds*(0.16*sums+(0.017+0.007*float64(flag(t.team >= 16)))*loads) + 0.27*sums*float64(flag(t.team > 1))
	if b.Emulated { // barriers are slow to run and to compile
		return invocations * each * float64(t.team)
	}
	return 89*rounds + each*max(invocations/float64(b.Cores), float64(t.threads))
}
