package ops

import (
	"slices"
	"strings"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	defineMany("LSTM", 3, 8, func(c *call) values { return recurrent(c, 4, "Sigmoid", "Tanh", "Tanh") })
	defineMany("GRU", 3, 6, func(c *call) values { return recurrent(c, 3, "Sigmoid", "Tanh") })
}

// recurrent multiplies the whole sequence by the input weights at once, which leaves only the recurrence for the Recurrent kernel.
func recurrent(c *call, gates int, functions ...string) values {
	x, weights, feedback := c.Inputs[0], c.Inputs[1], c.Inputs[2]
	c.needFloat32(x, weights, feedback, c.Input(3), c.Input(5), c.Input(6), c.Input(7))
	c.support(!c.flag("input_forget"), "with input_forget")
	timeFirst := func(v value) value {
		if c.needRank(v, 3, 3); c.flag("layout") {
			return c.transpose(v, 1, 0, 2)
		}
		return v
	}
	x = timeFirst(x)
	c.needRank(feedback, 3, 3)
	direction := c.choice("direction", "forward", "reverse", "bidirectional")
	steps, batch, hidden, directions := x.Shape[0], x.Shape[1], feedback.Shape[2], 1
	if direction == "bidirectional" {
		directions = 2
	}
	// part returns one direction's share of an input, which is zeros if left out.
	part := func(input, d int, s ...int) value {
		v := c.Input(input)
		if v == nil {
			return c.constant(tensor.Float32, s)
		} else if input == 5 || input == 6 {
			v = timeFirst(v)
		}
		c.need(v.Shape.Equal(append(shape{directions}, s...)), "input %d is %v, but must be %v", input, v.Shape, append(shape{directions}, s...))
		return c.reshape(c.narrow(v, 0, d, 1), s)
	}
	lengths := c.expand(c.scalar(tensor.Int64, float64(steps)), shape{batch})
	if c.Input(4) != nil {
		lengths = c.reshape(c.indices(4), shape{batch})
	}
	functions = graph.Attr(c.Node, "activations", slices.Repeat(functions, directions))
	c.need(len(functions) == (gates-1)*directions, "it has %d activations, but needs %d", len(functions), (gates-1)*directions)

	var parts [3]values
	for d := range directions {
		k := Recurrent{Reverse: direction == "reverse" || d == 1, LinearBeforeReset: c.flag("linear_before_reset"), Clip: c.floatAttr("clip", infinity),
			CellClip: c.floatAttr("cell_clip", infinity)}
		for _, name := range functions[d*(gates-1):][:gates-1] {
			function, ok := map[string]Activation{"sigmoid": {Kind: Sigmoid}, "tanh": {Kind: Tanh}, "relu": {Kind: Clamp, B: infinity}}[strings.ToLower(name)]
			c.support(ok, "with the activation %.40q", name)
			k.Functions = append(k.Functions, function)
		}
		bias := part(3, d, 2*gates*hidden)
		projected := c.matMul(x, c.transpose(part(1, d, gates*hidden, x.Shape[2]), 1, 0))
		state := tensor.Tensor{Type: tensor.Float32, Shape: shape{1, batch, hidden}}
		for i, v := range c.emitMany(k, []tensor.Tensor{{Type: tensor.Float32, Shape: shape{steps, 1, batch, hidden}}, state, state},
			c.binary(Add, projected, c.narrow(bias, 0, 0, gates*hidden)), part(2, d, gates*hidden, hidden), c.narrow(bias, 0, gates*hidden, gates*hidden),
			lengths, part(5, d, batch, hidden), part(6, d, batch, hidden), part(7, d, 3*hidden)) {
			parts[i] = append(parts[i], v)
		}
	}
	sequence := c.concat(1, parts[0]...)
	if c.flag("layout") {
		sequence = c.transpose(sequence, 2, 0, 1, 3)
	}
	return values{sequence, timeFirst(c.concat(0, parts[1]...)), timeFirst(c.concat(0, parts[2]...))}[:gates-1]
}

// Recurrent runs one direction of an LSTM, if it has three Functions, or else of a GRU. Its inputs are
// the projected sequence, feedback weights and bias, lengths, hidden state, cell state and peepholes.
// Its outputs are the sequence, and the last hidden and cell states.
type Recurrent struct {
	Functions                  []Activation
	Reverse, LinearBeforeReset bool
	// Clip bounds what enters a gate. CellClip, which is TFLite's and not ONNX's, bounds an LSTM's cell.
	Clip, CellClip float32
}

// Run implements graph.Kernel.
func (r Recurrent) Run(in, out []tensor.Tensor) {
	steps, batch, width, size := in[0].Shape[0], in[0].Shape[1], in[0].Shape[2], in[1].Shape[1]
	clear(out[0].Data)
	copy(out[1].Data, in[4].Data)
	copy(out[2].Data, in[5].Data)
	fed := make([]float32, width)
	feed := func(from, to int, state []float32) {
		for row := from * size; row < to*size; row++ {
			sum := in[2].Floats()[row]
			for i, w := range in[1].Floats()[row*size:][:size] {
				sum += w * state[i]
			}
			fed[row] = sum
		}
	}
	for item, length := range in[3].Int64s() {
		hidden, cell := out[1].Floats()[item*size:][:size], out[2].Floats()[item*size:][:size]
		length := min(int(length), steps)
		for step := range length {
			if r.Reverse {
				step = length - 1 - step
			}
			x := in[0].Floats()[(step*batch+item)*width:][:width]
			if feed(0, width/size, hidden); len(r.Functions) == 3 {
				r.lstm(x, fed, hidden, cell, in[6].Floats())
			} else {
				r.gru(x, fed, hidden, cell, feed)
			}
			copy(out[0].Floats()[(step*batch+item)*size:], hidden)
		}
	}
}

func (r *Recurrent) gate(function int, x float32) float32 {
	return r.Functions[function].Apply(min(max(x, -r.Clip), r.Clip))
}

func (r *Recurrent) lstm(x, fed, hidden, cell, peepholes []float32) {
	for i := range hidden {
		const input, output, forget, candidate = 0, 1, 2, 3
		sum := func(gate int) float32 { return x[gate*len(hidden)+i] + fed[gate*len(hidden)+i] }
		peeping := func(gate int) float32 { return r.gate(0, sum(gate)+peepholes[gate*len(hidden)+i]*cell[i]) }
		cell[i] = peeping(forget)*cell[i] + peeping(input)*r.gate(1, sum(candidate))
		cell[i] = min(max(cell[i], -r.CellClip), r.CellClip)
		hidden[i] = peeping(output) * r.Functions[2].Apply(cell[i])
	}
}

func (r *Recurrent) gru(x, fed, hidden, scratch []float32, feed func(from, to int, state []float32)) {
	size := len(hidden)
	for i := range hidden {
		reset := r.gate(0, x[size+i]+fed[size+i])
		scratch[i], fed[2*size+i] = reset*hidden[i], reset*fed[2*size+i]
	}
	if !r.LinearBeforeReset {
		feed(2, 3, scratch)
	}
	for i := range hidden {
		update := r.gate(0, x[i]+fed[i])
		hidden[i] = (1-update)*r.gate(1, x[2*size+i]+fed[2*size+i]) + update*hidden[i]
	}
}
