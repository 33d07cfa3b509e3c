package cpu

import (
	"math"
	"unsafe"

	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
)

var infinity = float32(math.Inf(1))

// epilogue is what follows a kernel, in passes over each block of its result while that is in the cache.
type epilogue struct {
	lanes  int
	passes []pass
	// byChannel says that a pass reads Scale, and so needs the rows as they are.
	byChannel bool
}

type pass struct {
	ops.Activation
	run func(kernel.Map)
}

func (b *builder) epilogue(steps ops.Epilogue) epilogue {
	k, e := b.kernels, epilogue{lanes: b.lanes}
	routines := map[ops.ActivationKind]func(kernel.Map){
		ops.Residual: k.Add, ops.Clamp: k.Clamp, ops.Affine: k.Affine, ops.Divide: k.Divide, ops.Quantize: k.Quantize,
		ops.LeakyRelu: k.LeakyRelu, ops.HardSwish: k.HardSwish, ops.Sqrt: k.Sqrt, ops.Abs: k.Abs, ops.Exp: k.Exp,
		ops.Sigmoid: k.Sigmoid, ops.SiLU: k.SiLU, ops.Tanh: k.Tanh, ops.Gelu: k.Gelu, ops.GeluTanh: k.GeluTanh,
	}
	for _, step := range steps {
		run := routines[step.Kind]
		if run == nil {
			run = oneByOne(step, b.lanes)
		}
		e.passes = append(e.passes, pass{step, run})
	}
	return e
}

// oneByOne stands in for the routine of a rare function.
func oneByOne(a ops.Activation, lanes int) func(kernel.Map) {
	return func(m kernel.Map) {
		for row := range m.Rows {
			in := unsafe.Slice((*float32)(unsafe.Add(m.In, row*m.InPitch)), m.Vectors*lanes)
			out := unsafe.Slice((*float32)(unsafe.Add(m.Out, row*m.OutPitch)), len(in))
			for i, x := range in {
				out[i] = a.Apply(x)
			}
		}
	}
}

// apply starts from In, or from Out if that is nil. Other is the residual.
func (e *epilogue) apply(m kernel.Map) {
	if len(e.passes) == 0 {
		return
	}
	if m.In == nil {
		m.In, m.InPitch = m.Out, m.OutPitch
	}
	if row := 4 * e.lanes * m.Vectors; !e.byChannel && m.InPitch == row && m.OutPitch == row && (m.Other == nil || m.OtherPitch == row) {
		m.Rows, m.Vectors = 1, m.Rows*m.Vectors
	}
	for i := range e.passes {
		p := &e.passes[i]
		m.A, m.B, m.C = p.A, p.B, p.C
		p.run(m)
		m.In, m.InPitch = m.Out, m.OutPitch
	}
}

// takeClamp splits off a leading clamp, which kernels do in their registers.
func takeClamp(steps ops.Epilogue) (low, high float32, rest ops.Epilogue) {
	if len(steps) > 0 && steps[0].Kind == ops.Clamp {
		return steps[0].A, steps[0].B, steps[1:]
	}
	return -infinity, infinity, steps
}

// target is a layer's result, as evenly spaced pixels, and what has yet to be done to it.
type target struct {
	y, residual          view
	pitch, residualPitch int
	then                 epilogue
	slopes               []float32 // of a PRelu in then
}

// area describes some pixels' channels, from the one given on.
func (t *target) area(pixel, pixels, channel, vectors int) kernel.Map {
	m := kernel.Map{Out: t.y.at(pixel*t.pitch + channel*t.y.size), OutPitch: t.pitch, Rows: pixels, Vectors: vectors}
	if t.slopes != nil {
		m.Scale = pointer(t.slopes[channel:])
	}
	if t.residual.buffer != nil {
		m.Other, m.OtherPitch = t.residual.at(pixel*t.residualPitch+channel*t.residual.size), t.residualPitch
	}
	return m
}

func (b *builder) target(v, residual value, axis int, then ops.Epilogue) *target {
	t := &target{then: b.epilogue(then)}
	if residual != nil {
		t.residual, t.residualPitch = b.pixels(residual, axis)
	}
	t.y, t.pitch = b.result(b.takeLeak(t, v, axis), axis)
	return t
}
