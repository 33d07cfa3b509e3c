package vulkan

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// assumedCores stands in where a driver does not tell: about a Jetson Orin's or a laptop's.
const assumedCores = 12

// physical is what a device offers.
type physical struct {
	gpu         vk.PhysicalDevice
	properties  vk.PhysicalDeviceProperties
	queueFamily uint32
	extensions  map[string]bool
	memory      vk.PhysicalDeviceMemoryProperties
	cores       int
	driver      driver
	// maxAllocationBytes bounds one piece of device memory.
	maxAllocationBytes int
	// timestampBits is how many bits of the queue's clock count. With none, it has no clock.
	timestampBits int
	// halfArithmetic is taken as the sign of a device on which fp16 pays.
	halfArithmetic bool
	imposed        string                // the smaller device that it poses as, if any
	matrix         *dispatch.MatrixUnits // nil if it offers none that the kernels can use
}

// Name returns the driver's name for the device.
func (p *physical) Name() string {
	name := unix.ByteSliceToString(p.properties.DeviceName[:])
	if p.imposed != "" {
		return fmt.Sprintf("%s, limited to %s", name, p.imposed)
	}
	return name
}

func (p *physical) isSoftware() bool { return p.properties.DeviceType == vk.PhysicalDeviceTypeCpu }

var preferredKinds = []uint32{
	vk.PhysicalDeviceTypeCpu, vk.PhysicalDeviceTypeVirtualGpu, vk.PhysicalDeviceTypeIntegratedGpu, vk.PhysicalDeviceTypeDiscreteGpu,
}

// best returns the most capable kind of device that can compute.
func (i *instance) best() (*physical, error) {
	var usable []*physical
	for _, gpu := range list(0, func(n *uint32, items *vk.PhysicalDevice) vk.Result {
		return i.api.EnumeratePhysicalDevices(i.handle, n, items)
	}) {
		p := &physical{gpu: gpu, extensions: map[string]bool{}}
		i.api.GetPhysicalDeviceProperties(gpu, &p.properties)
		families := list(vk.QueueFamilyProperties{}, func(n *uint32, items *vk.QueueFamilyProperties) vk.Result {
			i.api.GetPhysicalDeviceQueueFamilyProperties(gpu, n, items)
			return vk.Success
		})
		family := slices.IndexFunc(families, func(f vk.QueueFamilyProperties) bool { return f.QueueFlags&vk.QueueComputeBit != 0 })
		if family >= 0 && p.properties.ApiVersion >= vk.Version11 && p.properties.Limits.MaxPerStageDescriptorStorageBuffers >= dispatch.MaxBindings {
			p.queueFamily = uint32(family)
			p.timestampBits = int(families[family].TimestampValidBits)
			usable = append(usable, p)
		}
	}
	if len(usable) == 0 {
		return nil, fmt.Errorf("no device offers Vulkan 1.1 compute: %s", installAdvice)
	}
	p := slices.MaxFunc(usable, func(a, b *physical) int {
		return cmp.Compare(slices.Index(preferredKinds, a.properties.DeviceType), slices.Index(preferredKinds, b.properties.DeviceType))
	})
	for _, e := range list(vk.ExtensionProperties{}, func(n *uint32, items *vk.ExtensionProperties) vk.Result {
		return i.api.EnumerateDeviceExtensionProperties(p.gpu, nil, n, items)
	}) {
		p.extensions[unix.ByteSliceToString(e.ExtensionName[:])] = true
	}
	i.describe(p)
	i.describeDriver(p)
	if err := p.impose(os.Getenv(LimitsVariable)); err != nil {
		return nil, err
	}
	p.matrix = i.matrixUnits(p)
	return p, nil
}

func (i *instance) describe(p *physical) {
	i.api.GetPhysicalDeviceMemoryProperties(p.gpu, &p.memory)
	cores := vk.PhysicalDeviceShaderSMBuiltinsPropertiesNV{SType: vk.StructureTypePhysicalDeviceShaderSmBuiltinsPropertiesNV}
	if p.extensions[vk.NVShaderSmBuiltinsExtensionName] {
		i.api.GetPhysicalDeviceProperties2(p.gpu, &vk.PhysicalDeviceProperties2{SType: vk.StructureTypePhysicalDeviceProperties2, PNext: unsafe.Pointer(&cores)})
	}
	half := vk.PhysicalDeviceShaderFloat16Int8Features{SType: vk.StructureTypePhysicalDeviceShaderFloat16Int8Features}
	if p.extensions[vk.KHRShaderFloat16Int8ExtensionName] {
		i.api.GetPhysicalDeviceFeatures2(p.gpu, &vk.PhysicalDeviceFeatures2{SType: vk.StructureTypePhysicalDeviceFeatures2, PNext: unsafe.Pointer(&half)})
	}
	p.cores, p.halfArithmetic = cmp.Or(int(cores.ShaderSMCount), assumedCores), half.ShaderFloat16 != 0
}
