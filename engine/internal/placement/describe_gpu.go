package placement

import "edged/engine/internal/gpu/vulkan"

// DescribeGPU loads the driver and describes its device.
func DescribeGPU() (vulkan.Description, error) {
	device, err := sharedGPU()
	if err != nil {
		return vulkan.Description{}, err
	}
	return device.Describe(), nil
}
