package tensor

import (
	"bytes"
	"hash/maphash"
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

type contentKey struct {
	hash uint64
	size int
}

var (
	sharingSeed = maphash.MakeSeed()
	sharing     sync.Map // contentKey to weak.Pointer[byte]
)

// Share returns read-only bytes equal to data: an earlier caller's, if those are still in use.
// The plans for a model's several shapes make the same weights, and this keeps one copy.
func Share(data []byte) []byte {
	const leastWorthSharing = 4096
	if hollow, _ := IsHollow(data); hollow || len(data) < leastWorthSharing {
		return data
	}
	key := contentKey{maphash.Bytes(sharingSeed, data), len(data)}
	if found, ok := sharing.Load(key); ok {
		if first := found.(weak.Pointer[byte]).Value(); first != nil && bytes.Equal(unsafe.Slice(first, len(data)), data) {
			return unsafe.Slice(first, len(data))
		}
	}
	own := weak.Make(&data[0])
	sharing.Store(key, own)
	runtime.AddCleanup(&data[0], func(key contentKey) { sharing.CompareAndDelete(key, own) }, key)
	return data
}
