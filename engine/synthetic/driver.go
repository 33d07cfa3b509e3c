package synthetic

import (
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/placement"
)

// DescribeGPU loads the driver, and describes the device on which the Vulkan back end would run the models.
func DescribeGPU() (vulkan.Description, error) { return placement.DescribeGPU() }

// CompileEvent is the start or the end of one pipeline's compile.
type CompileEvent = vulkan.CompileEvent

// ObserveCompiles has observe called for each CompileEvent in this process, one at a time, until stop is called.
func ObserveCompiles(observe func(CompileEvent)) (stop func()) {
	return vulkan.ObserveCompiles(observe)
}
