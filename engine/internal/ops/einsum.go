package ops

import (
	"slices"
	"strings"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() { define("Einsum", 1, many, einsum) }

// labelled is a tensor with a label on each axis. Those that an ellipsis covers are numbers, counted from its end.
type labelled struct {
	value
	labels []byte
}

// einsum multiplies its operands in the order given, and sums over each label as soon as nothing later has it.
func einsum(c *call) value {
	equation := strings.ReplaceAll(graph.Attr(c.Node, "equation", ""), " ", "")
	left, right, isExplicit := strings.Cut(equation, "->")
	terms := strings.Split(left, ",")
	c.need(len(terms) == len(c.Inputs), "its equation has %d terms for %d inputs", len(terms), len(c.Inputs))
	var operands []labelled
	counts := map[byte]int{}
	covered := 0
	for i, term := range terms {
		x := c.Inputs[i]
		labels := c.labels(term, len(x.Shape)-len(term)+len("..."))
		c.need(len(labels) == len(x.Shape), "the term %.40q does not fit %v", term, x.Shape)
		for _, label := range labels {
			counts[label]++
			if label <= tensor.MaxRank {
				covered = max(covered, int(label))
			}
		}
		operands = append(operands, c.diagonals(labelled{x, labels}))
	}
	if !isExplicit {
		right = "..."
		for label := 'A'; label <= 'z'; label++ {
			if counts[byte(label)] == 1 {
				right += string(label)
			}
		}
	}
	wanted := c.labels(right, covered)

	result := operands[0]
	for i, next := range operands[1:] {
		kept := slices.Clone(wanted)
		for _, later := range operands[i+2:] {
			kept = append(kept, later.labels...)
		}
		result = c.contract(result, next, kept)
	}
	result = c.sumOthers(result, wanted)
	c.need(len(result.labels) == len(wanted), "its result %.40q repeats a label, or has one that no input has", right)
	return c.ordered(result, wanted)
}

// labels reads a term whose ellipsis, if it has one, covers that many axes.
func (c *call) labels(term string, covered int) []byte {
	before, after, hasEllipsis := strings.Cut(term, "...")
	isLetter := func(r rune) bool { return r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' }
	c.need(strings.TrimFunc(before+after, isLetter) == "", "its equation has %.40q, which is not letters around one ellipsis", term)
	labels := []byte(before)
	for ; hasEllipsis && covered > 0; covered-- {
		labels = append(labels, byte(covered))
	}
	return append(labels, after...)
}

func (x labelled) size(label byte) int { return x.Shape[slices.Index(x.labels, label)] }

func (x labelled) sizes(labels []byte) (s shape) {
	for _, label := range labels {
		s = append(s, x.size(label))
	}
	return s
}

func (c *call) ordered(x labelled, labels []byte) value {
	var order []int
	for _, label := range labels {
		order = append(order, slices.Index(x.labels, label))
	}
	return c.transpose(x.value, order...)
}

// diagonals leaves one axis for each label that a term repeats.
func (c *call) diagonals(x labelled) labelled {
	for second, label := range x.labels {
		first := slices.Index(x.labels, label)
		if first == second {
			continue
		}
		size := x.Shape[first]
		c.need(x.Shape[second] == size, "it takes a diagonal of %v, whose sides differ", x.Shape)
		others := slices.DeleteFunc(span(0, len(x.labels)), func(axis int) bool { return axis == first || axis == second })
		var labels []byte
		for _, axis := range others {
			labels = append(labels, x.labels[axis])
		}
		squares := c.transpose(x.value, append(others, first, second)...)
		outer := squares.Shape[:len(others)]
		walks := wholeWalks(len(others) + 1)
		walks[len(others)].Step = size + 1
		diagonal := c.strided(c.reshape(squares, slices.Concat(outer, shape{size * size})), walks, slices.Concat(outer, shape{size}))
		return c.diagonals(labelled{diagonal, append(labels, label)})
	}
	return x
}

// sumOthers sums over the axes whose labels are not kept.
func (c *call) sumOthers(x labelled, kept []byte) labelled {
	var summed []int
	var labels []byte
	for axis, label := range x.labels {
		if slices.Contains(kept, label) {
			labels = append(labels, label)
		} else {
			summed = append(summed, axis)
		}
	}
	return labelled{c.reshape(c.reduce(x.value, Reduce{Op: Add, Axes: summed}), x.sizes(labels)), labels}
}

// contract is one batched matrix product.
func (c *call) contract(a, b labelled, kept []byte) labelled {
	a = c.sumOthers(a, slices.Concat(kept, b.labels))
	b = c.sumOthers(b, slices.Concat(kept, a.labels))
	var batch, rows, depth []byte
	for _, label := range a.labels {
		switch {
		case !slices.Contains(b.labels, label):
			rows = append(rows, label)
		case slices.Contains(kept, label):
			batch = append(batch, label)
		default:
			depth = append(depth, label)
		}
	}
	columns := slices.DeleteFunc(slices.Clone(b.labels), func(label byte) bool { return slices.Contains(a.labels, label) })
	inner := c.broadcast(a.sizes(depth), b.sizes(depth))
	left := c.expand(c.ordered(a, slices.Concat(batch, rows, depth)), slices.Concat(a.sizes(batch), a.sizes(rows), inner))
	right := c.expand(c.ordered(b, slices.Concat(batch, depth, columns)), slices.Concat(b.sizes(batch), inner, b.sizes(columns)))
	left = c.reshape(left, append(a.sizes(batch), a.sizes(rows).Count(), inner.Count()))
	right = c.reshape(right, append(b.sizes(batch), inner.Count(), b.sizes(columns).Count()))
	product := c.matMul(left, right)
	s := slices.Concat(product.Shape[:len(batch)], a.sizes(rows), b.sizes(columns))
	return labelled{c.reshape(product, s), slices.Concat(batch, rows, columns)}
}
