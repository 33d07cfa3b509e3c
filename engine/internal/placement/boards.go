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
	memoryGiB int // of a usual model
	cores     int
	int8      bool // whether its processor has dot products
	gpu       dispatch.Target
	driver    driverCosts
}

// Half stands for a GPU on which fp16 is the default.
var (
	pi4GPU = dispatch.Target{Limits: piLimits(16 << 10)}
	// That is with Mesa 26. Earlier ones treat it as a Pi 4's.
	pi5GPU  = dispatch.Target{Limits: piLimits(32 << 10), Half: true}
	halfGPU = dispatch.Target{Limits: dispatch.Limits{MaxThreads: 1024, SharedBytes: 48 << 10, MaxBufferBytes: 1<<31 - 1, Cores: 12}, Half: true, FixedSizes: true}
	orinGPU = dispatch.Target{Limits: halfGPU.Limits, Half: true, FixedSizes: true, Matrix: &dispatch.MatrixUnits{
		Shape: dispatch.Dims{M: 16, N: 16, K: 16}, ByteShape: dispatch.Dims{M: 16, N: 16, K: 32}, SubgroupSize: 32, MaxSubgroups: 32}}

	boards = map[string]board{
		"pi4":       {"Raspberry Pi 4", 4, 4, false, pi4GPU, mesaCosts},
		"pi5":       {"Raspberry Pi 5", 4, 4, true, pi5GPU, mesaCosts},
		"nano":      {"Jetson Nano", 4, 4, false, halfGPU, nvidiaCosts},
		"xavier":    {"Jetson AGX Xavier", 16, 8, false, halfGPU, nvidiaCosts},
		"orin-nano": {"Jetson Orin Nano", 8, 6, true, orinGPU, nvidiaCosts},
		"agx-orin":  {"Jetson AGX Orin", 32, 12, true, orinGPU, nvidiaCosts},
		"laptop":    {"laptop with an integrated GPU", 16, 8, false, halfGPU, mesaCosts},
	}
)

func piLimits(sharedBytes int) dispatch.Limits {
	return dispatch.Limits{MaxThreads: 256, SharedBytes: sharedBytes, MaxBufferBytes: 1 << 30, MaxAllocationBytes: 1 << 30, Cores: 12, SharedPerWorkgroup: true}
}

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
	target.Half = usesHalf(options, target.Half)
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
