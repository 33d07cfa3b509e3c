// Package cpu compiles a graph into steps for the worker pool. They call the assembly kernels
// where the processor has them, and each operator's plain Go reference otherwise.
package cpu

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"edged/engine/internal/admit"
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
	arena           *region
	constants       [][]byte
	weights         []*packed
	states          []*graph.State
	tableBytes      int
	steps           []step
	stop            *atomic.Bool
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

// CompileWithin is Compile, with the memory admitted before it is taken. The program must be closed.
// With consume, it takes each node's inputs from g once it has packed the weights among them.
// Unless something else holds those, the model is then never in memory twice. The workspace may be nil.
func CompileWithin(g *graph.Graph, claim *admit.Claim, consume bool, workspace *Workspace) (*Program, error) {
	b := newBuilder(g, kernel.Best())
	b.claim = claim
	b.consumes = consume
	b.workspace = workspace
	return b.compile(g)
}

func (b *builder) arenaBytes() int {
	blocks := make([]*arena.Block, len(b.buffers))
	for i, buffer := range b.buffers {
		blocks[i] = &buffer.Block
	}
	return arena.Pack(blocks, cacheLine)
}

func (b *builder) compile(g *graph.Graph) (_ *Program, err error) {
	defer catchRefusal(&err)
	inputs, outputs := b.lowerAll(g)
	size := b.arenaBytes()
	if size > maxArenaBytes {
		return nil, fmt.Errorf("%w: the model needs %d MiB of working memory and the limit is %d MiB: use a smaller batch or image",
			admit.ErrTooLarge, size>>20, maxArenaBytes>>20)
	}
	p := b.program
	b.take(2 * b.temporaryBytes) // one run's are garbage when the next makes its own
	p.arena, err = b.workspace.take(size, b.claim)
	if err != nil {
		return nil, err
	}
	for _, buffer := range b.buffers {
		buffer.base = unsafe.Add(pointer(p.arena.data), buffer.Offset)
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
		if p.stopped() {
			return graph.ErrStopped
		}
	}
	return nil
}

// StopOn has Run give up whenever the flag is set.
func (p *Program) StopOn(flag *atomic.Bool) { p.stop = flag }

func (p *Program) stopped() bool { return p.stop != nil && p.stop.Load() }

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

// Memory returns the size of the tables, and lists the working memory, the constants and the state.
func (p *Program) Memory(shared map[any]int) int {
	for _, data := range p.constants {
		if len(data) > 0 {
			shared[&data[0]] = len(data)
		}
	}
	for _, w := range p.weights {
		shared[w] = len(w.data)
	}
	for _, state := range p.states {
		shared[state] = state.Bytes
	}
	if p.arena == nil {
		return p.tableBytes
	}
	shared[p.arena] = len(p.arena.data)
	return p.tableBytes
}

// Working returns the size of the working memory, which Memory lists under that identity.
func (p *Program) Working() (identity any, bytes int) {
	if p.arena == nil {
		return nil, 0
	}
	return p.arena, len(p.arena.data)
}

// Close frees a mapped arena. The garbage collector frees the rest.
func (p *Program) Close() {
	if p.arena != nil {
		p.arena.release()
		p.arena = nil
	}
}
