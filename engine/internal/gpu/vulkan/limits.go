package vulkan

import (
	"fmt"
	"strings"

	"edged/engine/internal/admit"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// LimitsVariable names a smaller device whose limits and features are imposed on the real driver.
const LimitsVariable = "EDGED_VULKAN_LIMITS"

// smallerDevices change what a driver reported, before anything reads it.
var smallerDevices = map[string]func(*physical){
	"full": func(*physical) {},
	// A Raspberry Pi 4 or 5, with its one uncached type of memory.
	"pi": func(p *physical) {
		limits := &p.properties.Limits
		p.properties.ApiVersion, p.halfArithmetic = vk.Version11, false
		limits.MaxComputeWorkGroupInvocations = min(limits.MaxComputeWorkGroupInvocations, 256)
		limits.MaxComputeSharedMemorySize = min(limits.MaxComputeSharedMemorySize, 16<<10)
		limits.MaxStorageBufferRange = min(limits.MaxStorageBufferRange, 128<<20)
		limits.MaxComputeWorkGroupCount[0] = min(limits.MaxComputeWorkGroupCount[0], 65535)
		limits.MaxPerStageDescriptorStorageBuffers, limits.MaxPushConstantsSize = 8, 128
		p.maxAllocationBytes = min(p.maxAllocationBytes, 1<<30)
		kept := false
		p.editMemory(func(flags uint32) uint32 {
			if kept || flags&mappable != mappable {
				return unusable
			}
			kept = true
			return onDevice | mappable
		})
	},
	// A Jetson Nano or an older laptop: fp16 but no matrices, and cached memory that is not coherent.
	"fp16": func(p *physical) {
		p.properties.ApiVersion = vk.Version11
		p.editMemory(func(flags uint32) uint32 { return flags &^ vk.MemoryPropertyHostCoherentBit })
	},
}

const unusable = vk.MemoryPropertyProtectedBit

func (p *physical) editMemory(edit func(flags uint32) uint32) {
	for i := range p.memory.MemoryTypeCount {
		p.memory.MemoryTypes[i].PropertyFlags = edit(p.memory.MemoryTypes[i].PropertyFlags)
	}
}

func (p *physical) impose(name string) error {
	if name = strings.ToLower(strings.TrimSpace(name)); name == "" {
		return nil
	}
	shrink, ok := smallerDevices[name]
	if !ok {
		return fmt.Errorf("%s is %.40q: set it to pi, fp16 or full, or unset it", LimitsVariable, name)
	}
	shrink(p)
	p.imposed = strings.TrimPrefix(name, "full")
	return nil
}

func (p *physical) limits() dispatch.Limits {
	limits := &p.properties.Limits
	return dispatch.Limits{
		MaxThreads:     int(min(limits.MaxComputeWorkGroupInvocations, limits.MaxComputeWorkGroupSize[0])),
		SharedBytes:    int(limits.MaxComputeSharedMemorySize),
		MaxBufferBytes: min(int(limits.MaxStorageBufferRange), p.maxAllocationBytes, 1<<31-1), // kernels index with 32-bit integers
		Cores:          p.cores,
		Emulated:       p.isSoftware(),

		MaxAllocationBytes: p.maxAllocationBytes,
		SharedPerWorkgroup: p.driver.id == vk.DriverIdMesaV3dv,
	}
}

// check holds a plan to the limits. A driver would not, least of all to imposed ones.
func (p *physical) check(plan *dispatch.Plan) error {
	limits := p.limits()
	for _, b := range plan.Buffers {
		if b.Size > limits.MaxBufferBytes {
			return fmt.Errorf("%w: a tensor takes %d MiB, and %s allows %d: use a smaller batch or image, or the cpu back end",
				admit.ErrTooLarge, b.Size>>20, p.Name(), limits.MaxBufferBytes>>20)
		}
	}
	for _, s := range plan.Steps {
		if s.Threads > limits.MaxThreads || s.SharedQuads*dispatch.QuadBytes > limits.SharedBytes || s.SubgroupSize != 0 && p.matrix == nil {
			return fmt.Errorf("a fault in edged; please report it: the kernel %s, of %d invocations and %d shared bytes, is beyond %s",
				s.Shader, s.Threads, s.SharedQuads*dispatch.QuadBytes, p.Name())
		}
	}
	return nil
}
