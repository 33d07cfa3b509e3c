// Package cpu runs a graph with each operator's plain Go reference.
package cpu

import (
	"fmt"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

const (
	cacheLine     = 64
	maxArenaBytes = 4 << 30
)

// Program is a resolved graph with memory for one request.
type Program struct {
	inputs, outputs []tensor.Tensor
	arenaBytes      int
	constants       [][]byte
	steps           []step
}

type step struct {
	label   string
	kernel  graph.Kernel
	in, out []tensor.Tensor
}

// Compile plans memory for a resolved graph.
func Compile(g *graph.Graph) (*Program, error) {
	blockOf, blocks := lifetimes(g)
	size := arena.Pack(blocks, cacheLine)
	if size > maxArenaBytes {
		return nil, fmt.Errorf("the model needs %d MiB of working memory and the limit is %d MiB: use a smaller batch or image",
			size>>20, maxArenaBytes>>20)
	}
	memory := tensor.Alloc(size)
	var constants [][]byte
	place := func(values []*graph.Value) []tensor.Tensor {
		tensors := ops.Operands(values)
		for i, v := range values {
			if block := blockOf[v]; block != nil {
				tensors[i].Data = memory[block.Offset:][:block.Size:block.Size]
			} else if v != nil {
				tensors[i].Data = tensor.Share(v.Data)
				constants = append(constants, tensors[i].Data)
			}
		}
		return tensors
	}

	p := &Program{inputs: place(g.Inputs), outputs: place(g.Outputs), arenaBytes: size}
	for _, n := range g.Nodes {
		if _, isView := n.Kernel.(ops.View); !isView {
			p.steps = append(p.steps, step{n.String(), n.Kernel, place(n.Inputs), place(n.Outputs)})
		}
	}
	p.constants = constants
	return p, nil
}

// lifetimes gives every value that is not a constant a block. A view shares its input's.
func lifetimes(g *graph.Graph) (map[*graph.Value]*arena.Block, []*arena.Block) {
	blockOf := map[*graph.Value]*arena.Block{}
	var blocks []*arena.Block
	create := func(values []*graph.Value, step int) {
		for _, v := range values {
			blockOf[v] = &arena.Block{Size: v.Bytes(), First: step, Last: step}
			blocks = append(blocks, blockOf[v])
		}
	}
	read := func(values []*graph.Value, step int) {
		for _, v := range values {
			if block := blockOf[v]; block != nil {
				block.Last = step
			}
		}
	}
	create(g.Inputs, 0)
	for step, n := range g.Nodes {
		read(n.Inputs, step)
		if _, isView := n.Kernel.(ops.View); isView {
			blockOf[n.Outputs[0]] = blockOf[n.Inputs[0]]
		} else {
			create(n.Outputs, step)
		}
	}
	read(g.Outputs, len(g.Nodes))
	return blockOf, blocks
}

// Inputs returns the memory to fill before each Run.
func (p *Program) Inputs() []tensor.Tensor { return p.inputs }

// Outputs returns the memory that Run fills.
func (p *Program) Outputs() []tensor.Tensor { return p.outputs }

// Run computes the outputs.
func (p *Program) Run() error {
	for _, s := range p.steps {
		if err := ops.Execute(s.kernel, s.in, s.out); err != nil {
			return fmt.Errorf("%s: %w", s.label, err)
		}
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
	return p.arenaBytes
}

// Close does nothing: the garbage collector frees a CPU program.
func (*Program) Close() {}
