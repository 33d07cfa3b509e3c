package vulkan

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"edged/engine/internal/cache"
	"edged/engine/internal/gpu/vk"
)

// maxPipelineCache is the size beyond which the stored cache starts again, since it only ever grows.
const maxPipelineCache = 64 << 20

// pipelineCache keeps the driver's compiled kernels from one process to the next.
type pipelineCache struct {
	sync.Mutex
	handle vk.PipelineCache
	file   cache.File
	stored uintptr
	full   atomic.Bool
}

// unlessFull is no cache once this one is at its limit: the driver holds it in memory, and every new shape may add to it.
func (c *pipelineCache) unlessFull() vk.PipelineCache {
	if c.full.Load() {
		return 0
	}
	return c.handle
}

func (d *Device) loadPipelines() error {
	c := &d.compiled
	c.file = cache.File{Name: d.cacheName() + ".pipelines", Version: 1}
	info := vk.PipelineCacheCreateInfo{SType: vk.StructureTypePipelineCacheCreateInfo}
	if content := c.file.Read(); len(content) > 0 && len(content) < maxPipelineCache {
		c.stored = uintptr(len(content))
		info.InitialDataSize, info.PInitialData = c.stored, unsafe.Pointer(&content[0])
	}
	return d.api.CreatePipelineCache(d.handle, &info, &c.handle).Err("create a pipeline cache")
}

// savePipelines writes only if something was compiled, to spare an SD card.
func (d *Device) savePipelines() {
	c := &d.compiled
	c.Lock()
	defer c.Unlock()
	var size uintptr
	if d.api.GetPipelineCacheData(d.handle, c.handle, &size, nil) != vk.Success || size <= c.stored || c.stored > maxPipelineCache {
		return
	}
	content := make([]byte, size)
	if d.api.GetPipelineCacheData(d.handle, c.handle, &size, unsafe.Pointer(&content[0])) >= vk.Success {
		c.file.Write(content[:size])
		c.stored = size
		c.full.Store(size > maxPipelineCache)
	}
}
