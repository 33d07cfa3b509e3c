package api

import "sync"

// A camera sends bodies of much the same size. Reusing their memory spares each
// the clearing, the page faults and its part of a collection.
const bufferStep = 64 << 10

var spareBuffers [128]sync.Pool // by capacity, in steps

func newBuffer(size int) []byte {
	steps := (size + bufferStep - 1) / bufferStep
	if size < bufferStep/2 || steps >= len(spareBuffers) {
		return make([]byte, size)
	}
	if spare, ok := spareBuffers[steps].Get().(*[]byte); ok {
		return (*spare)[:size]
	}
	return make([]byte, size, steps*bufferStep)
}

func recycle(buffer []byte) {
	if steps := cap(buffer) / bufferStep; steps > 0 && steps < len(spareBuffers) {
		spareBuffers[steps].Put(&buffer)
	}
}
