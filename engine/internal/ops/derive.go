package ops

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// passesWeightsOn lists the operators that never look into a large float32 constant, but only hand it to kernels.
// These can take and give placeholders; see package derived. Any other operator is given the content.
var passesWeightsOn = map[string]bool{
	"Identity": true, "Cast": true, "Reshape": true, "Squeeze": true, "Unsqueeze": true, "Transpose": true, "Slice": true,
	"Add": true, "Sub": true, "Mul": true, "Div": true, "Concat": true, "DequantizeLinear": true,
	"Conv": true, "ConvTranspose": true, "ConvInteger": true, "QLinearConv": true,
	"MatMul": true, "Gemm": true, "MatMulInteger": true, "QLinearMatMul": true, "LSTM": true, "GRU": true,
	"com.microsoft.Attention": true, "com.microsoft.DynamicQuantizeLSTM": true, "com.microsoft.DynamicQuantizeMatMul": true,
	"com.microsoft.FusedMatMul": true, "com.microsoft.MatMulIntegerToFloat": true, nBitsOperator: true, "com.microsoft.QGemm": true,
}

func (c *call) takesPlaceholders() bool { return !c.Builtin && passesWeightsOn[c.Op] }

// realize gives the values that have placeholders their content.
func (c *call) realize(vs ...value) {
	for _, v := range vs {
		if v != nil && c.Derived.IsPlaceholder(v.Data) {
			var err error
			v.Data, err = c.Derived.Real(v.Data)
			c.must(err)
		}
	}
}

// derives reports whether a node of constants works on weights, so that the store may know its result.
func (c *call) derives(n *graph.Node) bool {
	_, mayRefuse := n.Kernel.(interface{ Check([]tensor.Tensor) error })
	if c.Derived == nil || mayRefuse || len(n.Outputs) != 1 {
		return false
	}
	return slices.ContainsFunc(n.Inputs, func(v value) bool { return v != nil && c.Derived.Knows(v.Data) })
}

// derive folds such a node.
func (c *call) derive(n *graph.Node) {
	kernel, in, y := n.Kernel, Operands(n.Inputs), n.Outputs[0]
	result := y.Tensor
	recipe := fmt.Appendf(nil, "%T%v %s%d", kernel, kernel, y.Type, []int(y.Shape))
	sources := make([][]byte, len(in))
	for i, t := range in {
		recipe = fmt.Appendf(recipe, " %s%d", t.Type, []int(t.Shape))
		sources[i] = t.Data
	}
	c.spend(y.Bytes())
	var err error
	y.Data, err = c.Derived.Derive(y.Bytes(), string(recipe), func(to []byte) {
		result.Data = to
		if len(to) > 0 {
			kernel.Run(in, []tensor.Tensor{result})
		}
	}, sources...)
	c.must(err)
	if y.Type != tensor.Float32 || !c.takesPlaceholders() {
		c.realize(y)
	}
}
