package ops

import (
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	defineBuiltin("Pick", 2, func(c *call) value {
		const tokensInPart = 1024
		logits, places := c.Inputs[0], c.Inputs[1]
		c.needFloat32(logits, places)
		c.needRank(logits, 2, 2)
		c.needRank(places, 2, 2)
		c.need(places.Shape[0] >= logits.Shape[0] && places.Shape[1] == PlaceColumns, "%v are not places for %v", places.Shape, logits.Shape)
		parts := (logits.Shape[1] + tokensInPart - 1) / tokensInPart
		return c.emit(Pick{}, tensor.Float32, shape{logits.Shape[0], parts, 2}, logits, places)
	})
}

// Pick finds the next token for each row of logits, by the last rows of the places that are its second input.
// At a temperature it adds Gumbel noise, after which the largest is an exact sample of the softmax.
//
// So that a GPU can share the work out, the result is [rows, parts, 2]: the best score and token of each part of the vocabulary.
type Pick struct{}

// Run implements graph.Kernel.
func (Pick) Run(in, out []tensor.Tensor) {
	rows, parts, vocabulary := out[0].Shape[0], out[0].Shape[1], in[0].Shape[1]
	each := (vocabulary + parts - 1) / parts
	for item := range rows * parts {
		row, first := item/parts, item%parts*each
		score, token := Best(RowOf(in[0], row)[:min(first+each, vocabulary)], first, RowOf(in[1], in[1].Shape[0]-rows+row))
		out[0].Floats()[2*item], out[0].Floats()[2*item+1] = score, float32(token)
	}
}

// Best picks among the logits from first on. The lowest token wins a tie, and a NaN never wins.
func Best(logits []float32, first int, place []float32) (best float32, token int) {
	best, temperature := float32(math.Inf(-1)), place[PlaceTemperature]
	key := scramble(uint32(place[PlaceSeed]) ^ scramble(uint32(place[PlacePosition])))
	for i := first; i < len(logits); i++ {
		score := logits[i]
		if temperature > 0 && score+temperature*mostNoise > best {
			score += temperature * gumbel(scramble(key+scramble(uint32(i))))
		}
		if score > best {
			best, token = score, i
		}
	}
	return best, token
}

const mostNoise = 17 // that gumbel gives

func gumbel(random uint32) float32 {
	uniform := (float64(random>>9) + 0.5) / (1 << 23)
	return float32(-math.Log(-math.Log(uniform)))
}

// scramble is the finaliser of MurmurHash3.
func scramble(x uint32) uint32 {
	x = (x ^ x>>16) * 0x85EBCA6B
	x = (x ^ x>>13) * 0xC2B2AE35
	return x ^ x>>16
}
