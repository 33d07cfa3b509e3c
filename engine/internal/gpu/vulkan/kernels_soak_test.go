//go:build soak

package vulkan

import "testing"

func TestSoakEveryAlternativeKernel(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) { checkAlternatives(t, a, 0, 1) })
}
