package dispatch

import (
	"fmt"
	"math"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// int8Group and cacheSizes are what shaders/cache.glsl starts with.
func int8Group(c *ops.Cache) int { return c.Group() * flag(c.Int8) }

func cacheSizes(c *ops.Cache, queryWidth int, more ...int) []uint32 {
	return append(words(queryWidth/c.Width, c.Heads, c.Context, c.Elements()/4), words(more...)...)
}

func (b *builder) attendToCache(n *graph.Node, k ops.Attention) {
	cache := n.Inputs[ops.AttentionCache]
	c, queries := ops.CacheOf(cache.Tensor), b.floatRows(n.Inputs[ops.AttentionQueries])
	tokens, items := queries.shape[0], queries.shape.Count()/c.Width
	seen := min(k.Depth, k.Window)
	s := &Step{
		Sizes:   cacheSizes(c, queries.shape[1], k.Window, float(k.Scale*math.Log2E), tokens),
		Buffers: []*Buffer{nil, queries.buffer, b.floatRows(n.Inputs[ops.AttentionPlaces]).buffer, b.state(cache)},
		Bytes:   float64(4 * c.Heads * c.Width * seen), FLOPs: float64(4 * items * c.Width * seen),
	}
	half := b.wishFor(n.Outputs[0]).half
	flash := b.flashKernels(k, c, tokens, items/tokens, half)
	y := b.tokenRows(half && flash != nil, queries.shape...)
	b.views[n.Outputs[0]] = y
	s.Buffers[0] = y.buffer
	if flash != nil {
		b.addBest(s, tokens, flash...)
		return
	}

	// A long cache is split until every core has work, though merging then costs a dispatch.
	const leastSplit, mostSplits = 512, 16
	splits, octets := 1, c.Width/8
	most := min(b.MaxThreads, b.SharedBytes/(3*QuadBytes)) / octets &^ 7
	if seen > leastSplit {
		splits = max(min(ceilDiv(2*b.Cores, items), mostSplits, most), 1)
	}
	kernel := func(groups int, merges bool, workgroups int) Kernel {
		return Kernel{Shader: "attend_vector", Form: fmt.Sprintf("%d groups, %d splits", groups, splits), Threads: groups * octets,
			SharedQuads: 3 * groups * octets, Workgroups: workgroups, Settings: words(0, c.Width, int8Group(c), groups, splits, flag(merges), flag(b.hasFewRegisters()))}
	}
	var kernels []Kernel
	for _, groups := range []int{64, 32, 16, 8} {
		if splits <= groups && groups <= most && (splits == 1 || groups <= 2*mostSplits) {
			kernels = append(kernels, kernel(groups, false, items*splits))
		}
	}
	if splits == 1 {
		b.addBest(s, tokens, kernels...)
		return
	}
	states := b.tokenRows(false, items*splits*octets, 3*4)
	s.Buffers[0] = states.buffer
	b.addBest(s, tokens, kernels...)
	b.addBest(&Step{Sizes: s.Sizes, Buffers: []*Buffer{y.buffer, states.buffer}, Bytes: states.bytes()}, tokens, kernel(arena.RoundUp(splits, 8), true, items))
}

// flashKernels lists the forms of attend_matrix that suit, the most promising first.
func (b *builder) flashKernels(k ops.Attention, c *ops.Cache, tokens, heads int, half bool) (kernels []Kernel) {
	u, width := b.Matrix, c.Width
	if u == nil || !k.Consecutive || tokens <= mostColumns || width%u.Shape.N != 0 || width%u.Shape.K != 0 || u.SubgroupSize%u.Shape.M != 0 {
		return nil
	}
	type form struct {
		subgroups, keys int
		compact         bool
	}
	// Intel's matrices are small, and so are its registers for each invocation. The unrolled kernel spills, and takes seconds to compile.
	compact := u.Shape.M < 16
	forms := []form{{4, 64, compact}, {4, 32, compact}, {2, 32, compact}, {1, 32, compact}}
	if b.Emulated {
		forms = []form{{2, 16, false}, {2, 16, true}}
	}
	for _, f := range forms {
		subgroups, keys := f.subgroups, f.keys
		band, threads := subgroups*u.Shape.M, subgroups*u.SubgroupSize
		shared := max(2*keys*(width/8+1)+band*(keys/4+keys/8+2), band*(width/8+1))
		if shared*QuadBytes <= b.SharedBytes && threads <= b.MaxThreads && subgroups <= u.MaxSubgroups &&
			keys%u.Shape.N == 0 && keys%u.Shape.K == 0 && keys%(8*u.SubgroupSize/u.Shape.M) == 0 {
			name := fmt.Sprintf("%d by %d", band, keys)
			if f.compact {
				name += ", compact"
			}
			kernels = append(kernels, Kernel{Shader: "attend_matrix", Form: name, Threads: threads, SharedQuads: shared,
				Workgroups: heads * ceilDiv(tokens, band), SubgroupSize: u.SubgroupSize,
				Settings: words(flag(half), width, int8Group(c), u.Shape.M, u.Shape.N, u.Shape.K, subgroups, u.SubgroupSize, keys, flag(f.compact))})
		}
	}
	return kernels
}
