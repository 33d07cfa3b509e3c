package tensor

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Hollow data stands in for weights where only their sizes matter. It reads as zeros, takes no memory, and must not be
// written. It comes from two regions, so that what was computed from 8-bit integers can be told from the rest.
const (
	// LeastHollow is above the size of any constant that a shape or a fusion depends on.
	LeastHollow = 64 << 10
	regionBytes = 16 << 30
)

var (
	hollowStart, hollowUsed atomic.Uintptr
	hollowRegions           = sync.OnceValue(func() []byte {
		regions, _ := unix.Mmap(-1, 0, 2*regionBytes, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		hollowStart.Store(uintptr(unsafe.Pointer(unsafe.SliceData(regions))))
		return regions
	})
)

// Hollow returns hollow data at an address of its own. Where addresses are rationed, it returns real zeros.
func Hollow(size int, quantised bool) []byte {
	regions := hollowRegions()
	if regions == nil || size > regionBytes/2 {
		return Alloc(size)
	}
	const apart = 64
	start := int(hollowUsed.Add(apart) % (regionBytes / 2))
	if quantised {
		start += regionBytes
	}
	return regions[start:][:size:size]
}

// IsHollow also says whether the data stands for quantised weights.
func IsHollow(data []byte) (hollow, quantised bool) {
	start := hollowStart.Load()
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(data))) - start
	hollow = start != 0 && offset < 2*regionBytes
	return hollow, hollow && offset >= regionBytes
}

// HollowFrom returns what stands for a result of that size, or nil if none of its sources is hollow.
func HollowFrom(size int, sources ...Tensor) []byte {
	var anyHollow, anyQuantised bool
	for _, t := range sources {
		hollow, quantised := IsHollow(t.Data)
		anyHollow, anyQuantised = anyHollow || hollow, anyQuantised || quantised
	}
	if !anyHollow {
		return nil
	}
	return Hollow(size, anyQuantised)
}
