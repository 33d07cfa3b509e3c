package quant

import (
	"io"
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
	Mapping       []byte      // the mapped file that Data is part of, if any
	File          io.ReaderAt // that same file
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

// Fetch returns whole rows from firstRow on, as many as room holds. It reads a file's into room: one look at
// a mapping can bring 2 MiB of it into memory, so a few hundred scattered rows would bring in the whole matrix.
func (m *Matrix) Fetch(room []byte, firstRow int) []byte {
	rows := m.Data[firstRow*m.RowBytes():][:len(room)]
	if m.File == nil || len(rows) == 0 {
		return rows
	}
	if _, err := m.File.ReadAt(room, int64(m.offsetOf(rows))); err != nil {
		return rows // which fault, as all the weights do if the file cannot be read
	}
	return room
}

func (m *Matrix) offsetOf(data []byte) int {
	return int(uintptr(unsafe.Pointer(&data[0])) - uintptr(unsafe.Pointer(&m.Mapping[0])))
}

// Floats expands the whole matrix.
func (m *Matrix) Floats() []float32 {
	stored := m.Data
	if m.File != nil {
		stored = m.Fetch(tensor.Alloc(len(m.Data)), 0)
	}
	out := make([]float32, m.Rows*m.Columns)
	m.Format.Decode(out, stored)
	return out
}

// Evict gives back the memory behind mapped rows that a GPU has copied. They can still be read.
func (m *Matrix) Evict(firstRow, rows int) {
	const folio = 2 << 20 // reading one page may map this much around it
	if m.Mapping == nil || rows <= 0 {
		return
	}
	start := m.offsetOf(m.Row(firstRow))
	end := min((start+rows*m.RowBytes()+folio)/folio*folio, len(m.Mapping))
	_ = unix.Madvise(m.Mapping[start/folio*folio:end], unix.MADV_DONTNEED) // only advice
}
