package onnx

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"edged/engine/internal/format/mapfile"
	"edged/engine/internal/graph"
)

// ReadFile reads the model at path, with any weights that it keeps in files beside it.
// It maps the file only meanwhile, so that the weights are never in memory twice.
func ReadFile(path string) (*graph.Graph, error) { return readFile(path, external{}) }

// ReadHollow is ReadFile with tensor.Hollow in place of the weights.
func ReadHollow(path string) (*graph.Graph, error) { return readFile(path, external{hollow: true}) }

func readFile(path string, files external) (*graph.Graph, error) {
	files.dir = filepath.Dir(path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err) // the caller names the path
	case !info.Mode().IsRegular():
		return nil, errors.New("not a file: give the path of an .onnx file")
	case info.Size() > MaxFileBytes:
		return nil, errors.New("larger than ONNX's limit of 2 GiB: export the model with external data")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	data, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil { // it is empty, or its file system cannot map
		if data, err = os.ReadFile(path); err != nil {
			return nil, errors.Unwrap(err)
		}
		return read(data, files)
	}
	defer func() { _ = syscall.Munmap(data) }()
	files.mapped = data
	return mapfile.Guard(func() (*graph.Graph, error) { return read(data, files) })
}

// take copies bytes of the model's own file. If that is mapped, it gives their pages back as it goes.
func (e *external) take(to, from []byte) {
	const stride = 4 << 20
	for done := 0; done < len(from); done += stride {
		part := from[done:min(done+stride, len(from))]
		if copy(to[done:], part); e.mapped != nil && len(part) >= os.Getpagesize() {
			end := int(uintptr(unsafe.Pointer(&part[0]))-uintptr(unsafe.Pointer(&e.mapped[0]))) + len(part)
			_ = syscall.Madvise(e.mapped[:end], syscall.MADV_DONTNEED) // only advice
		}
	}
}
