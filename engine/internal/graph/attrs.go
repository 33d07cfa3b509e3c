package graph

import "edged/engine/internal/tensor"

// Attrs holds a node's settings: int, float32, string, []int, []float32, []string or tensor.Tensor.
type Attrs map[string]any

// Has reports whether the setting is present.
func (a Attrs) Has(name string) bool {
	_, ok := a[name]
	return ok
}

// Attr returns n's setting, or fallback if n has none of that name and type.
func Attr[T int | float32 | string | []int | []float32 | []string | tensor.Tensor](n *Node, name string, fallback T) T {
	if v, ok := n.Attrs[name].(T); ok {
		return v
	}
	return fallback
}
