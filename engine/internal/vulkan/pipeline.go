package vulkan

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/tensor"
	"edged/engine/internal/vk"
	"edged/shaders"
)

// pipelines holds one compiled kernel for each distinct shader and set of constants.
type pipelines map[string]*vk.Pipeline

func pipelineKey(s *dispatch.Step) string { return fmt.Sprint(s.Shader, s.Constants) }

// compile works on all cores, since it is most of the time that loading a model takes.
func (all pipelines) compile(d *Device, steps []*dispatch.Step) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range steps {
		if key := pipelineKey(s); all[key] == nil {
			pipeline := new(vk.Pipeline)
			all[key] = pipeline
			group.Go(func() error { return d.createPipeline(s, pipeline) })
		}
	}
	return group.Wait()
}

func (d *Device) createPipeline(s *dispatch.Step, pipeline *vk.Pipeline) error {
	spirv, err := shaders.SPIRV(s.Shader)
	if err != nil {
		return err
	}
	code := make([]uint32, len(spirv)/4)
	copy(tensor.AsBytes(code), spirv)
	doing := "compile the kernel " + s.Shader
	var module vk.ShaderModule
	if err := d.api.CreateShaderModule(d.handle, &vk.ShaderModuleCreateInfo{
		SType: vk.StructureTypeShaderModuleCreateInfo, CodeSize: uintptr(len(spirv)), PCode: &code[0],
	}, &module).Err(doing); err != nil {
		return err
	}
	defer d.api.DestroyShaderModule(d.handle, module)

	entries := make([]vk.SpecializationMapEntry, len(s.Constants))
	for id := range entries {
		entries[id] = vk.SpecializationMapEntry{ConstantID: uint32(id), Offset: uint32(4 * id), Size: 4}
	}
	stage := vk.PipelineShaderStageCreateInfo{
		SType: vk.StructureTypePipelineShaderStageCreateInfo, Stage: vk.ShaderStageComputeBit, Module: module, PName: vk.CString("main"),
		PSpecializationInfo: &vk.SpecializationInfo{
			MapEntryCount: uint32(len(entries)), PMapEntries: &entries[0],
			DataSize: uintptr(4 * len(entries)), PData: unsafe.Pointer(&s.Constants[0]),
		},
	}
	if s.SubgroupSize != 0 {
		stage.Flags = vk.PipelineShaderStageCreateRequireFullSubgroupsBit
		stage.PNext = unsafe.Pointer(&vk.PipelineShaderStageRequiredSubgroupSizeCreateInfo{
			SType: vk.StructureTypePipelineShaderStageRequiredSubgroupSizeCreateInfo, RequiredSubgroupSize: uint32(s.SubgroupSize),
		})
	}
	return d.api.CreateComputePipelines(d.handle, 0, 1, &vk.ComputePipelineCreateInfo{
		SType: vk.StructureTypeComputePipelineCreateInfo, Stage: stage, Layout: d.pipelineLayout,
	}, pipeline).Err(doing)
}
