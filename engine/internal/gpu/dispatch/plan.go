// Package dispatch turns a graph into shader dispatches and the buffers between
// them. It decides layouts, kernels and order, and never touches a driver.
package dispatch

import (
	"math"

	"edged/engine/internal/arena"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Every kernel fits these, which are within a Raspberry Pi's limits.
const (
	MaxBindings  = 6
	MaxPushBytes = 128
	// workgroupSize is that of every kernel but the convolutions' tuned forms.
	workgroupSize = 128
)

// QuadBytes is the widest load, and the unit of shared memory.
const QuadBytes = 16

// Target is what a plan may assume of the device.
type Target struct {
	Limits
	Half   bool         // keep weights, and what is multiplied by them, in fp16
	Matrix *MatrixUnits // multiply on cooperative matrices; needs Half
	// CheckRange has each run report whether fp16 was too narrow for its numbers.
	CheckRange bool
	// FixedSizes compiles each layer's sizes into its own pipeline. It is faster, where compiling is quick.
	FixedSizes bool
}

// Limits are a device's, or smaller ones that stand in for them.
type Limits struct {
	MaxThreads, SharedBytes int // of a workgroup
	MaxBufferBytes          int
	Cores                   int // how many workgroups can make progress on separate hardware
	Emulated                bool
	// MaxAllocationBytes bounds one piece of device memory, and so a heap. Zero stands for no bound.
	MaxAllocationBytes int
	// SharedPerWorkgroup says that the driver sets memory aside for the shared memory of every workgroup of every recorded dispatch.
	SharedPerWorkgroup bool
}

// hasFewRegisters reports a GPU that needs the kernels' compact forms. Vulkan does not tell how many registers there are, and
// a kernel that needs more can take minutes to compile. But they are what limits a workgroup: to 256 on a Raspberry Pi.
func (l Limits) hasFewRegisters() bool { return l.MaxThreads <= 256 }

// Heap is the kind of memory that a buffer lives in.
type Heap int

// The heaps. Only Scratch is shared between buffers.
const (
	Scratch   Heap = iota
	Weights        // the same for all of a model's plans
	Constants      // that depend on shapes
	Upload         // the host writes it
	Download       // the host reads it
	Resident       // state and weights in blocks, which plans share by name
	Streamed       // weights that pass through a double buffer
	Heaps
)

// Buffer is a range of one heap. It is needed from stage First to stage Last.
type Buffer struct {
	arena.Block
	Heap Heap
	Type tensor.Type // of its elements
	// Content makes what a buffer of Weights or Constants holds, from Source alone.
	Content func() []byte
	Source  []byte
	Format  string // what Content does to Source
	// Digest, if set, identifies Source, which may then be a placeholder that only Content can read.
	Digest    func() uint64
	Residence Residence
	Half      int // of the double buffer, if it is Streamed

	rowBytes          int // of one item of the batch, if it holds fp16
	readyAt, lastRead int // the first stage that may read it, and the last that does
}

// Kernel is one way to do a step.
type Kernel struct {
	Shader      string
	Form        string   // tells the alternatives apart
	Settings    []uint32 // the shader's own specialisation constants
	Threads     int
	SharedQuads int
	Workgroups  int
	// SubgroupSize, unless zero, is the size that every subgroup must have.
	SubgroupSize int
}

// Step is one dispatch.
type Step struct {
	Kernel
	Alternatives []Kernel // that compute the same, apart from rounding
	Sizes        []uint32
	FixedSizes   bool
	Epilogue     ops.Epilogue
	Grids        [2]int8grid.Grid // of the result and the residual, where they are int8
	Buffers      []*Buffer        // the result, then the inputs; nil where the shader will not read one
	// Stage groups steps that do not depend on each other, and so need no barrier between them.
	Stage int
	// The step marks the range of each of this many rows of its result, which have that many quads.
	watchedRows, watchedRowQuads int

	Op, Label    string
	Product      Dims    // if it is a convolution
	Bytes, FLOPs float64 // the least that it must move and compute
}

// Constants lists the specialisation constants by ID, as shaders/common.glsl and shaders/epilogue.glsl declare them.
func (s *Step) Constants() []uint32 {
	const firstSize, functions, epilogueSteps, firstStep, firstGrid, watchedRow, firstSetting = 3, 34, 35, 36, 60, 64, 67
	all := make([]uint32, firstSetting, firstSetting+len(s.Settings))
	copy(all, words(s.Threads, max(s.SharedQuads, 1), flag(s.FixedSizes)))
	if s.FixedSizes {
		copy(all[firstSize:functions], s.Sizes)
	}
	copy(all[watchedRow:], words(s.sampledQuads(), min(s.watchedRows, 2), flag(s.hasLongRows())))
	all[epilogueSteps] = uint32(len(s.Epilogue))
	for i, a := range s.Epilogue {
		all[functions] |= 1 << a.Kind
		copy(all[firstStep+4*i:], words(int(a.Kind), float(a.A), float(a.B), float(a.C)))
	}
	for i, grid := range s.Grids {
		copy(all[firstGrid+2*i:], words(float(grid.Step), grid.Zero))
	}
	return append(all, s.Settings...)
}

// Port is where the host meets an input or output. Its elements are float32, whatever the graph's type.
type Port struct {
	*Buffer
	Shape tensor.Shape
}

// Plan is a whole graph's work, in order of stage.
type Plan struct {
	Steps           []*Step
	Buffers         []*Buffer
	Inputs, Outputs []Port
	Range           RangeCheck
}

// Layout gives each buffer its offset and returns the size of each heap.
func (p *Plan) Layout(alignment int) (sizes [Heaps]int) {
	var shared []*arena.Block
	for _, buffer := range p.Buffers {
		if buffer.Heap == Scratch {
			shared = append(shared, &buffer.Block)
			continue
		} else if buffer.Heap == Streamed { // Legs places those
			continue
		}
		buffer.Offset = arena.RoundUp(sizes[buffer.Heap], alignment)
		sizes[buffer.Heap] = buffer.Offset + buffer.Size
	}
	p.Range.place()
	sizes[Scratch] = arena.Pack(shared, alignment)
	return sizes
}

// PeakLiveBytes is the most working memory that any one stage needs: the floor for Layout's Scratch.
func (p *Plan) PeakLiveBytes() (peak int) {
	live := map[int]int{}
	for _, b := range p.Buffers {
		for stage := b.First; b.Heap == Scratch && stage <= b.Last; stage++ {
			live[stage] += b.Size
			peak = max(peak, live[stage])
		}
	}
	return peak
}

func words(values ...int) []uint32 {
	out := make([]uint32, len(values))
	for i, v := range values {
		out[i] = uint32(v)
	}
	return out
}

func float(v float32) int { return int(math.Float32bits(v)) }

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
