package gguf

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
)

// Write stores f as version 3. A value that was read keeps its type. New numbers take those that llama.cpp
// expects of nearly every key: a lone integer is a uint32, those in an array int32, and fractions float32.
func (f *File) Write(to io.Writer) error {
	le := binary.LittleEndian
	header := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte(magic), 3), uint64(len(f.Tensors))), uint64(len(f.Metadata)))
	for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
		if stored := f.stored[key]; stored != nil && reflect.DeepEqual((&reader{rest: stored}).value(), f.Metadata[key]) {
			header = append(appendString(header, key), stored...)
			continue
		}
		var known bool
		if header, known = appendValue(appendString(header, key), f.Metadata[key]); !known {
			return fmt.Errorf("GGUF cannot hold the %T in %q", f.Metadata[key], key)
		}
	}
	alignment, names, offset := defaultAlignment, slices.Sorted(maps.Keys(f.Tensors)), 0
	if given, ok := f.Metadata["general.alignment"].(int64); ok {
		alignment = int(given)
	}
	padding := func(size int) []byte { return make([]byte, (alignment-size%alignment)%alignment) }
	for _, name := range names {
		m := f.Tensors[name]
		if header = appendString(header, name); m.Rows == 1 {
			header = le.AppendUint64(le.AppendUint32(header, 1), uint64(m.Columns))
		} else {
			header = le.AppendUint64(le.AppendUint64(le.AppendUint32(header, 2), uint64(m.Columns)), uint64(m.Rows))
		}
		header = le.AppendUint64(le.AppendUint32(header, uint32(m.Format)), uint64(offset))
		offset += len(m.Data) + len(padding(len(m.Data)))
	}
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	_, _ = w.Write(append(header, padding(len(header))...))
	for _, name := range names {
		_, _ = w.Write(f.Tensors[name].Data)
		_, _ = w.Write(padding(len(f.Tensors[name].Data)))
	}
	return w.Flush()
}

func appendString(to []byte, s string) []byte {
	return append(binary.LittleEndian.AppendUint64(to, uint64(len(s))), s...)
}

func appendInteger(to []byte, v int64) []byte { return binary.LittleEndian.AppendUint32(to, uint32(v)) }

func appendFloat(to []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint32(to, math.Float32bits(float32(v)))
}

func appendBool(to []byte, v bool) []byte {
	if v {
		return append(to, 1)
	}
	return append(to, 0)
}

func appendValue(to []byte, value any) (_ []byte, known bool) {
	switch v := value.(type) {
	case string:
		return appendString(appendInteger(to, typeString), v), true
	case bool:
		return appendBool(appendInteger(to, typeBool), v), true
	case float64:
		return appendFloat(appendInteger(to, typeFloat32), v), true
	case int64:
		if v != int64(uint32(v)) {
			return binary.LittleEndian.AppendUint64(appendInteger(to, typeInt64), uint64(v)), true
		}
		return appendInteger(appendInteger(to, typeUint32), v), true
	case []string:
		return appendArray(to, typeString, v, appendString), true
	case []bool:
		return appendArray(to, typeBool, v, appendBool), true
	case []float64:
		return appendArray(to, typeFloat32, v, appendFloat), true
	case []int64:
		return appendArray(to, typeInt32, v, appendInteger), !slices.ContainsFunc(v, func(n int64) bool { return n != int64(int32(n)) })
	}
	return to, false
}

func appendArray[T any](to []byte, kind int64, values []T, appendOne func([]byte, T) []byte) []byte {
	to = binary.LittleEndian.AppendUint64(appendInteger(appendInteger(to, typeArray), kind), uint64(len(values)))
	for _, v := range values {
		to = appendOne(to, v)
	}
	return to
}
