package tflite

import (
	"fmt"

	"edged/engine/internal/tensor"
)

func init() { define("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm) }

// The inputs of an LSTM. Weights and biases come for the input, forget, cell and output gates; peepholes lack the cell's.
const (
	lstmWeights    = 1
	lstmFeedback   = 5
	lstmPeepholes  = 9
	lstmBiases     = 12
	lstmProjection = 16
	lstmHidden     = 18
	lstmCell       = 19
	lstmNorms      = 20
)

func lstm(c *call) operand {
	const activation, cellClip, timeFirst, diagonal = 0, 1, 3, 5
	support(c.has(lstmWeights) && !c.has(lstmProjection) && !c.has(lstmNorms+1) && !c.options.flag(diagonal),
		"TFLite's LSTM with coupled gates, a projection, layer norms or diagonal weights")
	function := map[int]string{relu: "Relu", tanh: "Tanh"}[c.options.int8(activation)]
	support(function != "", "TFLite's LSTM with the activation %d", c.options.int8(activation))
	options := attrs{"activations": []string{"Sigmoid", function, function}}
	if clip := c.options.float(cellClip); clip > 0 {
		options["cell_clip"] = clip
	}
	order := []int{1, 0, 2}
	if c.options.flag(timeFirst) {
		order = ownOrder(3)
	}
	x := c.arrange(c.in(0), order)

	// ONNX has the output gate second, and a second bias.
	biases := c.gates(lstmBiases, 0, 3, 1, 2)
	biases = c.emit("Concat", attrs{"axis": 1}, biases, c.emit("Mul", nil, biases, c.scalar(tensor.Float32, 0)))
	var peepholes value
	if c.has(lstmPeepholes) {
		peepholes = c.gates(lstmPeepholes, 0, 2, 1)
	}
	hidden, cell := c.state(lstmHidden), c.state(lstmCell)
	units := c.shape(lstmFeedback, 2)[0]
	results := c.emitMany("LSTM", 3, options, x.value, c.gates(lstmWeights, 0, 3, 1, 2), c.gates(lstmFeedback, 0, 3, 1, 2), biases, nil,
		c.reshape(c.plain(hidden.current).value, 1, -1, units), c.reshape(c.plain(cell.current).value, 1, -1, units), peepholes).Outputs
	hidden.current = x.computed(results[1]).ranked(3)
	cell.current = x.computed(results[2]).ranked(3)
	return x.computed(c.emit("Squeeze", nil, results[0], c.integers(1)))
}

// gates joins the inputs at some distances from the first, as the weights of one direction.
func (c *call) gates(first int, distances ...int) value {
	var parts []value
	for _, distance := range distances {
		part, d := c.own(first+distance), c.tensor(c.index(first+distance))
		if !part.typ.IsFloat() {
			need(len(d.scales) > 0, "%s has integers without a scale", c.name)
			part.value = c.dequantize(part.value, part.typ, d)
		}
		parts = append(parts, part.value)
	}
	return c.emit("Unsqueeze", nil, c.emit("Concat", nil, parts...), c.integers(0))
}

// state returns the variable of an input that the operator changes in place.
func (c *call) state(input int) *variable {
	d := c.tensor(c.index(input))
	need(d.flag(tensorIsVariable), "input %d of %s is no variable", input, c.name)
	v := c.variables.named(fmt.Sprintf("%s#%d.%d", d.name, c.subgraph.Pos, c.index(input)))
	v.read(d)
	return v
}
