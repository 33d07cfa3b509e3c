package cpu

import (
	"fmt"
	"hash/maphash"
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"
	"weak"

	"edged/engine/internal/tensor"
)

// cacheLine is also the widest vector.
const cacheLine = 64

// allocate returns aligned zeros, beyond whose end a vector can still be read.
func allocate(size int) []byte {
	data := tensor.Alloc(size + 2*cacheLine)
	return data[-uintptr(pointer(data))%cacheLine:][:size]
}

func pointer[T any](list []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(list)) }

// channelList copies one number for each channel, or with nil repeats a default, to where kernels can read it.
func channelList(v value, channels int, otherwise float32) []float32 {
	list := tensor.View[float32](allocate(4 * channels))
	if v != nil {
		copy(list, v.Floats())
		return list
	}
	for i := range list {
		list[i] = otherwise
	}
	return list
}

// packed is a constant in the order that a kernel reads it.
type packed struct{ data []byte }

type packedKey struct {
	content uint64
	size    int
	lanes   int
	shape   [tensor.MaxRank]int
	format  string
}

var (
	packedSeed = maphash.MakeSeed()
	inUse      sync.Map // packedKey to weak.Pointer[packed]
)

// pack returns size bytes that fill makes from source, in a way that format fully describes.
// Plans for a model's several shapes get the same ones. A layer's weights may be read only within fill; see package derived.
func (b *builder) pack(source value, size int, fill func([]byte), format ...any) unsafe.Pointer {
	if b.size != nil {
		return b.size.pack(source, size, format)
	}
	key := packedKey{content: b.derived.Digest(source.Data), size: size, lanes: b.lanes, format: fmt.Sprintln(format...)}
	copy(key.shape[:], source.Shape)
	var p *packed
	if found, ok := inUse.Load(key); ok {
		p = found.(weak.Pointer[packed]).Value()
	}
	if p == nil {
		b.take(size)
		p = &packed{allocate(size)}
		b.derived.Reading(func() { fill(p.data) }, source.Data)
		b.newBytes += size
		own := weak.Make(p)
		inUse.Store(key, own)
		runtime.AddCleanup(p, func(key packedKey) { inUse.CompareAndDelete(key, own) }, key)
	}
	b.program.weights = append(b.program.weights, p)
	return pointer(p.data)
}

// shared returns the one copy of a constant that all the model's plans read.
func (b *builder) shared(data []byte) []byte {
	if !b.derived.Knows(data) {
		return tensor.Share(data)
	}
	content, err := b.derived.Real(data)
	must(err)
	return content
}

// collect gives back the memory of the weights that have been packed. Left to itself, the garbage
// collector would wait until the heap had doubled, and then keep holes too small for the later layers.
func (b *builder) collect() {
	const interval = 6 << 20
	if b.newBytes >= interval {
		b.newBytes = 0
		debug.FreeOSMemory()
	}
}
