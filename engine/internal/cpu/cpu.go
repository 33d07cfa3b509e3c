// Package cpu compiles a graph into steps for the worker pool. They call the assembly kernels
// where the processor has them, and each operator's plain Go reference otherwise.
package cpu

import (
	"fmt"
	"unsafe"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

const maxArenaBytes = 4<<30 - 1 // offsets within it are uint32s

// Program is a resolved graph with memory for one request.
type Program struct {
	inputs, outputs []tensor.Tensor
	arena           []byte
	constants       [][]byte
	weights         []*packed
	tableBytes      int
	steps           []step
}

// step is a loop for the workers, or else something that the caller does and that may fail.
type step struct {
	label  string
	items  int
	task   workers.Task
	light  bool // not worth sharing
	serial func() error
}

// Compile uses the best kernels that the processor has.
func Compile(g *graph.Graph) (*Program, error) { return newBuilder(g, kernel.Best()).compile(g) }

// Consume is Compile, but it takes each node's inputs from g once it has packed the weights among them.
// Unless something else holds those, the model is then never in memory twice.
func Consume(g *graph.Graph) (*Program, error) {
	b := newBuilder(g, kernel.Best())
	b.consumes = true
	return b.compile(g)
}

func (b *builder) arenaBytes() int {
	blocks := make([]*arena.Block, len(b.buffers))
	for i, buffer := range b.buffers {
		blocks[i] = &buffer.Block
	}
	return arena.Pack(blocks, cacheLine)
}

func (b *builder) compile(g *graph.Graph) (*Program, error) {
	inputs, outputs := b.lowerAll(g)
	size := b.arenaBytes()
	if size > maxArenaBytes {
		return nil, fmt.Errorf("the model needs %d MiB of working memory and the limit is %d MiB: use a smaller batch or image",
			size>>20, maxArenaBytes>>20)
	}
	p := b.program
	p.arena = allocate(size)
	for _, buffer := range b.buffers {
		buffer.base = unsafe.Add(pointer(p.arena), buffer.Offset)
	}
	p.inputs, p.outputs = tensorsOf(g.Inputs, inputs), tensorsOf(g.Outputs, outputs)
	return p, nil
}

// Inputs returns the memory to fill before each Run.
func (p *Program) Inputs() []tensor.Tensor { return p.inputs }

// Outputs returns the memory that Run fills.
func (p *Program) Outputs() []tensor.Tensor { return p.outputs }

// Run computes the outputs.
func (p *Program) Run() error {
	workers.Begin()
	defer workers.End()
	for i := range p.steps {
		if err := p.steps[i].run(); err != nil {
			return fmt.Errorf("%s: %w", p.steps[i].label, err)
		}
	}
	return nil
}

func (s *step) run() error {
	switch {
	case s.serial != nil:
		return s.serial()
	case s.light:
		for item := range s.items {
			s.task(0, item)
		}
	default:
		workers.Do(s.items, s.task)
	}
	return nil
}

// Memory returns the size of the working memory, and lists the constants.
func (p *Program) Memory(shared map[any]int) int {
	for _, data := range p.constants {
		if len(data) > 0 {
			shared[&data[0]] = len(data)
		}
	}
	for _, w := range p.weights {
		shared[w] = len(w.data)
	}
	return len(p.arena) + p.tableBytes
}

// Close does nothing: the garbage collector frees a CPU program.
func (*Program) Close() {}
