package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"edged/engine/internal/tensor"
)

// maxExternalBytes bounds what a small file can make the reader load by
// naming the same bytes many times.
const maxExternalBytes = 8 << 30

// external reads weights kept in files beside the model, as PyTorch exports them by default.
type external struct {
	dir    string
	loaded int
	hollow bool   // large tensors are not read
	mapped []byte // the model's own file, if it is
}

type externalError struct {
	file  string
	cause error
}

func (e externalError) Error() string {
	return fmt.Sprintf("cannot read its weights from %q: %v; keep that file whole, in the model's folder", e.file, e.cause)
}

func (e *external) read(location map[string]string, size int) ([]byte, error) {
	data, err := e.readAt(location["location"], cmp.Or(location["offset"], "0"), size)
	if err != nil {
		return nil, externalError{location["location"], err}
	}
	return data, nil
}

func (e *external) readAt(name, offsetText string, size int) ([]byte, error) {
	offset, err := strconv.ParseInt(offsetText, 10, 64)
	if err != nil || offset < 0 {
		return nil, fmt.Errorf("offset %q is not a position", offsetText)
	}
	if e.loaded += size; e.loaded > maxExternalBytes {
		return nil, fmt.Errorf("the weights exceed the limit of %d GiB", maxExternalBytes>>30)
	}
	root, err := os.OpenRoot(e.dir)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe must not hang the reader
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size()-offset < int64(size) {
		return nil, errors.New("it is too short")
	}
	data := tensor.Alloc(size)
	_, err = f.ReadAt(data, offset)
	return data, err
}
