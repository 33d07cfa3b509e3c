package vulkan

import (
	"slices"
	"unsafe"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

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

	sizes := vk.PhysicalDeviceSubgroupSizeControlProperties{SType: vk.StructureTypePhysicalDeviceSubgroupSizeControlProperties}
	subgroup := vk.PhysicalDeviceSubgroupProperties{SType: vk.StructureTypePhysicalDeviceSubgroupProperties, PNext: unsafe.Pointer(&sizes)}
	i.api.GetPhysicalDeviceProperties2(p.gpu, &vk.PhysicalDeviceProperties2{
		SType: vk.StructureTypePhysicalDeviceProperties2, PNext: unsafe.Pointer(&subgroup),
	})
	if slices.ContainsFunc(features.needed(), func(on *uint32) bool { return *on == 0 }) ||
		sizes.RequiredSubgroupSizeStages&vk.ShaderStageComputeBit == 0 {
		return nil
	}

	var best *dispatch.MatrixUnits
	for _, shape := range i.matrixShapes(p, vk.ComponentTypeFloat16KHR, vk.ComponentTypeFloat32KHR) {
		u := &dispatch.MatrixUnits{Shape: shape, SubgroupSize: int(subgroup.SubgroupSize), MaxSubgroups: int(sizes.MaxComputeWorkgroupSubgroups)}
		if (dispatch.Target{Limits: p.limits(), Matrix: u}).CanUseMatrix() {
			best = u
		}
	}
	if shapes := i.matrixShapes(p, vk.ComponentTypeSint8KHR, vk.ComponentTypeSint32KHR); best != nil && len(shapes) > 0 && features.half.ShaderInt8 != 0 {
		best.ByteShape = shapes[len(shapes)-1]
	}
	return best
}

// matrixShapes lists those with the given types and rows of whole loads, the largest last.
func (i *instance) matrixShapes(p *physical, operand, sum uint32) (shapes []dispatch.Dims) {
	blank := vk.CooperativeMatrixPropertiesKHR{SType: vk.StructureTypeCooperativeMatrixPropertiesKHR}
	for _, s := range list(blank, func(n *uint32, items *vk.CooperativeMatrixPropertiesKHR) vk.Result {
		return i.api.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(p.gpu, n, items)
	}) {
		if s.Scope == vk.ScopeSubgroupKHR && s.NSize%8 == 0 && s.KSize%8 == 0 && s.SaturatingAccumulation == 0 &&
			s.AType == operand && s.BType == operand && s.CType == sum && s.ResultType == sum {
			shapes = append(shapes, dispatch.Dims{M: int(s.MSize), N: int(s.NSize), K: int(s.KSize)})
		}
	}
	slices.SortStableFunc(shapes, func(a, b dispatch.Dims) int { return a.Volume() - b.Volume() })
	return shapes
}
