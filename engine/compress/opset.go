package compress

import (
	"maps"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// becameInputs lists the attributes that were inputs, in this order, by opset 13.
var becameInputs = map[string][]string{
	"Slice": {"starts", "ends", "axes"}, "Pad": {"pads", "value"}, "Clip": {"min", "max"}, "TopK": {"k"}, "Upsample": {"scales"},
	"Squeeze": {"axes"}, "Unsqueeze": {"axes"}, "ReduceSum": {"axes"}, "Split": {"split"}, "Dropout": {"ratio"},
}

// raiseOpset rewrites the operators whose form or meaning changed between opsets 7 and 13.
func raiseOpset(g *graph.Graph) {
	rebuild(g, func(e *editor, n *graph.Node) *graph.Node {
		if n.Opset >= leastOpset {
			return n
		}
		n.Attrs = maps.Clone(n.Attrs)
		n.Bodies = slices.Clone(n.Bodies)
		for i, body := range n.Bodies {
			n.Bodies[i] = body.Clone()
			raiseOpset(n.Bodies[i])
		}
		moveAttributes(n)
		switch {
		case n.Op == "BatchNormalization":
			delete(n.Attrs, "spatial")
		case n.Op == "Upsample", n.Op == "Resize" && n.Opset < 11:
			raiseResize(n)
		case n.Op == "Softmax", n.Op == "LogSoftmax":
			raiseSoftmax(e, n, linksOf(g))
		}
		n.Opset = leastOpset
		return n
	})
}

func moveAttributes(n *graph.Node) {
	for i, name := range becameInputs[n.Op] {
		var input value
		switch setting := n.Attrs[name].(type) {
		case nil:
			continue
		case int:
			input = integers(name, setting)
		case []int:
			input = integers(name, setting...)
		case float32:
			input = floats(name, tensor.Shape{}, max(-math.MaxFloat32, min(setting, math.MaxFloat32)))
		case []float32:
			input = floats(name, tensor.Shape{len(setting)}, setting...)
		}
		for len(n.Inputs) <= i {
			n.Inputs = append(n.Inputs, nil)
		}
		n.Inputs = append(n.Inputs, input)
		delete(n.Attrs, name)
	}
}

func raiseResize(n *graph.Node) {
	scales := n.Inputs[1]
	n.Op, n.Inputs = "Resize", []value{n.Inputs[0], nil, scales}
	n.Attrs["coordinate_transformation_mode"], n.Attrs["nearest_mode"] = "asymmetric", "floor"
	if isFloats(scales) && slices.Min(scales.Floats()) < 1 {
		n.Attrs["nearest_mode"] = "ceil"
	}
	if graph.Attr(n, "mode", "") == "bilinear" {
		n.Attrs["mode"] = "linear"
	}
}

// raiseSoftmax keeps the old meaning, over every axis from the one named. Nearly always that is the last, and nothing changes.
func raiseSoftmax(e *editor, n *graph.Node, web links) {
	x, axis := n.Inputs[0], graph.Attr(n, "axis", 1)
	rank := len(n.Outputs[0].Shape) // known for the graph's outputs
	if maker := web.maker[x]; maker != nil && maker.Op == "Gemm" {
		rank = 2
	}
	if n.Attrs["axis"] = axis; axis == -1 || axis == rank-1 {
		return
	}
	rows := e.add(n.Op, graph.Attrs{"axis": 1}, e.add("Flatten", graph.Attrs{"axis": axis}, x))
	n.Op, n.Attrs, n.Inputs = "Reshape", nil, []value{rows, e.add("Shape", nil, x)}
}
