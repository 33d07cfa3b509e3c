package dispatch

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"edged/engine/internal/arena"
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/tensor"
)

type value = *graph.Value

// rule is how one kind of kernel runs on a GPU. Each file registers its own with handle.
type rule[K any] struct {
	lower func(b *builder, n *graph.Node, k K)
	// refuse, if set, says why this node cannot, or returns "".
	refuse func(n *graph.Node, k K) string
	// wish, if set, says how the kernel would like its inputs stored.
	wish func(b *builder, n *graph.Node, k K)
}

var rules = map[reflect.Type]rule[graph.Kernel]{}

func handle[K graph.Kernel](r rule[K]) {
	rules[reflect.TypeFor[K]()] = rule[graph.Kernel]{
		lower: func(b *builder, n *graph.Node, k graph.Kernel) { r.lower(b, n, k.(K)) },
		refuse: func(n *graph.Node, k graph.Kernel) string {
			if r.refuse == nil {
				return ""
			}
			return r.refuse(n, k.(K))
		},
		wish: func(b *builder, n *graph.Node, k graph.Kernel) {
			if r.wish != nil {
				r.wish(b, n, k.(K))
			}
		},
	}
}

// Shaders hold every type as floats, which are exact for these.
var carriedTypes = []tensor.Type{tensor.Float32, tensor.Bool, tensor.Int8, tensor.Uint8}

// Refuses says why a node must run on the CPU, or returns "".
func (t Target) Refuses(n *graph.Node) string {
	r, ok := rules[reflect.TypeOf(n.Kernel)]
	if !ok {
		return "it has no shader"
	}
	if reason := r.refuse(n, n.Kernel); reason != "" {
		return reason
	}
	for _, v := range slices.Concat(n.Inputs, n.Outputs) {
		switch {
		case v == nil || v.IsResident():
		case !slices.Contains(carriedTypes, v.Type) && !v.IsConstant():
			return fmt.Sprintf("it works on %s, and shaders on floats", v.Type)
		case v.Shape.Count() == 0:
			return "one of its tensors is empty"
		case t.largestSize(n, v) > t.MaxBufferBytes:
			return fmt.Sprintf("one of its tensors may take more than the %d MiB that the device allows", t.MaxBufferBytes>>20)
		}
	}
	return ""
}

// Build plans an optimised graph, none of whose nodes the target refuses.
func Build(g *graph.Graph, target Target) *Plan {
	b := &builder{Target: target, views: map[value]view{}, wishes: map[value]wish{}, copies: map[copyKey]view{}, homes: map[value]home{}}
	b.placeholders = g.Derived
	b.plan.Range.store = g.Derived
	b.findBytes(g)
	for _, v := range g.Outputs {
		b.wishes[v] = wish{axis: noAxis, exact: true}
	}
	for _, n := range slices.Backward(g.Nodes) {
		rules[reflect.TypeOf(n.Kernel)].wish(b, n, n.Kernel)
	}
	for _, v := range g.Inputs {
		b.views[v] = b.create(v.Shape, noAxis, false)
		b.views[v].buffer.Heap = Upload
		b.plan.Inputs = append(b.plan.Inputs, Port{b.views[v].buffer, v.Shape})
	}
	for _, b.node = range g.Nodes {
		rules[reflect.TypeOf(b.node.Kernel)].lower(b, b.node, b.node.Kernel)
	}
	for _, v := range g.Outputs {
		b.node = &graph.Node{Op: "Output", Name: v.Name}
		b.plan.Outputs = append(b.plan.Outputs, Port{b.download(b.views[v]), v.Shape})
	}
	if target.CheckRange {
		b.checkRange()
	}
	slices.SortStableFunc(b.plan.Steps, func(a, b *Step) int { return cmp.Compare(a.Stage, b.Stage) })
	return &b.plan
}

type builder struct {
	placeholders *derived.Store
	// packing guards the store, since buffers are filled on several threads.
	packing sync.Mutex
	Target
	plan        Plan
	node        *graph.Node // being lowered
	views       map[value]view
	wishes      map[value]wish
	copies      map[copyKey]view
	homes       map[value]home
	asBytes     map[value]int8grid.Grid
	weightSteps map[value][]float32
}

func (b *builder) newBuffer(size int) *Buffer {
	buffer := &Buffer{Block: arena.Block{Size: arena.RoundUp(size, QuadBytes)}, Type: tensor.Float32, lastRead: -1}
	b.plan.Buffers = append(b.plan.Buffers, buffer)
	return buffer
}

func (b *builder) constant(content []byte) *Buffer {
	return b.derived(Constants, len(content), content, "", func() []byte { return content })
}

// derived makes a constant whose content is worked out only if the device does not have it yet.
func (b *builder) derived(heap Heap, size int, source []byte, format string, content func() []byte) *Buffer {
	buffer := b.newBuffer(size)
	buffer.Heap, buffer.Source, buffer.Format, buffer.Content = heap, source, format, content
	return buffer
}

// layerWeights is derived for weights that may be a placeholder.
func (b *builder) layerWeights(size int, weights value, format string, pack func() []byte) *Buffer {
	buffer := b.derived(Weights, size, weights.Data, format, func() (packed []byte) {
		if b.placeholders != nil {
			b.packing.Lock()
			defer b.packing.Unlock()
		}
		b.placeholders.Reading(func() { packed = pack() }, weights.Data)
		return packed
	})
	buffer.Digest = sync.OnceValue(func() uint64 { return b.placeholders.Digest(weights.Data) })
	return buffer
}

// add schedules a step in the first stage after those that write its buffers or read its result's.
func (b *builder) add(s *Step) {
	result, inputs := s.Buffers[0], slices.DeleteFunc(slices.Clone(s.Buffers[1:]), func(buffer *Buffer) bool { return buffer == nil })
	s.Stage = max(result.readyAt, result.lastRead+1)
	for _, buffer := range inputs {
		s.Stage = max(s.Stage, buffer.readyAt)
	}
	for _, buffer := range inputs {
		buffer.lastRead, buffer.Last = max(buffer.lastRead, s.Stage), max(buffer.Last, s.Stage)
	}
	if result.readyAt == 0 {
		result.First = s.Stage
	}
	result.readyAt, result.Last = s.Stage+1, s.Stage
	s.roundOnce()
	s.Op, s.Label, s.FixedSizes = b.node.Op, b.node.Label(), b.FixedSizes
	b.plan.Steps = append(b.plan.Steps, s)
}

// download arranges for x to end where the host can read it.
func (b *builder) download(x view) *Buffer {
	// Host memory is slow for a GPU to read, so what other steps need is copied instead.
	if x.buffer.Heap != Scratch || x.buffer.lastRead >= 0 || !x.isPlanar() {
		x = b.copyTo(b.create(x.shape, noAxis, false), x)
	}
	x.buffer.Heap = Download
	return x.buffer
}
