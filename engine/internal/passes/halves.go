package passes

import (
	"maps"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// ONNX's numbers for the types.
const onnxFloat32, onnxFloat16 = 1, 10

// widenHalves makes an fp16 model compute in float32 between its inputs and outputs.
// Where to store halves is each back end's choice, which knows what would overflow.
func widenHalves(g *graph.Graph) {
	cast := func(from *graph.Value, to int) *graph.Node {
		return &graph.Node{Op: "Cast", Opset: 13, Attrs: graph.Attrs{"to": to}, Inputs: []*graph.Value{from},
			Outputs: []*graph.Value{{Name: from.Name}}}
	}
	var before []*graph.Node
	wide := map[*graph.Value]*graph.Value{}
	for _, n := range g.Nodes {
		for i, v := range n.Inputs {
			if v == nil || v.Type != tensor.Float16 || !v.IsConstant() && !slices.Contains(g.Inputs, v) {
				continue
			}
			if wide[v] == nil {
				before = append(before, cast(v, onnxFloat32))
				wide[v] = before[len(before)-1].Outputs[0]
			}
			n.Inputs[i] = wide[v]
		}
		if value := graph.Attr(n, "value", tensor.Tensor{}); value.Type == tensor.Float16 {
			n.Attrs = maps.Clone(n.Attrs)
			n.Attrs["value"] = value.As(tensor.Float32)
		} else if n.Op == "Cast" && graph.Attr(n, "to", 0) == onnxFloat16 {
			n.Attrs = graph.Attrs{"to": onnxFloat32}
		}
	}
	g.Nodes = append(before, g.Nodes...)
	for i, v := range g.Outputs {
		if v.Type == tensor.Float16 {
			narrow := cast(v, onnxFloat16)
			g.Nodes, g.Outputs[i] = append(g.Nodes, narrow), narrow.Outputs[0]
			g.Outputs[i].Type = tensor.Float16
		}
	}
}
