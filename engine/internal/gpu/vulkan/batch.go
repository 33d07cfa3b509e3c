package vulkan

import (
	"cmp"
	"math"
	"time"

	"edged/engine/internal/gpu/vk"
)

// Sleeping on a fence adds about 30 µs to a run, so work this short is polled instead.
const pollLimit = 2 * time.Millisecond

// batch is a command buffer that is recorded once and run many times.
type batch struct {
	device   *Device
	pool     vk.CommandPool
	commands vk.CommandBuffer
	fence    vk.Fence
	submit   vk.SubmitInfo
	lastTook time.Duration

	firstStep int // of its program
}

// record fills in b, which must be closed whether or not it succeeds.
func (b *batch) record(d *Device, fill func(vk.CommandBuffer)) error {
	const doing = "record commands"
	b.device = d
	d.objects.Add(2)
	if err := cmp.Or(
		d.api.CreateFence(d.handle, &vk.FenceCreateInfo{SType: vk.StructureTypeFenceCreateInfo}, &b.fence),
		d.api.CreateCommandPool(d.handle, &vk.CommandPoolCreateInfo{
			SType: vk.StructureTypeCommandPoolCreateInfo, QueueFamilyIndex: d.queueFamily,
		}, &b.pool),
	).Err(doing); err != nil {
		return err
	}
	result := d.api.AllocateCommandBuffers(d.handle, &vk.CommandBufferAllocateInfo{
		SType: vk.StructureTypeCommandBufferAllocateInfo, CommandPool: b.pool, CommandBufferCount: 1,
	}, &b.commands)
	if result == vk.Success {
		result = d.api.BeginCommandBuffer(b.commands, &vk.CommandBufferBeginInfo{SType: vk.StructureTypeCommandBufferBeginInfo})
	}
	if result == vk.Success {
		fill(b.commands)
		result = d.api.EndCommandBuffer(b.commands)
	}
	b.submit = vk.SubmitInfo{SType: vk.StructureTypeSubmitInfo, CommandBufferCount: 1, PCommandBuffers: &b.commands}
	return result.Err(doing)
}

// run waits without a limit: only the process's supervisor can recover from a hung driver.
func (b *batch) run() error {
	d, start := b.device, time.Now()
	d.queueLock.Lock()
	result := d.api.QueueSubmit(d.queue, 1, &b.submit, b.fence)
	d.queueLock.Unlock()
	if result != vk.Success {
		return result.Err("submit work to " + d.Name())
	}

	result = vk.NotReady
	for b.lastTook < pollLimit && result == vk.NotReady && time.Since(start) < pollLimit {
		result = d.api.GetFenceStatus(d.handle, b.fence)
	}
	for result == vk.NotReady || result == vk.Timeout {
		result = d.api.WaitForFences(d.handle, 1, &b.fence, 1, math.MaxUint64)
	}
	b.lastTook = time.Since(start)
	if result != vk.Success {
		return result.Err("wait for " + d.Name())
	}
	return d.api.ResetFences(d.handle, 1, &b.fence).Err("reset a fence")
}

func (b *batch) close() {
	if d := b.device; d != nil {
		d.api.DestroyCommandPool(d.handle, b.pool)
		d.api.DestroyFence(d.handle, b.fence)
		d.objects.Add(-2)
	}
	*b = batch{}
}

// access is a kind of memory access in a pipeline stage.
type access struct{ stage, mask uint32 }

var (
	copyWrites     = access{vk.PipelineStageTransferBit, vk.AccessTransferWriteBit}
	anyWrites      = access{copyWrites.stage | shaderWrites.stage, copyWrites.mask | shaderWrites.mask}
	shaderWrites   = access{vk.PipelineStageComputeShaderBit, vk.AccessShaderWriteBit}
	copyAccesses   = access{vk.PipelineStageTransferBit, vk.AccessTransferReadBit | vk.AccessTransferWriteBit}
	shaderAccesses = access{vk.PipelineStageComputeShaderBit, vk.AccessShaderReadBit | vk.AccessShaderWriteBit}
	hostReads      = access{vk.PipelineStageHostBit, vk.AccessHostReadBit}
)

func (d *Device) barrier(commands vk.CommandBuffer, before, after access) {
	d.api.CmdPipelineBarrier(commands, before.stage, after.stage, 0,
		1, &vk.MemoryBarrier{SType: vk.StructureTypeMemoryBarrier, SrcAccessMask: before.mask, DstAccessMask: after.mask},
		0, nil, 0, nil)
}
