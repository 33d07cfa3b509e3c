package api

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	sweepDelay = 2 * time.Second
	// The heap may grow this much before a sweep.
	sweepAfterBytes = 24 << 20
)

// sweeper returns to the system what large requests left behind. By itself, Go would keep it for minutes.
type sweeper struct {
	// inUse is how much requests and answers hold now.
	inUse func() int64

	calls atomic.Int32 // in progress
	due   atomic.Bool
	// settled is the size of the heap after the last sweep with no call in progress.
	settled atomic.Int64
}

func (s *sweeper) begin() { s.calls.Add(1) }

// end sets no timer while one is pending, and an idle daemon has none.
func (s *sweeper) end() {
	s.calls.Add(-1)
	if s.due.CompareAndSwap(false, true) {
		time.AfterFunc(sweepDelay, s.sweep)
	}
}

func (s *sweeper) sweep() {
	s.due.Store(false)
	grown := residentHeap() - s.settled.Load()
	if grown < 0 {
		s.settled.Add(grown)
	}
	if grown-s.inUse() < sweepAfterBytes {
		return
	}
	idle := s.calls.Load() == 0
	runtime.GC() // pooled buffers outlast one collection
	debug.FreeOSMemory()
	if idle && s.calls.Load() == 0 {
		s.settled.Store(residentHeap())
	}
}

func residentHeap() (size int64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	for _, sample := range samples {
		size += int64(sample.Value.Uint64())
	}
	return size
}
