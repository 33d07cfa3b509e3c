package vulkan

import "fmt"

// Identity changes with the device, its driver, any limits imposed on it and what the probe decided.
func (d *Device) Identity() string {
	target := d.Target(true)
	return fmt.Sprintf("%s, matrices %t, fixed sizes %t", d.cacheName(), target.Matrix != nil, target.FixedSizes)
}
