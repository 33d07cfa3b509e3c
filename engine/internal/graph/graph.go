// Package graph is the form that every model takes between its reader and a back end.
package graph

import (
	"errors"
	"fmt"
	"slices"

	"edged/engine/internal/derived"
	"edged/engine/internal/tensor"
)

// Graph is a list of nodes in which each comes after those it reads from.
type Graph struct {
	Inputs  []*Value
	Outputs []*Value
	Nodes   []*Node
	// Initial holds the first content of each variable that the model's file keeps between runs.
	// The last that many Inputs read the variables, and the last that many Outputs give their next content.
	Initial []tensor.Tensor
	// Derived is set on a resolved graph whose layers' weights may be placeholders, which only it can read.
	Derived *derived.Store
	// OneOfMany says that the model has been planned for many shapes before, so that no work on this one alone is likely to pay.
	OneOfMany bool
}

// Node is one operation, named as ONNX names it.
type Node struct {
	Name    string
	Op      string
	Opset   int
	Attrs   Attrs
	Inputs  []*Value // nil where an optional input is left out
	Outputs []*Value
	// Bodies are the graphs that an If, Loop or Scan runs; see If. Clones share them: never change one in place.
	Bodies []*Graph
	// Captures counts the last Inputs, which are handed to the bodies as their last.
	Captures int
	// Builtin says that Op is one of the engine's own operators, which ONNX lacks and no file can name.
	Builtin bool
	// Kernel is set once shapes are known. From then on it alone says what
	// the node does, and Inputs holds only what the kernel reads.
	Kernel Kernel
}

// Kernel is an operation with all its settings resolved. Run is the plain
// reference that defines it; an input that is left out is the zero Tensor.
type Kernel interface {
	Run(in, out []tensor.Tensor)
}

// ErrInput is matched by errors that the caller's tensors or shapes cause.
var ErrInput = errors.New("bad input")

// ErrStopped is what a program returns that was asked to stop.
var ErrStopped = errors.New("the run was interrupted")

// BadContent is a kernel's refusal of the numbers that it was given, such as an index that is out of range.
type BadContent struct{ Cause error }

func (b BadContent) Error() string { return b.Cause.Error() }

// Input returns the i'th input, or nil if it is left out.
func (n *Node) Input(i int) *Value {
	if i >= len(n.Inputs) {
		return nil
	}
	return n.Inputs[i]
}

// Label is the node's name, or else that of its first output.
func (n *Node) Label() string {
	if n.Name == "" && len(n.Outputs) > 0 {
		return n.Outputs[0].Name
	}
	return n.Name
}

func (n *Node) String() string { return fmt.Sprintf("%s node %q", n.Op, n.Label()) }

// Clone returns a graph that can be rewritten without changing g.
func (g *Graph) Clone() *Graph {
	twins := make(map[*Value]*Value, 2*len(g.Nodes))
	cloneAll := func(values []*Value) []*Value {
		out := slices.Clone(values)
		for i, v := range values {
			twin := twins[v]
			if twin == nil && v != nil {
				twin = new(*v)
				twins[v] = twin
			}
			out[i] = twin
		}
		return out
	}
	c := &Graph{Inputs: cloneAll(g.Inputs), Outputs: cloneAll(g.Outputs), Initial: g.Initial, Derived: g.Derived}
	c.Nodes = make([]*Node, 0, len(g.Nodes))
	for _, n := range g.Nodes {
		twin := *n
		twin.Inputs, twin.Outputs = cloneAll(n.Inputs), cloneAll(n.Outputs)
		c.Nodes = append(c.Nodes, &twin)
	}
	return c
}

// Uses counts how often each value is read, by a node or as an output of the graph.
func (g *Graph) Uses() map[*Value]int {
	uses := make(map[*Value]int, 2*len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			uses[v]++
		}
	}
	for _, v := range g.Outputs {
		uses[v]++
	}
	return uses
}

// CheckOrder confirms that every value is made before it is read.
func (g *Graph) CheckOrder() error {
	made := make(map[*Value]bool, len(g.Nodes))
	made[nil] = true
	for _, v := range g.Inputs {
		made[v] = true
	}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if !made[v] && !v.IsConstant() && v.State == nil {
				return fmt.Errorf("%v reads %q, which no earlier node makes", n, v.Name)
			}
		}
		for _, v := range n.Outputs {
			made[v] = true
		}
	}
	for _, v := range g.Outputs {
		if !made[v] && !v.IsConstant() {
			return fmt.Errorf("no node makes the output %q", v.Name)
		}
	}
	return nil
}

// Constants lists the content of the values that are read, and of the nodes that are literals, in bodies too. Some may be empty.
func (g *Graph) Constants() (all [][]byte) {
	for _, v := range g.Reads() {
		all = append(all, v.Data)
	}
	for _, n := range g.Nodes {
		all = append(all, Attr(n, "value", tensor.Tensor{}).Data)
		for _, body := range n.Bodies {
			all = append(all, body.Constants()...)
		}
	}
	return all
}

// Reads lists, once each and in order, the values that nodes read and then the graph's outputs.
func (g *Graph) Reads() (values []*Value) {
	values = make([]*Value, 0, 2*len(g.Nodes))
	seen := make(map[*Value]bool, cap(values))
	seen[nil] = true
	note := func(read []*Value) {
		for _, v := range read {
			if !seen[v] {
				values, seen[v] = append(values, v), true
			}
		}
	}
	for _, n := range g.Nodes {
		note(n.Inputs)
	}
	note(g.Outputs)
	return values
}
