// Package npy reads and writes NumPy's .npy files.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edged/internal/durable"
)

// Array is row-major and little-endian, whatever the file's own order was.
type Array struct {
	Type  string // NumPy's name, such as "float32"
	Shape []int
	Data  []byte
}

const (
	magic          = "\x93NUMPY"
	maxHeaderBytes = 1 << 16
	maxDataBytes   = 2 << 30
	maxAxes        = 32
)

var typeNames = map[string]string{
	"f2": "float16", "f4": "float32", "f8": "float64",
	"i1": "int8", "i2": "int16", "i4": "int32", "i8": "int64",
	"u1": "uint8", "u2": "uint16", "u4": "uint32", "u8": "uint64", "b1": "bool",
}

// The header is a Python dictionary with exactly these three keys.
var (
	descrKey = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	orderKey = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeKey = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// ReadFile reads the array at path.
func ReadFile(path string) (Array, error) {
	f, err := os.Open(path)
	if err != nil {
		return Array{}, err
	}
	defer f.Close()
	a, err := read(f)
	if err != nil {
		return Array{}, fmt.Errorf("%s: %w", path, err)
	}
	return a, nil
}

func read(r io.Reader) (Array, error) {
	header, err := readHeader(r)
	if err != nil {
		return Array{}, err
	}
	descr, order, shape := descrKey.FindSubmatch(header), orderKey.FindSubmatch(header), shapeKey.FindSubmatch(header)
	if descr == nil || order == nil || shape == nil {
		return Array{}, errors.New("its header does not describe a plain array: save one numeric array with numpy.save")
	}
	a := Array{Type: typeNames[string(descr[2])]}
	if a.Type == "" {
		return Array{}, fmt.Errorf("its elements are of type %q: convert them to numbers with astype", descr[2])
	}
	width := int(descr[2][1] - '0')
	var size int
	if a.Shape, size, err = parseShape(string(shape[1]), width); err != nil {
		return Array{}, err
	}
	// Memory grows with what is really there, not with what the header claims.
	if a.Data, err = io.ReadAll(io.LimitReader(r, int64(size))); err != nil {
		return Array{}, err
	}
	if len(a.Data) < size {
		return Array{}, fmt.Errorf("truncated: it has %d of its %d bytes of data; save it again", len(a.Data), size)
	}
	if string(descr[1]) == ">" {
		for element := range slices.Chunk(a.Data, width) {
			slices.Reverse(element)
		}
	}
	if string(order[1]) == "True" {
		a.Data = rowMajor(a.Data, a.Shape, width)
	}
	return a, nil
}

func readHeader(r io.Reader) ([]byte, error) {
	var start [len(magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || !bytes.HasPrefix(start[:], []byte(magic)) {
		return nil, errors.New("not a .npy file: write it with numpy.save (not savez)")
	}
	var length [4]byte
	lengthBytes := len(length)
	if start[len(magic)] == 1 {
		lengthBytes = 2
	}
	_, err := io.ReadFull(r, length[:lengthBytes])
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeaderBytes {
		return nil, fmt.Errorf("its header is longer than the limit of %d bytes", maxHeaderBytes)
	}
	header := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(r, header)
	}
	if err != nil {
		return nil, errors.New("truncated inside its header: save it again")
	}
	return header, nil
}

func parseShape(text string, width int) (shape []int, size int, err error) {
	shape, size = []int{}, width
	for _, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		n, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // Python 2 wrote the suffix
		if err != nil || n < 0 || len(shape) == maxAxes {
			return nil, 0, fmt.Errorf("its shape (%.80s) is not a list of up to %d sizes", text, maxAxes)
		}
		if size > 0 && n > maxDataBytes/size {
			return nil, 0, fmt.Errorf("its shape (%.80s) is beyond the limit of %d GiB", text, maxDataBytes>>30)
		}
		shape, size = append(shape, n), size*n
	}
	return shape, size, nil
}

// rowMajor reorders data in which the first axis varies fastest.
func rowMajor(data []byte, shape []int, width int) []byte {
	out := make([]byte, len(data))
	for from := range len(data) / width {
		to, rest := 0, from
		for _, size := range shape {
			to, rest = to*size+rest%size, rest/size
		}
		copy(out[to*width:][:width], data[from*width:])
	}
	return out
}

// WriteFile replaces path with a.
func WriteFile(path string, a Array) error {
	return durable.Write(path, 0o644, func(w io.Writer) error { return write(w, a) })
}

func write(w io.Writer, a Array) error {
	var descr, shape string
	for code, name := range typeNames {
		if name == a.Type {
			descr = code
		}
	}
	if descr == "" {
		return fmt.Errorf("a .npy file cannot hold elements of type %q", a.Type)
	}
	for _, size := range a.Shape {
		shape += strconv.Itoa(size) + ","
	}
	header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", descr, shape)
	const prefixBytes, alignment = len(magic) + 4, 64
	header += strings.Repeat(" ", alignment-1-(prefixBytes+len(header))%alignment) + "\n"

	prefix := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(header)))
	if _, err := w.Write(append(prefix, header...)); err != nil {
		return err
	}
	_, err := w.Write(a.Data)
	return err
}
