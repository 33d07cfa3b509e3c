package vulkan

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"edged/engine/internal/admit"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

const (
	onDevice = vk.MemoryPropertyDeviceLocalBit
	cached   = vk.MemoryPropertyHostCachedBit
	visible  = vk.MemoryPropertyHostVisibleBit
	coherent = vk.MemoryPropertyHostCoherentBit
	mappable = visible | coherent
)

// memoryNeeds are the properties that memory must have, and those it had better have, the more important first.
type memoryNeeds struct {
	required  uint32
	preferred [2]uint32
}

var (
	heapNeeds = [dispatch.Heaps]memoryNeeds{
		dispatch.Scratch:   {0, [2]uint32{onDevice}},
		dispatch.Weights:   {0, [2]uint32{onDevice}},
		dispatch.Constants: {0, [2]uint32{onDevice}},
		dispatch.Upload:    {visible, [2]uint32{onDevice, coherent}},
		dispatch.Download:  {visible, [2]uint32{cached, coherent}},
		dispatch.Resident:  {0, [2]uint32{onDevice}},
		dispatch.Streamed:  {visible, [2]uint32{onDevice, coherent}},
	}
	stagingNeeds = heapNeeds[dispatch.Download]
)

// allocation is one buffer in its own memory.
type allocation struct {
	buffer vk.Buffer
	memory vk.DeviceMemory
	size   int
	start  int    // the offset of its first byte in a heap that takes several allocations
	host   []byte // nil unless it was required to be visible
	cached bool
	stale  *vk.MappedMemoryRange // set if the host's and the device's views must be brought together
}

// allocate fills in a, which must be freed whether or not it succeeds.
func (d *Device) allocate(a *allocation, size int, needs memoryNeeds) error {
	doing := fmt.Sprintf("allocate %d MiB on %s", size>>20+1, d.Name())
	if err := d.checkAllocation(size); err != nil {
		return err
	}
	if err := d.api.CreateBuffer(d.handle, &vk.BufferCreateInfo{
		SType: vk.StructureTypeBufferCreateInfo, Size: uint64(size),
		Usage: vk.BufferUsageStorageBufferBit | vk.BufferUsageTransferSrcBit | vk.BufferUsageTransferDstBit,
	}, &a.buffer).Err(doing); err != nil {
		return err
	}
	var wanted vk.MemoryRequirements
	d.api.GetBufferMemoryRequirements(d.handle, a.buffer, &wanted)
	if err := d.checkAllocation(int(wanted.Size)); err != nil {
		return err
	}

	// The best type can be a small heap that is full, so the others get their turn.
	result := vk.Result(vk.ErrorOutOfDeviceMemory)
	for _, index := range d.memoryTypes(wanted, needs) {
		var memory vk.DeviceMemory
		if result = d.api.AllocateMemory(d.handle, &vk.MemoryAllocateInfo{
			SType: vk.StructureTypeMemoryAllocateInfo, AllocationSize: wanted.Size, MemoryTypeIndex: index,
		}, &memory); result == vk.Success {
			a.memory, a.size = memory, size
			a.cached = d.memory.MemoryTypes[index].PropertyFlags&cached != 0
			d.objects.Add(2)
			d.allocated.Add(int64(size))
			if d.memory.MemoryTypes[index].PropertyFlags&coherent == 0 {
				a.stale = &vk.MappedMemoryRange{SType: vk.StructureTypeMappedMemoryRange, Memory: memory, Size: vk.WholeSize}
			}
			break
		}
	}
	if result == vk.Success {
		result = d.api.BindBufferMemory(d.handle, a.buffer, a.memory, 0)
	}
	if result == vk.Success && needs.required&visible != 0 {
		var start unsafe.Pointer
		if result = d.api.MapMemory(d.handle, a.memory, 0, vk.WholeSize, 0, &start); result == vk.Success {
			a.host = unsafe.Slice((*byte)(start), size)
		}
	}
	return result.Err(doing)
}

// checkAllocation refuses a size that a driver need not refuse itself. Weights and caches are cut into slabs, so only working memory can have it.
func (d *Device) checkAllocation(size int) error {
	if size <= d.maxAllocationBytes {
		return nil
	}
	return fmt.Errorf("%w: it needs %d MiB in one piece, and %s allows %d: use a smaller batch or image, or the cpu back end",
		admit.ErrTooLarge, (size-1)>>20+1, d.Name(), d.maxAllocationBytes>>20)
}

// slabBytes bounds an allocation of weights or caches, unless one buffer is larger. It leaves room for a driver's own padding.
func (d *Device) slabBytes() int { return min(512<<20, d.maxAllocationBytes/2) }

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
		flags := d.memory.MemoryTypes[index].PropertyFlags
		return 2*bits.OnesCount32(flags&needs.preferred[0]) + bits.OnesCount32(flags&needs.preferred[1])
	}
	slices.SortStableFunc(indices, func(a, b uint32) int { return merit(b) - merit(a) })
	return indices
}

// flush lets the device see what the host wrote.
func (d *Device) flush(a *allocation) error {
	if a.stale == nil {
		return nil
	}
	return d.api.FlushMappedMemoryRanges(d.handle, 1, a.stale).Err("flush memory")
}

// invalidate lets the host see what the device wrote.
func (d *Device) invalidate(a *allocation) error {
	if a.stale == nil {
		return nil
	}
	return d.api.InvalidateMappedMemoryRanges(d.handle, 1, a.stale).Err("refresh memory")
}

func (d *Device) free(a *allocation) {
	if a.memory != 0 {
		d.objects.Add(-2)
		d.allocated.Add(-int64(a.size))
	}
	d.api.DestroyBuffer(d.handle, a.buffer)
	d.api.FreeMemory(d.handle, a.memory)
	*a = allocation{}
}
