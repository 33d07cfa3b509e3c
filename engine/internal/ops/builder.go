package ops

import (
	"fmt"
	"slices"

	"edged/engine/internal/admit"
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Builder turns operators into nodes that have kernels. What depends only on constants, it computes at once.
type Builder struct {
	Nodes []*graph.Node
	// Budget is the bytes of constants that may still be computed.
	Budget int
	// Claim admits their memory. It may be nil.
	Claim *admit.Claim
	// Derived may be nil. With it, a large result of weights may be a placeholder.
	Derived *derived.Store
	// asFloat holds float32 values that equal integer ones, so that a quantised
	// model's round trips through integers need not be made.
	asFloat map[value]value
}

// call is the lowering of one node.
type call struct {
	*Builder
	*graph.Node
}

// refusal unwinds a call. Operators are long compositions, and an error after every step would bury their maths.
type refusal struct{ error }

// Lower adds a checked node whose inputs all have shapes, and which awaits nothing. It returns its outputs.
func (b *Builder) Lower(n *graph.Node) (outputs []*graph.Value, err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case refusal:
			outputs, err = nil, thrown.error
		default:
			panic(thrown)
		}
	}()
	c := &call{b, n}
	if !c.takesPlaceholders() {
		c.realize(n.Inputs...)
	}
	outputs = c.lower()
	c.support(len(outputs) >= len(n.Outputs), "with %d outputs", len(n.Outputs))
	return outputs[:len(n.Outputs)], nil
}

// need refuses a model that is not valid.
func (c *call) need(holds bool, format string, args ...any) {
	if !holds {
		c.must(fmt.Errorf(format, args...))
	}
}

func (c *call) must(err error) {
	if err != nil {
		panic(refusal{fmt.Errorf("%v: %w", c.Node, err)})
	}
}

// support refuses a valid model that edged cannot run.
func (c *call) support(holds bool, format string, args ...any) {
	if !holds {
		panic(refusal{graph.Unsupportedf("%s %s", c.Op, fmt.Sprintf(format, args...))})
	}
}

// emit adds a kernel with one result.
func (c *call) emit(kernel graph.Kernel, t tensor.Type, s shape, inputs ...value) value {
	return c.emitMany(kernel, []tensor.Tensor{{Type: t, Shape: s}}, inputs...)[0]
}

func (c *call) emitMany(kernel graph.Kernel, results []tensor.Tensor, inputs ...value) values {
	n := &graph.Node{Name: c.Label(), Op: c.Op, Kernel: kernel, Inputs: inputs}
	for _, t := range results {
		c.must(t.Shape.Check())
		n.Outputs = append(n.Outputs, &graph.Value{Name: n.Name, Tensor: t})
	}
	_, isView := kernel.(View)
	switch {
	case !graph.AllConstant(inputs):
		c.Nodes = append(c.Nodes, n)
	case isView:
		n.Outputs[0].Data = inputs[0].Data
	case tensor.HollowFrom(0, Operands(inputs)...) != nil:
		for _, v := range n.Outputs {
			c.spend(v.Bytes())
			v.Data = tensor.HollowFrom(v.Bytes(), Operands(inputs)...)
		}
	case c.derives(n):
		c.derive(n)
	default:
		c.realize(inputs...)
		for _, v := range n.Outputs {
			v.Data = c.constant(v.Type, v.Shape).Data
		}
		c.must(c.Claim.Borrow(Temporaries(kernel, slices.Concat(inputs, n.Outputs))))
		c.must(Execute(kernel, Operands(inputs), Operands(n.Outputs)))
	}
	return n.Outputs
}

// constant returns zeros to fill in.
func (c *call) constant(t tensor.Type, s shape) value {
	c.must(s.Check())
	c.spend(s.Count() * t.Size())
	c.must(c.Claim.Take(s.Count() * t.Size()))
	return &graph.Value{Name: c.Label(), Tensor: tensor.New(t, slices.Clone(s))}
}

func (c *call) spend(bytes int) {
	c.need(bytes <= c.Budget, "it makes %d MiB, and the limit on constants that a model computes leaves %d MiB: use smaller shapes, or store fixed values in the file",
		(bytes-1)>>20+1, c.Budget>>20)
	c.Budget -= bytes
}

func (c *call) scalar(t tensor.Type, number float64) value {
	return &graph.Value{Name: c.Label(), Tensor: tensor.Of(tensor.Float64, nil, number).As(t)}
}

func (c *call) integers(s shape, numbers ...int) value {
	v := c.constant(tensor.Int64, s)
	for i, number := range numbers {
		v.Int64s()[i] = int64(number)
	}
	return v
}
