package cpu

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// phase is every Spread'th output of a transposed convolution along one axis. All of those meet the input under the same taps.
type phase struct {
	ops.Sweep
	first, firstTap int
}

// phasesOf returns nil if some outputs meet no input at all.
func phasesOf(s ops.Sweep) (phases []phase) {
	if s.Spread == 1 {
		return []phase{{Sweep: s}}
	}
	if s.Stride != 1 || s.Dilation != 1 || s.Size < s.Spread {
		return nil
	}
	for first := range min(s.Spread, s.Out) {
		firstTap := ((s.PadBefore-first)%s.Spread + s.Spread) % s.Spread
		own := ops.Sweep{In: s.In, Out: ceilDiv(s.Out-first, s.Spread), Size: ceilDiv(s.Size-firstTap, s.Spread),
			Stride: 1, Dilation: 1, Spread: 1, PadBefore: (s.PadBefore - first - firstTap) / s.Spread}
		phases = append(phases, phase{own, first, firstTap})
	}
	return phases
}

// transposedConv does a plain convolution for each phase, and so multiplies none of the zeros that the input is spread apart by.
func (b *builder) transposedConv(n *graph.Node, k ops.Conv) bool {
	const mostPhases = 64
	spread := k.Y.Spread * k.X.Spread
	if spread == 1 || spread > mostPhases || !k.IsFlat() || n.Input(ops.ConvResidual) != nil {
		return false
	}
	rows, columns := phasesOf(k.Y), phasesOf(k.X)
	if rows == nil || columns == nil {
		return false
	}
	v := n.Outputs[0]
	rank := len(v.Shape)
	y := b.create(v.Shape, 4, lastIs(1, rank), 1)
	for _, row := range rows {
		for _, column := range columns {
			own, to := k, y.every(rank-1, column.first, k.X.Spread, column.Out)
			own.Y, own.X = row.Sweep, column.Sweep
			if rank == 4 {
				to = to.every(2, row.first, k.Y.Spread, row.Out)
			}
			part := &graph.Value{Tensor: tensor.Tensor{Type: v.Type, Shape: to.shape}}
			inputs := []value{n.Inputs[ops.ConvInput], b.phaseWeights(n.Inputs[ops.ConvWeights], k, row, column), n.Input(ops.ConvBias)}
			b.directConv(&graph.Node{Inputs: inputs, Outputs: []value{part}}, own)
			b.copy(to, b.views[part])
		}
	}
	b.views[v] = y
	return true
}

// every takes count positions along an axis, that far apart.
func (x view) every(axis, first, apart, count int) view {
	x = x.narrow(axis, first, count)
	x.strides = resized(x.strides, axis, apart*x.strides[axis])
	return x
}

func (b *builder) phaseWeights(all value, k ops.Conv, row, column phase) value {
	shape := slices.Clone(all.Shape)
	shape[len(shape)-1] = column.Size
	if len(shape) == 4 {
		shape[2] = row.Size
	}
	own := tensor.Tensor{Type: all.Type, Shape: shape, Data: tensor.HollowFrom(4*shape.Count(), all.Tensor)}
	if own.Data != nil {
		return &graph.Value{Tensor: own}
	}
	filters := all.Floats()
	recipe := fmt.Sprintln("phase", k.Y.Size, k.X.Size, k.Y.Spread, k.X.Spread, row.firstTap, column.firstTap)
	var err error
	own.Data, err = b.derived.Derive(own.Bytes(), recipe, func(data []byte) {
		to := tensor.View[float32](data)[:0]
		for filter := range slices.Chunk(filters, k.Taps()) {
			for y := range row.Size {
				taps := filter[(row.firstTap+y*k.Y.Spread)*k.X.Size:]
				for x := range column.Size {
					to = append(to, taps[column.firstTap+x*k.X.Spread])
				}
			}
		}
	}, all.Data)
	must(err)
	return &graph.Value{Tensor: own}
}
