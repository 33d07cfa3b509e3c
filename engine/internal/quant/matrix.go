package quant

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Matrix is rows of weights in one format. Back ends know it by its address, and never write to it.
type Matrix struct {
	Format        Format
	Rows, Columns int
	Data          []byte
	Mapped        bool // whether Data is part of a mapped file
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
	if !m.Mapped || rows <= 0 {
		return
	}
	data := m.Data[firstRow*m.RowBytes():][:rows*m.RowBytes()]
	start := unsafe.Pointer(&data[0])
	before := int(uintptr(start) % uintptr(os.Getpagesize()))
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Add(start, -before)), before+len(data)), unix.MADV_DONTNEED) // only advice
}
