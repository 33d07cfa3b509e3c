package api

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"edged/engine"
)

// parseElements packs a valid JSON list, flat or nested, as little-endian
// elements. Decoding it as []any would take twenty times the memory.
func parseElements(list []byte, element engine.DataType, shape []int) ([]byte, error) {
	// A nested list must hold a whole row, plane and so on, which catches swapped axes.
	blocks, total := []int{1}, 1
	for _, n := range slices.Backward(shape) {
		total *= n
		blocks = append(blocks, total)
	}
	size := element.Size()
	packed := make([]byte, 0, min(total, len(list)/2+1)*size+8)
	var starts []int // of the open lists
	var lengths [maxRank + 1]int
	count := 0
	for len(list) > 0 {
		width := 1
		switch list[0] {
		case ',', ' ', '\t', '\r', '\n':
		case '[':
			if starts = append(starts, count); len(starts) > maxRank {
				return nil, fmt.Errorf("has data nested more than %d deep", maxRank)
			}
		case ']':
			depth := len(starts) - 1
			length := count - starts[depth]
			if uneven := lengths[depth] != 0 && lengths[depth] != length; depth > 0 && (uneven || !slices.Contains(blocks, length)) {
				return nil, fmt.Errorf("has data whose nesting does not follow the shape %v: check the order of the axes", shape)
			}
			starts, lengths[depth] = starts[:depth], length
		default:
			if width = bytes.IndexAny(list, ",] \t\r\n"); width < 0 {
				width = len(list)
			}
			bits, ok := parseElement(string(list[:width]), element)
			if !ok {
				return nil, fmt.Errorf("has %.40q at position %d of its data, which is not a %s value", list[:width], count, element)
			}
			if count++; count <= total {
				packed = binary.LittleEndian.AppendUint64(packed, bits)[:count*size]
			}
		}
		list = list[width:]
	}
	if count != total {
		return nil, fmt.Errorf("has %d values, but the shape %v takes %d", count, shape, total)
	}
	return packed, nil
}

func parseElement(text string, element engine.DataType) (bits uint64, ok bool) {
	switch element {
	case engine.Bool:
		if text == "true" || text == "1" {
			return 1, true
		}
		return 0, text == "false" || text == "0"
	case engine.Float64:
		v, err := strconv.ParseFloat(text, 64)
		return math.Float64bits(v), err == nil
	case engine.Float32:
		v, err := strconv.ParseFloat(text, 32)
		return uint64(math.Float32bits(float32(v))), err == nil
	case engine.Float16:
		v, err := strconv.ParseFloat(text, 32)
		half := float16.Fromfloat32(float32(v))
		return uint64(half.Bits()), err == nil && half.IsFinite()
	}
	text = strings.TrimSuffix(text, ".0") // as Python prints a whole float
	if isSigned(element) {
		v, err := strconv.ParseInt(text, 10, 8*element.Size())
		return uint64(v), err == nil
	}
	v, err := strconv.ParseUint(text, 10, 8*element.Size())
	return v, err == nil
}

func isSigned(element engine.DataType) bool { return strings.HasPrefix(string(element), "int") }

var errNotFinite = errors.New("holds NaN or infinity")

// writeElements writes a tensor's elements with commas between them, a piece at a time.
func writeElements(w io.Writer, t engine.Tensor) error {
	const longestElement = 32
	piece := make([]byte, 0, min(3*len(t.Data), encodeBytes)+longestElement)
	for element := range slices.Chunk(t.Data, t.Type.Size()) {
		if len(piece) >= encodeBytes {
			if _, err := w.Write(piece); err != nil {
				return err
			}
			piece = piece[:0]
		}
		var padded [8]byte
		copy(padded[:], element)
		var finite bool
		piece, finite = appendElement(piece, binary.LittleEndian.Uint64(padded[:]), t.Type)
		if !finite {
			return errNotFinite
		}
		piece = append(piece, ',')
	}
	_, err := w.Write(bytes.TrimSuffix(piece, []byte(",")))
	return err
}

func appendElement(list []byte, bits uint64, element engine.DataType) (_ []byte, finite bool) {
	var value float64
	precision := 32
	switch element {
	case engine.Float32:
		value = float64(math.Float32frombits(uint32(bits)))
	case engine.Float16:
		value = float64(float16.Frombits(uint16(bits)).Float32())
	case engine.Float64:
		value, precision = math.Float64frombits(bits), 64
	case engine.Bool:
		return strconv.AppendBool(list, bits != 0), true
	default:
		if unused := 64 - 8*element.Size(); isSigned(element) {
			return strconv.AppendInt(list, int64(bits<<unused)>>unused, 10), true
		}
		return strconv.AppendUint(list, bits, 10), true
	}
	return strconv.AppendFloat(list, value, 'g', -1, precision), !math.IsNaN(value) && !math.IsInf(value, 0)
}
