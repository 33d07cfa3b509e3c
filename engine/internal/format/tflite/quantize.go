package tflite

import (
	"slices"

	"edged/engine/internal/tensor"
)

// grid is the numbers scale * (q - zero), for each q of an integer type. The zero grid is none.
type grid struct {
	typ   tensor.Type
	scale float32
	zero  int64
}

func (g grid) exists() bool { return g.scale != 0 }

// bounds returns the least and the greatest of the numbers.
func (g grid) bounds() (low, high float32) {
	lowest, highest := g.typ.Range()
	return g.scale * float32(lowest-g.zero), g.scale * float32(highest-g.zero)
}

// isQuantised leaves out wider integers, which are indices, or biases whose layers give them their scale.
func (d *declared) isQuantised() bool {
	return len(d.scales) > 0 && slices.Contains([]tensor.Type{int4, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16}, d.typ)
}

// grid is that of a tensor with one scale.
func (d *declared) grid() grid {
	if !d.isQuantised() || len(d.scales) > 1 || d.typ == int4 {
		return grid{}
	}
	lowest, highest := d.typ.Range()
	need(d.zeros[0] >= lowest && d.zeros[0] <= highest, "tensor %.80q has the zero point %d", d.name, d.zeros[0])
	return grid{d.typ, d.scales[0], d.zeros[0]}
}

func (b *builder) withGrid(op string, v value, g grid) value {
	return b.emit(op, nil, v, b.scalar(tensor.Float32, float64(g.scale)), b.scalar(g.typ, float64(g.zero)))
}

// dequantize returns the numbers that a tensor's integers stand for, which are of type t and in the file's order.
func (b *builder) dequantize(v value, t tensor.Type, d *declared) value {
	scales := tensor.Of(tensor.Float32, tensor.Shape{len(d.scales)}, d.scales...)
	zeros := tensor.Of(tensor.Int64, scales.Shape, d.zeros...).As(t)
	return b.emit("DequantizeLinear", attrs{"axis": d.axis}, v, b.literal(scales), b.literal(zeros))
}

// fromFile makes an operand of a value that has the declared type, or int8 for int4.
func (b *builder) fromFile(v value, d *declared) operand {
	x := operand{value: v, order: ownOrder(len(d.shape)), typ: v.Type}
	switch {
	case d.isQuantised():
		x.value = b.dequantize(v, v.Type, d)
		x.typ = tensor.Float32
		x.grid = d.grid()
	case d.typ == tensor.Float16:
		x.value = b.cast(v, tensor.Float32)
		x.typ = tensor.Float32
	}
	return x
}

// integersOf returns x as the file stores it.
func (b *builder) integersOf(x operand) operand {
	if !x.grid.exists() {
		return x
	}
	x.typ = x.grid.typ
	return x.computed(b.withGrid("QuantizeLinear", x.value, x.grid))
}

// settle makes an operator's result what its tensor would hold.
func (b *builder) settle(y operand, d *declared) operand {
	want := d.grid()
	switch {
	case y.grid == want:
		return y
	case !want.exists() && d.typ.IsFloat():
		return y.computed(y.value)
	case !want.exists():
		return b.integersOf(y)
	case y.typ.IsFloat():
		y.value = b.withGrid("QuantizeLinear", y.value, want)
	}
	return operand{value: b.withGrid("DequantizeLinear", y.value, want), order: y.order, typ: tensor.Float32, grid: want}
}
