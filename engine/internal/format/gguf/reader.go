package gguf

import (
	"encoding/binary"
	"fmt"
	"math"
)

// These bound the memory that metadata can take. The largest vocabularies need a tenth of each.
const (
	maxElements  = 8 << 20
	maxTextBytes = 128 << 20
)

// The types of value.
const (
	typeUint8 = iota
	typeInt8
	typeUint16
	typeInt16
	typeUint32
	typeInt32
	typeFloat32
	typeBool
	typeString
	typeArray
	typeUint64
	typeInt64
	typeFloat64
)

// reader keeps its first error, and gives zeros from then on.
type reader struct {
	rest                []byte
	elements, textBytes int
	err                 error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err, r.rest = fmt.Errorf(format, args...), nil
	}
}

func (r *reader) bytes(n uint64) (taken []byte) {
	if n > uint64(len(r.rest)) {
		r.fail("it ends within its header")
		return nil
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *reader) unsigned(size uint64) uint64 {
	var wide [8]byte
	copy(wide[:], r.bytes(size))
	return binary.LittleEndian.Uint64(wide[:])
}

func (r *reader) uint32() uint32 { return uint32(r.unsigned(4)) }
func (r *reader) uint64() uint64 { return r.unsigned(8) }

// count reads how many things follow, each of which takes at least a byte.
func (r *reader) count(things string, limit int) int {
	n := r.uint64()
	if n > uint64(limit) {
		r.fail("it has %d %s, and the limit is %d", n, things, limit)
	} else if n > uint64(len(r.rest)) {
		r.fail("it ends within its header")
	}
	if r.err != nil {
		return 0
	}
	return int(n)
}

func (r *reader) string() string {
	size := r.count("more bytes of text", maxTextBytes-r.textBytes)
	r.textBytes += size
	return string(r.bytes(uint64(size)))
}

func (r *reader) integer(kind uint32) int64 {
	switch kind {
	case typeUint8:
		return int64(r.unsigned(1))
	case typeInt8:
		return int64(int8(r.unsigned(1)))
	case typeUint16:
		return int64(r.unsigned(2))
	case typeInt16:
		return int64(int16(r.unsigned(2)))
	case typeUint32:
		return int64(r.uint32())
	case typeInt32:
		return int64(int32(r.uint32()))
	}
	return int64(r.uint64())
}

func (r *reader) value() any {
	kind := r.uint32()
	isArray := kind == typeArray
	if isArray {
		kind = r.uint32()
	}
	switch kind {
	case typeString:
		return oneOrMany(r, isArray, r.string)
	case typeBool:
		return oneOrMany(r, isArray, func() bool { return r.unsigned(1) != 0 })
	case typeFloat32:
		return oneOrMany(r, isArray, func() float64 { return float64(math.Float32frombits(r.uint32())) })
	case typeFloat64:
		return oneOrMany(r, isArray, func() float64 { return math.Float64frombits(r.uint64()) })
	case typeUint8, typeInt8, typeUint16, typeInt16, typeUint32, typeInt32, typeUint64, typeInt64:
		return oneOrMany(r, isArray, func() int64 { return r.integer(kind) })
	case typeArray:
		r.fail("its metadata has an array of arrays")
	default:
		r.fail("its metadata has a value of the unknown type %d", kind)
	}
	return nil
}

func oneOrMany[T any](r *reader, many bool, read func() T) any {
	if !many {
		return read()
	}
	all := make([]T, r.count("more array elements", maxElements-r.elements))
	r.elements += len(all)
	for i := 0; i < len(all) && r.err == nil; i++ {
		all[i] = read()
	}
	return all
}
