package engine

import "edged/engine/internal/gpu/vulkan"

// ObserveCompiles has observe called as the GPU's driver begins, and as it finishes, each compile of a kernel in this process,
// until stop is called. Several compiles may be under way at once, but the calls come one at a time, and must be quick.
func ObserveCompiles(observe func(finished bool)) (stop func()) {
	return vulkan.ObserveCompiles(func(event vulkan.CompileEvent) { observe(event.Finished) })
}
