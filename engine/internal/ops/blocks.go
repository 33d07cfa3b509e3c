package ops

import (
	"slices"

	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// lower applies the node's operator. Gemm and Gather read weights in a block
// format as they are, where they can. Any other use of such weights expands them.
func (c *call) lower() values {
	for _, v := range c.Inputs {
		c.need(c.Builtin || v == nil || v.State == nil, "it cannot read state")
	}
	switch {
	case !slices.ContainsFunc(c.Inputs, isInBlocks):
	case c.Op == "Gemm" && c.multipliesByBlocks():
		return values{c.project()}
	case c.Op == nBitsOperator:
		return values{c.projectPacked()}
	case c.Op == "Gather" && c.looksUpBlocks():
		return values{c.embed()}
	default:
		c.expandBlocks()
	}
	op, _ := operatorOf(c.Node)
	return op.lower(c)
}

func isInBlocks(v value) bool { return v != nil && v.Blocks != nil }

func (c *call) expandBlocks() {
	expanded := *c.Node
	expanded.Inputs = slices.Clone(c.Inputs)
	for i, v := range c.Inputs {
		if isInBlocks(v) {
			expanded.Inputs[i] = c.constant(tensor.Float32, v.Shape)
			v.Blocks.Format.Decode(expanded.Inputs[i].Floats(), v.Data)
		}
	}
	c.Node = &expanded
}

// multipliesByBlocks reports whether a Gemm is a plain dense layer: x·weightsᵀ + bias.
func (c *call) multipliesByBlocks() bool {
	x, weights, bias := c.Inputs[0], c.Inputs[1], c.Input(2)
	if !isInBlocks(weights) || x.Type != tensor.Float32 || len(x.Shape) != 2 || x.Shape[1] != weights.Shape[1] {
		return false
	}
	plainBias := bias == nil || bias.IsConstant() && bias.Type == tensor.Float32 && bias.Shape.Equal(weights.Shape[:1])
	if !plainBias {
		return false
	}
	return c.flag("transB") && !c.flag("transA") && c.floatAttr("alpha", 1) == 1 && c.floatAttr("beta", 1) == 1
}

func (c *call) project() value {
	x, weights := c.Inputs[0], c.Inputs[1]
	inputs := values{ProjectInput: x, ProjectBias: c.Input(2), ProjectMatrices: weights}
	return c.emit(Project{}, tensor.Float32, shape{x.Shape[0], weights.Shape[0]}, inputs...)
}

func (c *call) looksUpBlocks() bool {
	tokens := c.Inputs[1]
	return c.intAttr("axis", 0) == 0 && tokens.Type == tensor.Int32 && len(tokens.Shape) == 1
}

func (c *call) embed() value {
	table, tokens := c.Inputs[0], c.Inputs[1]
	return c.emit(Embed{Scale: 1}, tensor.Float32, shape{tokens.Shape[0], table.Shape[1]}, table, tokens)
}

// Embed looks up rows of its first input, which is in a block format, by the int32 tokens of its second, and scales them.
type Embed struct{ Scale float32 }

// Check refuses a token that is out of range.
func (Embed) Check(in []tensor.Tensor) error {
	for _, token := range tensor.View[int32](in[1].Data) {
		if rows := in[0].Shape[0]; int(token) < -rows || int(token) >= rows {
			return checkIndices(in[1].As(tensor.Int64), rows)
		}
	}
	return nil
}

// Run implements graph.Kernel.
func (e Embed) Run(in, out []tensor.Tensor) {
	table := quant.MatrixOf(in[0])
	room := tensor.Alloc(table.RowBytes())
	for i, token := range tensor.View[int32](in[1].Data) {
		e.Row(RowOf(out[0], i), table, token, room)
	}
}

// Row looks up one token. room is the size of a row as it is stored.
func (e Embed) Row(out []float32, table *quant.Matrix, token int32, room []byte) {
	table.Format.Decode(out, table.Fetch(room, Position(int64(token), table.Rows)))
	if e.Scale == 1 {
		return
	}
	for i := range out {
		out[i] *= e.Scale
	}
}

// RowOf returns one row of a float32 matrix.
func RowOf(t tensor.Tensor, i int) []float32 { return t.Floats()[i*t.Shape[1]:][:t.Shape[1]] }
