package ops

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Inputs beyond the standard's are the iterations of the loops around the node, which the passes add.
func init() {
	for name, normal := range map[string]bool{"RandomNormal": true, "RandomUniform": false} {
		define(name, 0, many, func(c *call) value {
			return c.draw(normal, tensor.Float32, graph.Attr[[]int](c.Node, "shape", nil), c.Inputs)
		})
		define(name+"Like", 1, many, func(c *call) value {
			return c.draw(normal, c.Inputs[0].Type, c.Inputs[0].Shape, c.Inputs[1:])
		})
	}
}

// IsRandom reports whether a node draws noise.
func IsRandom(n *graph.Node) bool { return strings.HasPrefix(n.Op, "Random") }

func (c *call) draw(normal bool, t tensor.Type, s shape, iterations values) value {
	if c.Attrs.Has("dtype") {
		t = c.typeAttr("dtype")
	}
	c.need(t.IsFloat(), "it cannot draw %s numbers", t)
	if t == tensor.Float16 { // the passes compute halves as float32
		t = tensor.Float32
	}
	name := fnv.New64a()
	name.Write([]byte(c.Label() + c.Outputs[0].Name))
	k := Random{Normal: normal, Seed: name.Sum64()}
	if c.Attrs.Has("seed") {
		k.Seed = uint64(math.Float32bits(c.floatAttr("seed", 0)))
	}
	if normal {
		k.Shift = float64(c.floatAttr("mean", 0))
		k.Scale = float64(c.floatAttr("scale", 1))
	} else {
		k.Shift = float64(c.floatAttr("low", 0))
		k.Scale = float64(c.floatAttr("high", 1)) - k.Shift
	}
	return c.emit(k, t, s, iterations...)
}

// Random draws noise that depends only on its seed and its inputs, so that a request always gets
// the same answer, as self-tests and the comparison of releases need.
type Random struct {
	Normal       bool
	Shift, Scale float64
	Seed         uint64
}

// Run implements graph.Kernel.
func (k Random) Run(in, out []tensor.Tensor) {
	stream := fnv.New64a()
	for _, t := range in {
		stream.Write(t.Data)
	}
	source := rand.New(rand.NewPCG(k.Seed, stream.Sum64()))
	fill(out[0], func(y []float64) {
		for i := range y {
			if k.Normal {
				y[i] = k.Shift + k.Scale*source.NormFloat64()
			} else {
				y[i] = k.Shift + k.Scale*float64(source.Float32()) // which stays below one when it is rounded
			}
		}
	})
}
