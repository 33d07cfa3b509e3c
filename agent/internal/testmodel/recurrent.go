package testmodel

import "slices"

// RecurrentState is the table of model.toml that goes with Recurrent.
const RecurrentState = "\n[[state]]\ninput = 'state'\noutput = 'next'\n"

// Recurrent returns a model whose outputs "y" and "next" are both op(state, x), for vectors of any one length.
func Recurrent(op string) string {
	open := []int{-1}
	node := func(op, output string, inputs ...string) []byte {
		encoded := slices.Concat(field(4, []byte(op)), field(2, []byte(output)))
		for _, input := range inputs {
			encoded = append(encoded, field(1, []byte(input))...)
		}
		return slices.Concat(field(1, encoded), field(12, value(output, open)))
	}
	return model(slices.Concat(field(11, value("x", open)), field(11, value("state", open)), node(op, "next", "state", "x"), node("Identity", "y", "next")))
}
