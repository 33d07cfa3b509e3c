package vulkan

import (
	"fmt"
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// driver is what a driver says of itself. One too old to say has the zero value.
type driver struct {
	id            uint32
	name, version string
}

func (i *instance) describeDriver(p *physical) {
	told := vk.PhysicalDeviceDriverProperties{SType: vk.StructureTypePhysicalDeviceDriverProperties}
	sizes := vk.PhysicalDeviceMaintenance3Properties{SType: vk.StructureTypePhysicalDeviceMaintenance3Properties}
	if p.properties.ApiVersion >= vk.Version12 || p.extensions[vk.KHRDriverPropertiesExtensionName] {
		sizes.PNext = unsafe.Pointer(&told)
	}
	i.api.GetPhysicalDeviceProperties2(p.gpu, &vk.PhysicalDeviceProperties2{SType: vk.StructureTypePhysicalDeviceProperties2, PNext: unsafe.Pointer(&sizes)})
	p.driver = driver{id: told.DriverID, name: unix.ByteSliceToString(told.DriverName[:]), version: unix.ByteSliceToString(told.DriverInfo[:])}
	p.maxAllocationBytes = int(min(sizes.MaxMemoryAllocationSize, math.MaxInt))
}

// Description is what a bug report needs to know of a device. Nothing in it tells one unit from another of its kind.
type Description struct {
	Name               string
	Kind               string // integrated, discrete, virtual, software or other
	VendorID, DeviceID uint32
	Driver             string
	DriverVersion      string
	VulkanVersion      string
	dispatch.Limits
	TimestampBits  int
	HalfArithmetic bool
	UsesMatrices   bool
	// Matrices gives the shape of the cooperative matrices in use, or the reason why none are.
	Matrices string
	// SampleCompile is how long a typical layer took to compile, and zero for software.
	SampleCompile time.Duration
	// FixedSizes says that this was quick enough for each layer to have a pipeline of its own.
	FixedSizes bool
}

// Describe returns the device's description.
func (d *Device) Describe() Description {
	version := d.properties.ApiVersion
	return Description{
		Name:           d.Name(),
		Kind:           d.kind(),
		VendorID:       d.properties.VendorID,
		DeviceID:       d.properties.DeviceID,
		Driver:         d.driver.name,
		DriverVersion:  d.driver.version,
		VulkanVersion:  fmt.Sprintf("%d.%d.%d", version>>22&0x7f, version>>12&0x3ff, version&0xfff),
		Limits:         d.limits(),
		TimestampBits:  d.timestampBits,
		HalfArithmetic: d.halfArithmetic,
		UsesMatrices:   d.Target(true).Matrix != nil,
		Matrices:       d.describeMatrices(),
		SampleCompile:  d.found.Compile,
		FixedSizes:     d.found.compilesQuickly(),
	}
}

func (d *Device) describeMatrices() string {
	if d.matrix == nil {
		return "the driver offers none that the kernels can use"
	}
	if d.matrixRefusal != "" {
		return "offered, but " + d.matrixRefusal
	}
	shape := d.matrix.Shape
	return fmt.Sprintf("%d×%d×%d, at %.1f times the speed of plain arithmetic", shape.M, shape.N, shape.K, d.found.MatrixGain)
}

func (p *physical) kind() string {
	switch p.properties.DeviceType {
	case vk.PhysicalDeviceTypeIntegratedGpu:
		return "integrated"
	case vk.PhysicalDeviceTypeDiscreteGpu:
		return "discrete"
	case vk.PhysicalDeviceTypeVirtualGpu:
		return "virtual"
	case vk.PhysicalDeviceTypeCpu:
		return "software"
	default:
		return "other"
	}
}
