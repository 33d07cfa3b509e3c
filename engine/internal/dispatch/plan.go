// Package dispatch turns a graph into shader dispatches and the buffers between
// them. It decides layouts, kernels and order, and never touches a driver.
package dispatch

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Every kernel fits these, which are within a Raspberry Pi's limits.
const (
	MaxBindings  = 5
	MaxPushBytes = 128
	// workgroupSize is that of every kernel but the cooperative-matrix one.
	workgroupSize = 128
)

// Target is what a plan may assume of the device. The zero value is the baseline tier.
type Target struct {
	Half   bool         // keep channels-last tensors and weights in fp16
	Matrix *MatrixUnits // convolve on cooperative matrices; needs Half
}

// Heap is the kind of memory that a buffer lives in.
type Heap int

// The heaps. Only Scratch is shared between buffers.
const (
	Scratch Heap = iota
	Constants
	Upload   // the host writes it
	Download // the host reads it
	Heaps
)

// Buffer is a range of one heap. It is needed from stage First to stage Last.
type Buffer struct {
	arena.Block
	Heap    Heap
	Content []byte // for Constants
	readyAt int    // the first stage that may read it
}

// Step is one dispatch.
type Step struct {
	Shader     string
	Constants  []uint32 // specialisation constants by ID; the first is the workgroup's size
	Push       []uint32
	Workgroups int
	Buffers    []*Buffer // the result, then the inputs; nil where the shader will not read one
	// SubgroupSize, unless zero, is the size that every subgroup must have.
	SubgroupSize int
	// Stage groups steps that do not depend on each other, and so need no barrier between them.
	Stage int
}

// Plan is a whole graph's work, in order of stage.
type Plan struct {
	Steps           []*Step
	Buffers         []*Buffer
	Inputs, Outputs []*Buffer // an output that is a constant is nil
}

// Build plans a resolved graph.
func Build(g *graph.Graph, target Target) (*Plan, error) {
	if err := checkTypes(g); err != nil {
		return nil, err
	}
	b := &builder{Target: target, planar: map[*graph.Value]*Buffer{}, packed: map[*graph.Value]*Buffer{}}
	for _, v := range g.Inputs {
		b.planar[v] = b.newBuffer(v.Bytes())
		b.planar[v].Heap = Upload
		b.plan.Inputs = append(b.plan.Inputs, b.planar[v])
	}
	for _, n := range g.Nodes {
		b.lower(n)
	}
	for _, v := range g.Outputs {
		b.plan.Outputs = append(b.plan.Outputs, b.download(v))
	}
	slices.SortStableFunc(b.plan.Steps, func(a, b *Step) int { return cmp.Compare(a.Stage, b.Stage) })
	return &b.plan, b.lacking.Err()
}

func checkTypes(g *graph.Graph) error {
	var lacking graph.Unsupported
	values := slices.Clone(g.Inputs)
	for _, n := range g.Nodes {
		values = append(append(values, n.Inputs...), n.Outputs...)
	}
	for _, v := range values {
		if v != nil && v.Type != tensor.Float32 {
			lacking.Add(onlyOnCPU(string(v.Type) + " tensors"))
		} else if v != nil && v.Shape.Count() == 0 {
			lacking.Add(onlyOnCPU("empty tensors"))
		}
	}
	return lacking.Err()
}

func onlyOnCPU(what string) string { return what + " on Vulkan (the cpu back end has them)" }

// Layout gives each buffer its offset and returns the size of each heap.
func (p *Plan) Layout(alignment int) (sizes [Heaps]int) {
	var shared []*arena.Block
	for _, buffer := range p.Buffers {
		if buffer.Heap == Scratch {
			shared = append(shared, &buffer.Block)
			continue
		}
		buffer.Offset = arena.RoundUp(sizes[buffer.Heap], alignment)
		sizes[buffer.Heap] = buffer.Offset + buffer.Size
	}
	sizes[Scratch] = arena.Pack(shared, alignment)
	return sizes
}

type builder struct {
	Target
	plan           Plan
	planar, packed map[*graph.Value]*Buffer
	lacking        graph.Unsupported
}

func (b *builder) lower(n *graph.Node) {
	switch k := n.Kernel.(type) {
	case ops.Conv:
		b.conv(n, k)
	case ops.Pool:
		b.pool(n, k)
	case ops.Activation:
		b.elementwise(n, copyOnly, k)
	case ops.Binary:
		b.elementwise(n, k, ops.Activation{})
	case ops.View:
		b.view(n)
	case ops.Strided:
		b.strided(n, k)
	case ops.Concat:
		b.concat(n, k)
	case ops.Mean:
		b.mean(n, k)
	case ops.Softmax:
		b.softmax(n, k)
	case ops.MatMul:
		b.matMul(n, k)
	default:
		b.refuse(n, fmt.Sprintf("%s nodes with run-time data", n.Op))
	}
}

// refuse records what is lacking and lets planning go on, so that the list is complete.
func (b *builder) refuse(n *graph.Node, what string) {
	b.lacking.Add(onlyOnCPU(what))
	b.create(n.Outputs[0], false)
}

func (b *builder) newBuffer(size int) *Buffer {
	buffer := &Buffer{Block: arena.Block{Size: size}}
	b.plan.Buffers = append(b.plan.Buffers, buffer)
	return buffer
}

func (b *builder) constant(content []byte) *Buffer {
	buffer := b.newBuffer(len(content))
	buffer.Heap, buffer.Content = Constants, content
	return buffer
}

// add schedules a step in the first stage after those that write its buffers.
func (b *builder) add(s *Step) {
	buffers := slices.DeleteFunc(slices.Clone(s.Buffers), func(buffer *Buffer) bool { return buffer == nil })
	for _, buffer := range buffers {
		s.Stage = max(s.Stage, buffer.readyAt)
	}
	for _, buffer := range buffers {
		buffer.Last = max(buffer.Last, s.Stage)
	}
	result := s.Buffers[0]
	if result.readyAt == 0 {
		result.First = s.Stage
	}
	result.readyAt = s.Stage + 1
	b.plan.Steps = append(b.plan.Steps, s)
}

// constants begins with those of shaders/common.glsl and shaders/activation.glsl.
func constants(threads int, a ops.Activation, rest ...int) []uint32 {
	return append([]uint32{uint32(threads), uint32(a.Kind), math.Float32bits(a.Min), math.Float32bits(a.Max)}, words(rest...)...)
}

func words(values ...int) []uint32 {
	out := make([]uint32, len(values))
	for i, v := range values {
		out[i] = uint32(v)
	}
	return out
}

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
