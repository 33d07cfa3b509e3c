package vulkan

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/vk"
)

// assumedCores stands in where a driver does not tell: about a Jetson Orin's or a laptop's.
const assumedCores = 12

// physical is what a device offers.
type physical struct {
	gpu         vk.PhysicalDevice
	properties  vk.PhysicalDeviceProperties
	queueFamily uint32
	extensions  map[string]bool
	matrix      *dispatch.MatrixUnits // nil if it has none that the kernels can use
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
	p.matrix = i.matrixUnits(p)
	return p, nil
}

// matrixFeatures is the chain of features that the cooperative-matrix kernel
// needs: blank to ask for them, or all on to enable them.
type matrixFeatures struct {
	matrix    vk.PhysicalDeviceCooperativeMatrixFeaturesKHR
	half      vk.PhysicalDeviceShaderFloat16Int8Features
	model     vk.PhysicalDeviceVulkanMemoryModelFeatures
	subgroups vk.PhysicalDeviceSubgroupSizeControlFeatures
}

func (f *matrixFeatures) chain() unsafe.Pointer {
	f.matrix.SType, f.matrix.PNext = vk.StructureTypePhysicalDeviceCooperativeMatrixFeaturesKHR, unsafe.Pointer(&f.half)
	f.half.SType, f.half.PNext = vk.StructureTypePhysicalDeviceShaderFloat16Int8Features, unsafe.Pointer(&f.model)
	f.model.SType, f.model.PNext = vk.StructureTypePhysicalDeviceVulkanMemoryModelFeatures, unsafe.Pointer(&f.subgroups)
	f.subgroups.SType = vk.StructureTypePhysicalDeviceSubgroupSizeControlFeatures
	return unsafe.Pointer(&f.matrix)
}

func (f *matrixFeatures) needed() []*uint32 {
	return []*uint32{&f.matrix.CooperativeMatrix, &f.half.ShaderFloat16, &f.model.VulkanMemoryModel,
		&f.subgroups.SubgroupSizeControl, &f.subgroups.ComputeFullSubgroups}
}

func (i *instance) matrixUnits(p *physical) *dispatch.MatrixUnits {
	if p.properties.ApiVersion < vk.Version13 || !p.extensions[vk.KHRCooperativeMatrixExtensionName] {
		return nil
	}
	var features matrixFeatures
	i.api.GetPhysicalDeviceFeatures2(p.gpu, &vk.PhysicalDeviceFeatures2{SType: vk.StructureTypePhysicalDeviceFeatures2, PNext: features.chain()})

	cores := vk.PhysicalDeviceShaderSMBuiltinsPropertiesNV{SType: vk.StructureTypePhysicalDeviceShaderSmBuiltinsPropertiesNV}
	sizes := vk.PhysicalDeviceSubgroupSizeControlProperties{SType: vk.StructureTypePhysicalDeviceSubgroupSizeControlProperties}
	if p.extensions[vk.NVShaderSmBuiltinsExtensionName] {
		sizes.PNext = unsafe.Pointer(&cores)
	}
	subgroup := vk.PhysicalDeviceSubgroupProperties{SType: vk.StructureTypePhysicalDeviceSubgroupProperties, PNext: unsafe.Pointer(&sizes)}
	i.api.GetPhysicalDeviceProperties2(p.gpu, &vk.PhysicalDeviceProperties2{
		SType: vk.StructureTypePhysicalDeviceProperties2, PNext: unsafe.Pointer(&subgroup),
	})
	if slices.ContainsFunc(features.needed(), func(on *uint32) bool { return *on == 0 }) ||
		sizes.RequiredSubgroupSizeStages&vk.ShaderStageComputeBit == 0 {
		return nil
	}

	limits := &p.properties.Limits
	var best *dispatch.MatrixUnits
	for _, shape := range i.matrixShapes(p) {
		u := &dispatch.MatrixUnits{
			Shape:        dispatch.Dims{M: int(shape.MSize), N: int(shape.NSize), K: int(shape.KSize)},
			SubgroupSize: int(subgroup.SubgroupSize),
			MaxThreads: int(min(limits.MaxComputeWorkGroupInvocations, limits.MaxComputeWorkGroupSize[0],
				sizes.MaxComputeWorkgroupSubgroups*subgroup.SubgroupSize)),
			SharedBytes: int(limits.MaxComputeSharedMemorySize),
			Cores:       cmp.Or(int(cores.ShaderSMCount), assumedCores),
		}
		u.Prepare(p.isSoftware())
		if len(u.Tiles) > 0 && (best == nil || u.Shape.Volume() > best.Shape.Volume()) {
			best = u
		}
	}
	return best
}

// matrixShapes lists those with fp16 operands, fp32 sums and rows of whole 16-byte loads.
func (i *instance) matrixShapes(p *physical) []vk.CooperativeMatrixPropertiesKHR {
	blank := vk.CooperativeMatrixPropertiesKHR{SType: vk.StructureTypeCooperativeMatrixPropertiesKHR}
	return slices.DeleteFunc(list(blank, func(n *uint32, items *vk.CooperativeMatrixPropertiesKHR) vk.Result {
		return i.api.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(p.gpu, n, items)
	}), func(s vk.CooperativeMatrixPropertiesKHR) bool {
		return s.Scope != vk.ScopeSubgroupKHR || s.NSize%8 != 0 || s.KSize%8 != 0 ||
			s.AType != vk.ComponentTypeFloat16KHR || s.BType != vk.ComponentTypeFloat16KHR ||
			s.CType != vk.ComponentTypeFloat32KHR || s.ResultType != vk.ComponentTypeFloat32KHR
	})
}
