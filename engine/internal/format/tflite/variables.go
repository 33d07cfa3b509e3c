package tflite

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

func init() {
	define("VAR_HANDLE", func(c *call) operand {
		const container, sharedName = 0, 1
		name := fmt.Sprintf("%s/%s", c.options.text(container), c.options.text(sharedName))
		return operand{value: c.variables.named(name).handle}
	})
	define("READ_VARIABLE", func(c *call) operand { return c.variable().read(c.result()) })
	lowerings["ASSIGN_VARIABLE"] = func(c *call) []operand {
		c.variable().current = c.in(1)
		return nil
	}
	lowerings["CALL_ONCE"] = initialise
}

// maxVariables bounds a model's variables, and maxVariableBytes each of those that the file does not fill.
const (
	maxVariables     = 1024
	maxVariableBytes = 64 << 20
)

// variable is a tensor that one run leaves for the next.
type variable struct {
	handle  value // stands for it among the operands, and is no part of the graph
	initial tensor.Tensor
	input   value   // its content as a run starts, once an operator has read that
	current operand // without a value until it is read or assigned
}

type variables struct{ all []*variable }

func (vs *variables) named(name string) *variable {
	at := slices.IndexFunc(vs.all, func(v *variable) bool { return v.handle.Name == name })
	if at >= 0 {
		return vs.all[at]
	}
	support(len(vs.all) < maxVariables, "more than %d TFLite variables", maxVariables)
	v := &variable{handle: &graph.Value{Name: name}}
	vs.all = append(vs.all, v)
	return v
}

func (c *call) variable() *variable {
	handle := c.in(0).value
	at := slices.IndexFunc(c.variables.all, func(v *variable) bool { return v.handle == handle })
	need(at >= 0, "%s is given no variable", c.name)
	return c.variables.all[at]
}

// read takes a variable that has no first content to start as zeros, in the declared shape.
func (v *variable) read(d *declared) operand {
	if v.current.value != nil {
		return v.current
	}
	if v.initial.Data == nil {
		t := d.typ
		if d.isQuantised() || t == tensor.Float16 {
			t = tensor.Float32
		}
		support(t.Size() > 0, "TFLite's %s tensors", t)
		support(d.shape.Count()*t.Size() <= maxVariableBytes, "a TFLite variable of more than %d MiB", maxVariableBytes>>20)
		v.initial = tensor.New(t, d.shape)
	}
	v.input = &graph.Value{Name: v.handle.Name, Tensor: tensor.Tensor{Type: v.initial.Type, Shape: v.initial.Shape}}
	v.current = operand{value: v.input, typ: v.initial.Type, grid: d.grid()}.ranked(len(v.initial.Shape))
	return v.current
}

// initialise computes, as the file is read, what a subgraph assigns before the first run.
func initialise(c *call) []operand {
	first := c.newScope(c.options.int32(0), newBuilder(), &variables{}, c.depth+1)
	first.run()
	if len(c.lacking) > 0 {
		return nil
	}
	assigned := slices.DeleteFunc(first.variables.all, func(v *variable) bool { return v.current.value == nil })
	g := &graph.Graph{}
	for _, v := range assigned {
		support(v.input == nil, "TFLite variables that are read as they are initialised")
		g.Outputs = append(g.Outputs, first.plain(v.current).value)
	}
	g.Nodes = first.nodes
	need(g.CheckOrder() == nil, "a variable is given no content")
	folded, rest, err := passes.Resolve(g, nil)
	need(err == nil, "its variables cannot be initialised: %v", err)
	support(rest == nil && graph.AllConstant(folded.Outputs), "TFLite variables whose first content is not fixed")
	for i, v := range assigned {
		own := c.variables.named(v.handle.Name)
		support(own.current.value == nil, "TFLite variables that are used before CALL_ONCE")
		own.initial = folded.Outputs[i].Tensor
	}
	return nil
}

// expose adds an input and an output for each variable whose content passes from one run to the next.
func (vs *variables) expose(g *graph.Graph, b *builder) {
	for _, v := range vs.all {
		if v.input == nil {
			continue
		}
		b.label = v.handle.Name
		next := &graph.Value{Name: v.input.Name, Tensor: v.input.Tensor}
		// The reshape refuses a variable whose size changes.
		content := b.emit("Reshape", attrs{"allowzero": 1}, b.plain(v.current).value, b.integers(v.initial.Shape...))
		b.emitMany("Cast", 0, attrs{"to": next.Type.ONNX()}, content).Outputs = []value{next}
		g.Inputs = append(g.Inputs, v.input)
		g.Outputs = append(g.Outputs, next)
		g.Initial = append(g.Initial, v.initial)
	}
}
