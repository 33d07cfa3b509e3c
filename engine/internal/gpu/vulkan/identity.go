package vulkan

// Identity changes with the device, its driver and any limits imposed on it.
func (d *Device) Identity() string { return d.cacheName() }
