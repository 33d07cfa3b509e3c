package quant

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"edged/engine/internal/tensor"
)

// Matrix is rows of weights in one format. Back ends know it by its address, and never write to it.
type Matrix struct {
	Format        Format
	Rows, Columns int
	Data          []byte
	Mapping       []byte // the mapped file that Data is part of, if any
}

// Tensor returns the matrix as kernels are given it, with its format's name as its type.
func (m *Matrix) Tensor() tensor.Tensor {
	return tensor.Tensor{Type: tensor.Type(m.Format.String()), Shape: tensor.Shape{m.Rows, m.Columns}, Data: m.Data}
}

// MatrixOf is the reverse of Tensor.
func MatrixOf(t tensor.Tensor) *Matrix {
	at := slices.IndexFunc(Formats, func(f Format) bool { return f.String() == string(t.Type) })
	return &Matrix{Format: Formats[at], Rows: t.Shape[0], Columns: t.Shape[1], Data: t.Data}
}

// RowBytes returns the size of one row.
func (m *Matrix) RowBytes() int { return m.Format.Bytes(m.Columns) }

// Row returns one row as it is stored.
func (m *Matrix) Row(i int) []byte { return m.Data[i*m.RowBytes():][:m.RowBytes()] }

// Floats expands the whole matrix.
func (m *Matrix) Floats() []float32 {
	out := make([]float32, m.Rows*m.Columns)
	m.Format.Decode(out, m.Data)
	return out
}

// Evict gives back the memory behind mapped rows that a GPU has copied. They can still be read.
func (m *Matrix) Evict(firstRow, rows int) {
	const folio = 2 << 20 // reading one page may map this much around it
	if m.Mapping == nil || rows <= 0 {
		return
	}
	start := int(uintptr(unsafe.Pointer(&m.Row(firstRow)[0])) - uintptr(unsafe.Pointer(&m.Mapping[0])))
	end := min((start+rows*m.RowBytes()+folio)/folio*folio, len(m.Mapping))
	_ = unix.Madvise(m.Mapping[start/folio*folio:end], unix.MADV_DONTNEED) // only advice
}
