// Package gguf reads GGUF files, versions 2 and 3.
package gguf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"

	"golang.org/x/sys/unix"

	"edged/engine/internal/graph"
	"edged/engine/internal/quant"
)

const (
	magic            = "GGUF"
	defaultAlignment = 32

	maxKeys    = 1 << 16
	maxTensors = 1 << 16
	maxAxes    = 4
	maxWeights = 1 << 40 // in one tensor
)

// File is a GGUF file's content. Its tensors are valid until Close, and its metadata for good.
type File struct {
	// Metadata holds strings, bools, int64s, float64s, and slices of one of them.
	Metadata map[string]any
	// Tensors have their first axis as columns and the rest as rows. One in an unsupported format has no Data.
	Tensors map[string]*quant.Matrix

	opened  *os.File
	mapping []byte
	stored  map[string][]byte // each value as the file had it, with its type
}

// ErrNotGGUF refuses a file in another format.
var ErrNotGGUF = errors.New("not a GGUF file: check that the download finished, and is not a web page or a Git LFS pointer")

// Matches reports whether a file starts as a GGUF file does.
func Matches(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file: name a .gguf file")
	}
	return os.Open(path)
}

// Open maps the file at path, and reads only its header.
func Open(path string) (*File, error) {
	f, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	file, err := mapFile(f)
	if err != nil {
		_ = f.Close() // it was only read
		return nil, err
	}
	return file, nil
}

func mapFile(f *os.File) (*File, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if size == 0 {
		return Parse(nil)
	}
	mapping, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the file into memory: %w", err)
	}
	file, err := Parse(mapping)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(mapping))
	}
	_ = unix.Madvise(mapping, unix.MADV_DONTNEED) // the header has been copied, and this is only advice
	file.opened = f
	file.mapping = mapping
	for _, t := range file.Tensors {
		t.Mapping = mapping
		t.File = f
	}
	return file, nil
}

// Close unmaps the file.
func (f *File) Close() {
	if f.mapping != nil {
		_ = unix.Munmap(f.mapping) // it fails only for what is not mapped
		_ = f.opened.Close()       // it was only read
	}
	f.mapping, f.Tensors, f.stored = nil, nil, nil
}

// Parse reads a whole file's bytes, which the tensors then share.
func Parse(data []byte) (*File, error) {
	r := &reader{rest: data}
	if string(r.bytes(uint64(len(magic)))) != magic {
		return nil, ErrNotGGUF
	}
	switch version := r.uint32(); {
	case r.err != nil, version == 2, version == 3:
	case bits.ReverseBytes32(version) <= 3:
		return nil, graph.Unsupportedf("big-endian GGUF")
	default:
		return nil, graph.Unsupportedf("GGUF version %d", version)
	}
	tensors, keys := r.count("tensors", maxTensors), r.count("metadata keys", maxKeys)
	f := &File{Metadata: map[string]any{}, Tensors: map[string]*quant.Matrix{}, stored: map[string][]byte{}}
	for i := 0; i < keys && r.err == nil; i++ {
		key := r.string()
		if _, seen := f.Metadata[key]; seen {
			r.fail("the key %.80q appears twice", key)
		}
		start := r.rest
		f.Metadata[key] = r.value()
		f.stored[key] = start[:len(start)-len(r.rest)]
	}
	var places []place
	for i := 0; i < tensors && r.err == nil; i++ {
		places = append(places, r.tensor(f.Tensors))
	}
	f.locate(r, places, len(data)-len(r.rest))
	if r.err != nil {
		return nil, fmt.Errorf("not a valid GGUF file: %w; download or convert it again", r.err)
	}
	return f, nil
}

// place is where a tensor starts, counted from the first.
type place struct {
	name   string
	offset uint64
}

func (r *reader) tensor(into map[string]*quant.Matrix) place {
	name, axes := r.string(), r.uint32()
	if into[name] != nil {
		r.fail("the tensor %.80q appears twice", name)
	}
	if axes > maxAxes {
		r.fail("the tensor %.80q has %d axes, and the limit is %d", name, axes, maxAxes)
	}
	m := &quant.Matrix{Rows: 1, Columns: 1}
	for axis := uint32(0); axis < axes && r.err == nil; axis++ {
		switch size := r.uint64(); {
		case size == 0 || size > uint64(maxWeights/(m.Rows*m.Columns)):
			r.fail("the tensor %.80q has an axis of %d", name, size)
		case axis == 0:
			m.Columns = int(size)
		default:
			m.Rows *= int(size)
		}
	}
	m.Format, into[name] = quant.Format(r.uint32()), m
	return place{name, r.uint64()}
}

func (f *File) locate(r *reader, places []place, headerBytes int) {
	alignment := int64(defaultAlignment)
	if given, ok := f.Metadata["general.alignment"]; ok {
		if alignment, _ = given.(int64); alignment < 8 || alignment > 1<<30 || alignment%8 != 0 {
			r.fail("general.alignment is not a multiple of 8")
		}
	}
	if r.err != nil || len(places) == 0 {
		return
	}
	r.bytes(uint64((alignment - int64(headerBytes)%alignment) % alignment))
	for _, p := range places {
		m, room := f.Tensors[p.name], uint64(len(r.rest))
		if !m.Format.Supported() {
			continue
		}
		switch size := uint64(m.Rows * m.RowBytes()); {
		case m.Columns%m.Format.BlockWeights() != 0:
			r.fail("the rows of %.80q are not whole blocks of %v", p.name, m.Format)
		case p.offset%uint64(alignment) != 0:
			r.fail("the tensor %.80q is not aligned", p.name)
		case p.offset > room || size > room-p.offset:
			r.fail("it ends before the tensor %.80q does", p.name)
		default:
			m.Data = r.rest[p.offset:][:size:size]
		}
	}
}
