package vulkan

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/tensor"
	"edged/shaders"
)

// maxIdlePipelines bounds those that no program uses, which are kept for the next input shape. One can take a MiB.
const maxIdlePipelines = 64

// pipelineStore holds one compiled kernel for each distinct shader and set of constants.
type pipelineStore struct {
	sync.Mutex
	byKey map[string]*pipeline
	clock int
	// created counts the pipelines that have been compiled.
	created atomic.Int64
}

type pipeline struct {
	handle          vk.Pipeline
	compile         func() error
	ready           atomic.Bool // compile has returned
	users, released int
}

// compileUnless asks giveUp only if there is work to do.
func (p *pipeline) compileUnless(giveUp func() error) error {
	if giveUp != nil && !p.ready.Load() {
		if err := giveUp(); err != nil {
			return err
		}
	}
	return p.compile()
}

func pipelineKey(s *dispatch.Step) string { return s.Shader + string(tensor.AsBytes(s.Constants())) }

// acquire returns each step's pipeline, to be released even if it fails. It
// works on several cores, since this is most of the time that loading a model takes. giveUp may be nil.
func (store *pipelineStore) acquire(d *Device, steps []*dispatch.Step, giveUp func() error) ([]*pipeline, error) {
	held := make([]*pipeline, len(steps))
	store.Lock()
	if store.byKey == nil {
		store.byKey = map[string]*pipeline{}
	}
	for i, s := range steps {
		key := pipelineKey(s)
		if store.byKey[key] == nil {
			p, kernel, constants := &pipeline{}, s.Kernel, s.Constants()
			p.compile = sync.OnceValue(func() error {
				defer p.ready.Store(true)
				store.created.Add(1)
				return observed(kernel.Shader, func() error { return d.createPipeline(kernel, constants, &p.handle) })
			})
			store.byKey[key] = p
			d.objects.Add(1)
		}
		held[i] = store.byKey[key]
		held[i].users++
	}
	store.Unlock()

	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), MostCompiles))
	for i, p := range held {
		if !slices.Contains(held[:i], p) {
			group.Go(func() error { return p.compileUnless(giveUp) })
		}
	}
	return held, group.Wait()
}

func (store *pipelineStore) release(d *Device, held []*pipeline) {
	store.Lock()
	store.clock++
	for _, p := range held {
		p.users, p.released = p.users-1, store.clock
	}
	store.Unlock()
	store.trim(d, maxIdlePipelines)
}

// trim destroys the pipelines that have been idle longest, and forgets those that failed.
func (store *pipelineStore) trim(d *Device, keep int) {
	store.Lock()
	defer store.Unlock()
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(store.byKey)), func(key string) bool { return store.byKey[key].users > 0 })
	slices.SortFunc(idle, func(a, b string) int { return store.byKey[b].released - store.byKey[a].released })
	for i, key := range idle {
		if p := store.byKey[key]; i >= keep || p.handle == 0 {
			d.api.DestroyPipeline(d.handle, p.handle)
			d.objects.Add(-1)
			delete(store.byKey, key)
		}
	}
}

func (d *Device) createPipeline(s dispatch.Kernel, constants []uint32, pipeline *vk.Pipeline) error {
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

	entries := make([]vk.SpecializationMapEntry, len(constants))
	for id := range entries {
		entries[id] = vk.SpecializationMapEntry{ConstantID: uint32(id), Offset: uint32(4 * id), Size: 4}
	}
	stage := vk.PipelineShaderStageCreateInfo{
		SType: vk.StructureTypePipelineShaderStageCreateInfo, Stage: vk.ShaderStageComputeBit, Module: module, PName: vk.CString("main"),
		PSpecializationInfo: &vk.SpecializationInfo{
			MapEntryCount: uint32(len(entries)), PMapEntries: &entries[0],
			DataSize: uintptr(4 * len(entries)), PData: unsafe.Pointer(&constants[0]),
		},
	}
	if s.SubgroupSize != 0 {
		stage.Flags = vk.PipelineShaderStageCreateRequireFullSubgroupsBit
		stage.PNext = unsafe.Pointer(&vk.PipelineShaderStageRequiredSubgroupSizeCreateInfo{
			SType: vk.StructureTypePipelineShaderStageRequiredSubgroupSizeCreateInfo, RequiredSubgroupSize: uint32(s.SubgroupSize),
		})
	}
	return d.api.CreateComputePipelines(d.handle, d.compiled.unlessFull(), 1, &vk.ComputePipelineCreateInfo{
		SType: vk.StructureTypeComputePipelineCreateInfo, Stage: stage, Layout: d.pipelineLayout,
	}, pipeline).Err(doing)
}
