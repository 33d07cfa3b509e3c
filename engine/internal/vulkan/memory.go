package vulkan

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/vk"
)

const (
	onDevice = vk.MemoryPropertyDeviceLocalBit
	cached   = vk.MemoryPropertyHostCachedBit
	// Every driver has such a memory type, and it needs no flushing.
	mappable = vk.MemoryPropertyHostVisibleBit | vk.MemoryPropertyHostCoherentBit
)

// memoryNeeds are the properties that memory must have, and those it had better have.
type memoryNeeds struct{ required, preferred uint32 }

var (
	heapNeeds = [dispatch.Heaps]memoryNeeds{
		dispatch.Scratch:   {0, onDevice},
		dispatch.Constants: {0, onDevice},
		dispatch.Upload:    {mappable, onDevice},
		dispatch.Download:  {mappable, cached},
	}
	stagingNeeds = memoryNeeds{mappable, cached}
)

// allocation is one buffer in its own memory.
type allocation struct {
	buffer vk.Buffer
	memory vk.DeviceMemory
	host   []byte // nil unless it was required to be mappable
}

// allocate fills in a, which must be freed whether or not it succeeds.
func (d *Device) allocate(a *allocation, size int, needs memoryNeeds) error {
	doing := fmt.Sprintf("allocate %d MiB on %s", size>>20+1, d.Name())
	if err := d.api.CreateBuffer(d.handle, &vk.BufferCreateInfo{
		SType: vk.StructureTypeBufferCreateInfo, Size: uint64(size),
		Usage: vk.BufferUsageStorageBufferBit | vk.BufferUsageTransferSrcBit | vk.BufferUsageTransferDstBit,
	}, &a.buffer).Err(doing); err != nil {
		return err
	}
	var wanted vk.MemoryRequirements
	d.api.GetBufferMemoryRequirements(d.handle, a.buffer, &wanted)

	// The best type can be a small heap that is full, so the others get their turn.
	result := vk.Result(vk.ErrorOutOfDeviceMemory)
	for _, index := range d.memoryTypes(wanted, needs) {
		var memory vk.DeviceMemory
		if result = d.api.AllocateMemory(d.handle, &vk.MemoryAllocateInfo{
			SType: vk.StructureTypeMemoryAllocateInfo, AllocationSize: wanted.Size, MemoryTypeIndex: index,
		}, &memory); result == vk.Success {
			a.memory = memory
			break
		}
	}
	if result == vk.Success {
		result = d.api.BindBufferMemory(d.handle, a.buffer, a.memory, 0)
	}
	if result == vk.Success && needs.required&mappable != 0 {
		var start unsafe.Pointer
		if result = d.api.MapMemory(d.handle, a.memory, 0, vk.WholeSize, 0, &start); result == vk.Success {
			a.host = unsafe.Slice((*byte)(start), size)
		}
	}
	return result.Err(doing)
}

// memoryTypes lists those that would do, best first. Among equals, drivers put the faster first.
func (d *Device) memoryTypes(wanted vk.MemoryRequirements, needs memoryNeeds) []uint32 {
	var indices []uint32
	for index := range d.memory.MemoryTypeCount {
		t := d.memory.MemoryTypes[index]
		ordinary := t.PropertyFlags&^(onDevice|mappable|cached) == 0
		if wanted.MemoryTypeBits&(1<<index) != 0 && ordinary && t.PropertyFlags&needs.required == needs.required &&
			wanted.Size <= d.memory.MemoryHeaps[t.HeapIndex].Size {
			indices = append(indices, index)
		}
	}
	merit := func(index uint32) int {
		return bits.OnesCount32(d.memory.MemoryTypes[index].PropertyFlags & needs.preferred)
	}
	slices.SortStableFunc(indices, func(a, b uint32) int { return merit(b) - merit(a) })
	return indices
}

func (d *Device) free(a *allocation) {
	d.api.DestroyBuffer(d.handle, a.buffer)
	d.api.FreeMemory(d.handle, a.memory)
	*a = allocation{}
}
