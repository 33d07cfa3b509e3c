package plan

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

var collector struct {
	sync.Mutex
	compiling, usualPercent int
}

// CollectOften keeps the garbage of resolving or compiling a graph small, until restore is called. By default it could
// grow as large as the weights, and set the peak. Collections are quick, since weights hold no pointers.
func CollectOften(g *graph.Graph) (restore func()) {
	const least, large = 256 << 10, 8 << 20
	weights := 0
	for _, data := range g.Constants() {
		if hollow, _ := tensor.IsHollow(data); !hollow {
			weights += len(data)
		}
	}
	for _, v := range g.Reads() {
		if v.Blocks != nil { // they are in a mapped file, and nothing is made from them
			weights -= len(v.Data)
		}
	}
	if weights < least {
		return func() {}
	}
	percent := 5
	if weights < large { // so small a share of a small heap would be collected all the time
		percent = 25
	}
	c := &collector
	c.Lock()
	defer c.Unlock()
	if c.compiling++; c.compiling == 1 {
		c.usualPercent = debug.SetGCPercent(percent)
	}
	return func() {
		c.Lock()
		defer c.Unlock()
		if c.compiling--; c.compiling == 0 {
			debug.SetGCPercent(c.usualPercent)
		}
	}
}

// garbage keeps what a stream of new plans leaves from doubling the heap, most of which is weights.
type garbage struct {
	// allocated is the total that the process had allocated at the last collection here.
	allocated uint64
}

func (g *garbage) collectIfDue() {
	const least, share = 16 << 20, 8
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	if allocated-g.allocated > max(least, live/share) {
		g.allocated = allocated
		runtime.GC()
	}
}
