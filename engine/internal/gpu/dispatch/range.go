package dispatch

import (
	"math"
	"math/bits"
	"slices"

	"edged/engine/internal/arena"
	"edged/engine/internal/derived"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// RangeSlot is the binding in which a step notes the range of its result, as shaders/range.glsl describes.
// No shader that stores its result as fp16 has another use for it.
const RangeSlot = 5

const (
	markBytes     = 16 // for each row
	halfQuadBytes = 8
	// mostRows bounds the marks of one step. Beyond it, neighbouring rows are judged together.
	mostRows = 1024
	// longRowPixels is at least twice the pixels of any convolution's tile, so that such a row has a tile to itself.
	longRowPixels = 512

	// A layer's largest weight must be within these. Below, most of the others would be fp16's subnormals.
	leastWeight   = 1.0 / 4096
	largestWeight = 65504
)

// RangeCheck is how a plan finds that fp16 was too narrow: its numbers overflowed, or were so small that they became noise.
type RangeCheck struct {
	// Verdict starts with a word that a run sets if so. It is nil if the plan stores no result as fp16, or does not check.
	Verdict *Buffer

	weights  []tensor.Tensor // that are stored as fp16
	store    *derived.Store
	matrices []*quant.Matrix // that are expanded to fp16
	marks    *Buffer
	parts    []*Buffer // of marks, one for each watched step
}

// checkRange has every step that stores fp16 mark its range, and adds the step that judges the marks.
func (b *builder) checkRange() {
	check := &b.plan.Range
	size, lastStage := 0, 0
	for _, s := range b.plan.Steps {
		result := s.Buffers[0]
		if result.Type != tensor.Float16 || result.Heap != Scratch {
			continue
		}
		quads := result.Size / halfQuadBytes
		s.watchedRowQuads = quads
		if result.rowBytes > 0 {
			s.watchedRowQuads = result.rowBytes / halfQuadBytes * ceilDiv(result.Size/result.rowBytes, mostRows)
		}
		s.watchedRows = ceilDiv(quads, s.watchedRowQuads)
		part := &Buffer{Heap: Constants, Type: tensor.Float32}
		part.Size = arena.RoundUp(markBytes*s.watchedRows, Alignment)
		buffers := make([]*Buffer, MaxBindings)
		copy(buffers, s.Buffers)
		buffers[RangeSlot] = part
		s.Buffers = buffers
		check.parts = append(check.parts, part)
		size += part.Size
		lastStage = max(lastStage, s.Stage)
	}
	if size == 0 {
		return
	}
	check.marks = b.constant(make([]byte, size))
	check.Verdict = b.newBuffer(QuadBytes)
	check.Verdict.Heap = Download

	// The last layers write fp32, so this runs beside them and needs no barrier of its own.
	rows := size / markBytes
	b.plan.Steps = append(b.plan.Steps, &Step{
		Kernel:  Kernel{Shader: "range_check", Threads: workgroupSize, Workgroups: ceilDiv(rows, workgroupSize)},
		Sizes:   words(rows),
		Buffers: []*Buffer{check.Verdict, check.marks},
		Stage:   lastStage + 1,
		Op:      "RangeCheck",
		Bytes:   float64(2 * size),
	})
}

// hasLongRows reports whether a step can leave each row's range to the invocations that store only within it.
func (s *Step) hasLongRows() bool {
	return s.watchedRows > 1 && s.Product.M >= longRowPixels*s.watchedRows
}

// sampledQuads is the length of a row as the shader is told it. That of an only row just sets how many
// quads are sampled, so it is rounded down to a power of eight, which lets many shapes share a pipeline.
func (s *Step) sampledQuads() int {
	if s.FixedSizes || s.watchedRows != 1 {
		return s.watchedRowQuads
	}
	return 1 << ((bits.Len(uint(s.watchedRowQuads)) - 1) / 3 * 3)
}

// place gives each step's part of the marks its offset, once the whole has one.
func (c *RangeCheck) place() {
	used := 0
	for _, part := range c.parts {
		part.Offset = c.marks.Offset + used
		used += part.Size
	}
}

// WeightsFit reports whether fp16 can hold every layer's weights.
func (c *RangeCheck) WeightsFit() bool {
	for _, weights := range c.weights {
		largest := derived.Fact(c.store, weights.Data, "largest", func() float32 { return largestIn(weights.Data) })
		if largest > largestWeight || largest > 0 && largest < leastWeight {
			return false
		}
	}
	return !slices.ContainsFunc(c.matrices, isTiny)
}

// largestIn relies on floats without their sign being in the order of their bits.
func largestIn(floats []byte) float32 {
	var largest uint32
	for _, w := range tensor.View[uint32](floats) {
		largest = max(largest, w&^(1<<31))
	}
	return math.Float32frombits(largest)
}

// isTiny stops at the first weight of an ordinary size, so it seldom reads more than a row.
// The shader itself finds weights that are too large.
func isTiny(m *quant.Matrix) bool {
	anyNonzero := false
	room := tensor.Alloc(m.RowBytes())
	for i := range m.Rows {
		row := quant.Matrix{Format: m.Format, Rows: 1, Columns: m.Columns, Data: m.Fetch(room, i)}
		for _, w := range row.Floats() {
			if max(w, -w) >= leastWeight {
				return false
			}
			anyNonzero = anyNonzero || w != 0
		}
	}
	return anyNonzero
}
