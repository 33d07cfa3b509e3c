package dispatch

import (
	"fmt"
	"slices"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// mostColumns is how many tokens a workgroup of project_vector can take, and the most for which it beats matrix units.
const mostColumns = 8

// chunkQuads is the shared memory that project_vector takes for each chunk of its input.
const chunkQuads = 9

func init() {
	handle(rule[ops.Project]{
		lower: func(b *builder, n *graph.Node, k ops.Project) {
			y := n.Outputs[0]
			b.views[y] = b.project(k.BindValues(n.Inputs), n.Inputs[ops.ProjectInput], n.Inputs[ops.ProjectOther], y.Shape[0], b.wishFor(y).half)
		},
		refuse: func(n *graph.Node, _ ops.Project) string { return refuseOddRows(n.Inputs[ops.ProjectInput]) },
		wish: func(b *builder, n *graph.Node, k ops.Project) {
			if b.readsHalves(k.BindValues(n.Inputs), n.Outputs[0].Shape[0]) {
				b.ask(n.Inputs[ops.ProjectInput], wish{axis: noAxis, half: true})
			}
		},
	})
}

func refuseOddRows(v value) string {
	if width := v.Shape[len(v.Shape)-1]; width%4 != 0 {
		return fmt.Sprintf("its rows are %d wide, and its shader needs a multiple of 4", width)
	}
	return ""
}

// tokenRows makes room for a row-major tensor, the only layout that the kernels for resident values use.
func (b *builder) tokenRows(half bool, shape ...int) view {
	x := view{half: half, shape: shape, strides: tensor.Shape(shape).Strides(), padded: noAxis}
	if x.buffer = b.newBuffer(x.shape.Count() * (4 >> flag(half))); half {
		x.buffer.Type = tensor.Float16
	}
	return x
}

// rows returns v in the layout of tokenRows. It copies v only if it must.
func (b *builder) rows(v value, mayBeHalf bool) view {
	x := b.read(v)
	layout := x
	layout.half = x.half && !mayBeHalf
	if layout.isPlanar() {
		return x
	}
	return b.copyTo(b.tokenRows(false, x.shape...), x)
}

func (b *builder) floatRows(v value) view { return b.rows(v, false) }

// list uploads short lists end to end.
func (b *builder) list(lists ...[]float32) *Buffer {
	if all := slices.Concat(lists...); len(all) > 0 {
		return b.constant(tensor.AsBytes(all))
	}
	return nil
}

// addBest adds a step with the first of its kernels. Pipelines are compiled
// for a step's own sizes only with a few tokens, where every instruction counts.
func (b *builder) addBest(s *Step, tokens int, kernels ...Kernel) {
	s.Kernel, s.Alternatives = kernels[0], kernels[1:]
	b.add(s)
	s.FixedSizes = s.FixedSizes && tokens <= mostColumns
}

func (b *builder) normalise(k ops.Norm, gain []float32, x view, addTo *Buffer, half bool) view {
	const team = 256
	y := b.tokenRows(half, x.shape...)
	b.addBest(&Step{Sizes: words(x.shape[1] / 4), Buffers: []*Buffer{y.buffer, x.buffer, b.list(gain), addTo}, Bytes: x.bytes() + y.bytes()},
		x.shape[0], Kernel{Shader: "normalise", Threads: team, SharedQuads: team, Workgroups: x.shape[0],
			Settings: words(flag(half), flag(gain != nil), flag(addTo != nil), float(k.Epsilon), 0, team, flag(true))})
	return y
}

// projection is a Project on its way to becoming steps.
type projection struct {
	ops.Projection
	x, y  view
	other *Buffer
	heads *headWork // if the same steps are to rotate and store keys and values
}

// readsHalves reports whether a projection can take its input in fp16 as it is.
func (t Target) readsHalves(k ops.Projection, tokens int) bool {
	return k.Gain == nil && t.suitsMatrices(k, tokens)
}

func (b *builder) project(k ops.Projection, input, other value, tokens int, mayBeHalf bool) view {
	p := projection{Projection: k, x: b.rows(input, b.readsHalves(k, tokens))}
	if other != nil {
		p.other = b.floatRows(other).buffer
	}
	onMatrices := b.suitsMatrices(k, tokens)
	if onMatrices && !p.x.half {
		p.x = b.normalise(k.Norm, k.Gain, p.x, nil, true)
		p.Gain = nil
	}
	if onMatrices && b.CheckRange {
		b.plan.Range.matrices = append(b.plan.Range.matrices, k.Matrices...)
	}
	p.y = b.tokenRows(onMatrices && mayBeHalf, tokens, k.Width())
	b.addProjection(p)
	return p.y
}

func (b *builder) addProjection(p projection) {
	tokens, depth := p.y.shape[0], p.x.shape[1]
	bias := slices.Clone(p.Bias)
	for row := 0; p.Paired() && row < len(bias); row++ {
		bias[row] = p.Bias[row%2*p.Width()+row/2]
	}
	var cache *Buffer
	var frequencies []float32
	var cacheSizes []uint32
	if p.heads != nil {
		cache = b.state(p.heads.cache)
		frequencies = p.heads.Frequencies
		cacheSizes = words(p.heads.Cache.Heads, p.heads.Cache.Context, len(p.Gain)+len(bias))
	}
	list := b.list(p.Gain, bias, frequencies)
	for _, own := range b.shares(p.Projection) {
		weights, kernels := b.tiled(p.Projection, own), b.vectorKernels
		if p.x.half {
			kernels = b.tensorKernels
		}
		b.addBest(&Step{
			Sizes: append(words(depth, p.y.shape[1], own[0].first, own[0].rows, own[1].rows, own[0].words, own[1].words,
				len(p.Gain), tokens, p.x.shape[0]-tokens), cacheSizes...),
			Buffers: []*Buffer{p.y.buffer, p.x.buffer, weights, p.other, list, cache},
			Bytes:   float64(weights.Size), FLOPs: 2 * float64(tokens*depth*(own[0].rows+own[1].rows)),
		}, tokens, kernels(p, own)...)
	}
}

// settings starts with those of shaders/project.glsl.
func (p projection) settings(own share, more ...int) []uint32 {
	gate := slices.Index([]ops.ActivationKind{0, ops.SiLU, ops.GeluTanh}, p.Gate)
	return append(words(flag(p.y.half), own[0].code(), own[1].code()*flag(own[1].rows > 0), gate, flag(p.Paired()),
		flag(p.other != nil && p.heads == nil), flag(p.Bias != nil)), words(more...)...)
}

// vectorKernel is project_vector for so many tokens in a workgroup, with the depth shared out between slices.
func (p projection) vectorKernel(own share, columns, sliceCount, unroll int, compact bool) Kernel {
	headWidth := 0
	if p.heads != nil {
		headWidth = p.heads.Cache.Width
	}
	k := Kernel{Shader: "project_vector", Form: fmt.Sprintf("%d slices of %d", sliceCount, unroll), Threads: 8 * sliceCount,
		SharedQuads: columns * sliceCount * unroll * chunkQuads, Workgroups: (own[0].tiles() + own[1].tiles()) * ceilDiv(p.y.shape[0], columns),
		Settings: p.settings(own, flag(p.Gain != nil), float(p.Norm.Epsilon), headWidth, columns, sliceCount, unroll, flag(compact))}
	if compact {
		k.SharedQuads = columns * k.Threads
	}
	return k
}

// compactKernels have small workgroups, which are enough to fill a small GPU and need little shared memory.
func compactKernels(p projection, own share) []Kernel {
	columns := min(p.y.shape[0], 4)
	return []Kernel{p.vectorKernel(own, columns, 4, 1, true), p.vectorKernel(own, columns, 8, 1, true)}
}

// vectorKernels lists ways to share out the depth, the most promising first.
func (b *builder) vectorKernels(p projection, own share) (kernels []Kernel) {
	const threadsPerCore = 1024
	if b.hasFewRegisters() {
		return compactKernels(p, own)
	}
	chunks, tiles := ceilDiv(p.x.shape[1], chunkWeights), own[0].tiles()+own[1].tiles()
	columns := min(p.y.shape[0], mostColumns)
	if b.Emulated { // a software driver takes seconds to compile each column
		columns = min(columns, 2)
	} else if b.SharedBytes < 32<<10 {
		columns = min(columns, 4)
	}
	// One chunk for each invocation has the least latency, until there are more of them than the GPU can hold.
	forms := [][2]int{{1, 1}, {2, 1}, {1, 2}, {2, 2}}
	if tiles*8*chunks > b.Cores*threadsPerCore && columns == 1 && !own[0].format.IsFloat() && !b.Emulated {
		forms[0], forms[1] = forms[1], forms[0]
	}
	for _, form := range forms {
		unroll, rounds := form[0], form[1]
		most := min(b.MaxThreads/8, b.SharedBytes/QuadBytes/(chunkQuads*columns*unroll)) &^ 3
		if most < mostColumns {
			continue
		}
		rounds = max(rounds, ceilDiv(chunks, most*unroll))
		count := max(arena.RoundUp(ceilDiv(chunks, rounds*unroll), 4), arena.RoundUp(columns, 4))
		k := p.vectorKernel(own, columns, count, unroll, false)
		if !slices.ContainsFunc(kernels, func(other Kernel) bool { return other.Form == k.Form }) {
			kernels = append(kernels, k)
		}
	}
	return kernels
}

// tokenTiles are the ways to share out project_matrix, largest first, in subgroups and in the device's matrices for each. Depth counts chunks.
var tokenTiles = []tile{
	{subgroups: Dims{2, 2, 1}, blocks: Dims{4, 4, 2}},
	{subgroups: Dims{2, 2, 1}, blocks: Dims{2, 2, 2}},
	{subgroups: Dims{2, 2, 1}, blocks: Dims{1, 1, 4}},
	{subgroups: Dims{2, 2, 1}, blocks: Dims{1, 1, 1}},
}

func (u *MatrixUnits) tokenTile(t tile) (size Dims, threads, sharedQuads int) {
	size = Dims{u.Shape.M, u.Shape.N, chunkWeights}.times(t.subgroups).times(t.blocks)
	return size, t.subgroups.Volume() * u.SubgroupSize, max((size.M+size.N)*(size.K/8+1), t.subgroups.M*u.Shape.M*(size.N/4+1))
}

func (t Target) runnableTokenTiles() []tile {
	return slices.DeleteFunc(slices.Clone(tokenTiles), func(c tile) bool {
		size, threads, shared := t.Matrix.tokenTile(c)
		return size.N%tileRows != 0 || size.K%t.Matrix.Shape.K != 0 || threads > t.MaxThreads ||
			c.subgroups.Volume() > t.Matrix.MaxSubgroups || shared*QuadBytes > t.SharedBytes
	})
}

func (t Target) suitsMatrices(k ops.Projection, tokens int) bool {
	for _, m := range k.Matrices {
		if m.Rows%8 != 0 || m.Columns%8 != 0 {
			return false
		}
	}
	return t.Matrix != nil && tokens > mostColumns && len(t.runnableTokenTiles()) > 0
}

// tensorKernels lists the tiles, the most promising first.
func (b *builder) tensorKernels(p projection, own share) (kernels []Kernel) {
	u, tiles := b.Matrix, b.runnableTokenTiles()
	workgroups := func(size Dims) int {
		return ceilDiv(p.y.shape[0], size.M) * (ceilDiv(own[0].rows, size.N) + ceilDiv(own[1].rows, size.N))
	}
	// The largest that gives most cores work is the fastest on an H100. A software driver takes too long to compile it.
	best := slices.IndexFunc(tiles, func(t tile) bool {
		size, _, _ := u.tokenTile(t)
		return size.M <= p.y.shape[0] && 2*workgroups(size) > b.Cores || size.M <= 2*u.Shape.M
	})
	if best < 0 || b.Emulated {
		best = len(tiles) - 1
	}
	tiles[0], tiles[best] = tiles[best], tiles[0]
	for _, t := range tiles {
		size, threads, shared := u.tokenTile(t)
		kernels = append(kernels, Kernel{Shader: "project_matrix", Form: fmt.Sprint(size, threads), Threads: threads, SharedQuads: shared,
			Workgroups: workgroups(size), SubgroupSize: u.SubgroupSize,
			Settings: p.settings(own, u.Shape.M, u.Shape.N, u.Shape.K, size.M, size.N, size.K, t.subgroups.M, t.subgroups.N, threads)})
	}
	return kernels
}
