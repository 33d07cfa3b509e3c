package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
)

// board is what Fit assumes of a device that is not at hand. Each has one pool of memory.
type board struct {
	name      string
	memoryGiB int  // of a usual model
	int8      bool // whether its processor has dot products
	gpu       dispatch.Target
}

var (
	piGPU   = dispatch.Target{Limits: dispatch.Limits{MaxThreads: 256, SharedBytes: 16 << 10, MaxBufferBytes: 1 << 30, Cores: 12}}
	halfGPU = dispatch.Target{Limits: dispatch.Limits{MaxThreads: 1024, SharedBytes: 48 << 10, MaxBufferBytes: 1<<31 - 1, Cores: 12}, FixedSizes: true}
	orinGPU = dispatch.Target{Limits: halfGPU.Limits, FixedSizes: true, Matrix: &dispatch.MatrixUnits{
		Shape: dispatch.Dims{M: 16, N: 16, K: 16}, ByteShape: dispatch.Dims{M: 16, N: 16, K: 32}, SubgroupSize: 32, MaxSubgroups: 32}}

	boards = map[string]board{
		"pi4":       {"Raspberry Pi 4", 4, false, piGPU},
		"pi5":       {"Raspberry Pi 5", 4, true, piGPU},
		"nano":      {"Jetson Nano", 4, false, halfGPU},
		"xavier":    {"Jetson AGX Xavier", 16, false, halfGPU},
		"orin-nano": {"Jetson Orin Nano", 8, true, orinGPU},
		"agx-orin":  {"Jetson AGX Orin", 32, true, orinGPU},
		"laptop":    {"laptop with an integrated GPU", 16, false, halfGPU},
	}
)

// findBoard takes a short name, or a board's own in any case and spacing.
func findBoard(name string) (board, error) {
	plain := strings.NewReplacer(" ", "", "-", "", "_", "", "raspberry", "", "rpi", "pi", "jetson", "", "nvidia", "")
	wanted := plain.Replace(strings.ToLower(name))
	for key, b := range boards {
		if wanted == plain.Replace(key) || wanted == plain.Replace(strings.ToLower(b.name)) {
			return b, nil
		}
	}
	return board{}, fmt.Errorf("%w: there is no board %.40q: choose from %s", graph.ErrInput, name, strings.Join(slices.Sorted(maps.Keys(boards)), ", "))
}

// offered has no device, so nothing can run on it.
func (b board) offered(options Options) Placement {
	if options.Backend == "cpu" {
		return onCPU
	}
	target := b.gpu
	target.Half = usesHalf(options, target.FixedSizes)
	if !target.Half {
		target.Matrix = nil
	}
	return onGPU(nil, target, b.memoryGiB<<30, options)
}

// kernels are this machine's, whose sizes differ little from a board's but for int8.
func (b board) kernels() *kernel.Set {
	if kernel.Best() == nil {
		return nil
	}
	set := *kernel.Best()
	if !b.int8 {
		set.MultiplyBytes = nil
	} else if set.MultiplyBytes == nil {
		set.MultiplyBytes = set.Multiply // it is never called
	}
	return &set
}
