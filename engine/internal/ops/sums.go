package ops

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Back ends add terms one after another, and the rounding errors of like terms all lean one way: two
// million pixels of 0.7 have a mean of 0.69. So a long sum is rewritten as sums of sums, for all back ends at once.
const (
	// sumBlock is how many terms a long sum adds up at a time.
	sumBlock = 1024
	// longestSum is the most terms that a reduction or a pool adds up in one run.
	longestSum = 4096
	// LongestRow is the same for a Norm or a Softmax, which spread their terms over four lanes or more.
	LongestRow = 4 * longestSum
	// longestProduct is the same for a product, whose terms mostly differ in sign. It is beyond the layers of common networks.
	longestProduct = 8 * longestSum
)

// Plain runs a kernel's reference on every back end. The references keep their long sums in float64.
type Plain struct{ graph.Kernel }

// ShortenSums returns nodes that do the work of n with no long sum, or nil if n has none. The last makes the result.
func ShortenSums(n *graph.Node) []*graph.Node {
	if len(n.Outputs) != 1 || !n.Outputs[0].Type.IsFloat() || n.Outputs[0].Shape.Count() == 0 {
		return nil
	}
	// Nothing here can be refused: no step is larger than n's own tensors, and weights are copied once at most.
	c := &call{&Builder{Budget: math.MaxInt}, n}
	c.shorten()
	return c.Nodes
}

// shorten emits nothing, or else ends with the node that makes the result.
func (c *call) shorten() {
	x, y := c.Input(0), c.Outputs[0]
	switch k := c.Kernel.(type) {
	case Reduce:
		if k.Op == Add && x.Shape.Count()/y.Shape.Count() > longestSum {
			c.sumInBlocks(x, k.Axes, k.Mean)
		}
	case Softmax:
		if x.Shape[k.Axis] > LongestRow {
			c.softmaxInSteps(x, k)
		}
	case Pool:
		if !k.Max && k.Taps() > longestSum {
			c.averageByAxis(x, k)
		}
	case MatMul:
		if _, _, depth := x.Shape.Matrices(); depth > longestProduct {
			const mostPieces = 1024
			c.productInPieces(0, depth, max(longestSum, depth/mostPieces))
		}
	case Conv:
		spread := k.Z.Spread * k.Y.Spread * k.X.Spread
		if c.Inputs[ConvWeights].Shape[1:].Count()/spread > longestProduct {
			c.emit(Plain{k}, y.Type, y.Shape, c.Inputs...)
		}
	}
}

// sumInBlocks gives a sum or a mean, one axis at a time.
func (c *call) sumInBlocks(x value, axes []int, mean bool) value {
	for _, axis := range slices.Backward(axes) {
		length := x.Shape[axis]
		if length <= longestSum {
			x = c.reduce(x, Reduce{Op: Add, Mean: mean, Axes: []int{axis}})
			continue
		}
		outer, inner, blocks := x.Shape[:axis].Count(), x.Shape[axis+1:].Count(), length/sumBlock
		whole := c.reshape(c.narrow(x, axis, 0, blocks*sumBlock), shape{outer, sumBlock, blocks, inner})
		totals := c.reduce(whole, Reduce{Op: Add, Axes: []int{1}})
		total := c.reshape(c.sumInBlocks(totals, []int{2}, false), resized(x.Shape, axis, 1))
		if left := length % sumBlock; left > 0 {
			rest := c.narrow(x, axis, length-left, left)
			total = c.binary(Add, total, c.reduce(rest, Reduce{Op: Add, Axes: []int{axis}}))
		}
		if mean {
			total = c.binary(Div, total, c.scalar(x.Type, float64(length)))
		}
		x = total
	}
	return x
}

// averageByAxis relies on a window's count being the product of its counts along each axis.
func (c *call) averageByAxis(x value, p Pool) {
	rank := len(x.Shape) - 2
	sweeps, axes := p.Sweeps(rank), span(0, rank)
	// Axes that shrink go before any that padding makes longer, which keeps every step small.
	slices.SortStableFunc(axes, func(a, b int) int { return sweeps[a].Out*sweeps[b].In - sweeps[b].Out*sweeps[a].In })
	for _, axis := range axes {
		sweep := sweeps[axis]
		step := p
		for other, s := range step.Sweeps(rank) {
			if other != axis {
				*s = point
				s.In = x.Shape[2+other]
				s.Out = s.In
			}
		}
		var kernel graph.Kernel = step
		if sweep.Size > longestSum {
			kernel = Plain{step}
		}
		x = c.emit(kernel, tensor.Float32, resized(x.Shape, 2+axis, sweep.Out), x)
	}
}

// productInPieces multiplies over a range of the depth, by adding up its halves.
func (c *call) productInPieces(first, length, piece int) value {
	if length > piece {
		half := (length + piece - 1) / piece / 2 * piece
		return c.binary(Add, c.productInPieces(first, half, piece), c.productInPieces(first+half, length-half, piece))
	}
	a, b := c.Inputs[0], c.Inputs[1]
	return c.matMul(c.narrow(a, len(a.Shape)-1, first, length), c.narrow(b, len(b.Shape)-2, first, length))
}
