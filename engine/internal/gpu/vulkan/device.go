package vulkan

import (
	"sync"
	"sync/atomic"

	"edged/engine/internal/cache"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
)

// Device is an open GPU. Many programs may use it at once.
type Device struct {
	*physical
	instance *instance
	api      *vk.API
	handle   vk.Device

	// All kernels share one layout.
	setLayout      vk.DescriptorSetLayout
	pipelineLayout vk.PipelineLayout

	queueLock sync.Mutex
	queue     vk.Queue

	found findings
	// matrixRefusal says why the driver's cooperative matrices go unused, unless it is "".
	matrixRefusal string

	pipelines pipelineStore
	compiled  pipelineCache
	tuning    tuning
	weights   weightStore
	residents residentStore
	// pace is the work that the latest program found to fit in one submission; see schedule.go.
	pace atomic.Int64
	// objects counts the Vulkan objects that programs have made and not yet destroyed.
	objects atomic.Int64
	// allocated counts the bytes of their memory.
	allocated atomic.Int64
	// openedBytes is what Open took of the host's memory.
	openedBytes int
}

// Open opens the best device. If complain is not nil, the validation layer
// must be installed, and its messages go there.
func Open(complain func(message string)) (*Device, error) {
	d, err := openUnprobed(complain)
	if err != nil {
		return nil, err
	}
	d.probe()
	return d, nil
}

func openUnprobed(complain func(message string)) (*Device, error) {
	before := residentOutsideGo()
	i, err := openInstance(complain)
	if err != nil {
		return nil, err
	}
	d := &Device{instance: i, api: i.api}
	if d.physical, err = i.best(); err == nil {
		err = d.create()
		d.openedBytes = max(residentOutsideGo()-before, 0)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Device) create() error {
	info := vk.DeviceCreateInfo{
		SType:                vk.StructureTypeDeviceCreateInfo,
		QueueCreateInfoCount: 1,
		PQueueCreateInfos: &vk.DeviceQueueCreateInfo{
			SType: vk.StructureTypeDeviceQueueCreateInfo, QueueFamilyIndex: d.queueFamily, QueueCount: 1, PQueuePriorities: new(float32(1)),
		},
	}
	if d.matrix != nil {
		var features matrixFeatures
		for _, feature := range features.needed() {
			*feature = 1
		}
		features.half.ShaderInt8 = uint32(min(d.matrix.ByteShape.K, 1))
		info.PNext = features.chain()
		info.EnabledExtensionCount, info.PpEnabledExtensionNames = 1, new(vk.CString(vk.KHRCooperativeMatrixExtensionName))
	}
	if err := d.api.CreateDevice(d.gpu, &info, &d.handle).Err("open " + d.Name()); err != nil {
		return err
	}
	d.api.GetDeviceQueue(d.handle, d.queueFamily, 0, &d.queue)

	d.tuning.file = cache.File{Name: d.cacheName() + ".tuning", Version: 1}
	d.tuning.chosen = d.tuning.stored()
	if err := d.loadPipelines(); err != nil {
		return err
	}

	var bindings [dispatch.MaxBindings]vk.DescriptorSetLayoutBinding
	for slot := range bindings {
		bindings[slot] = vk.DescriptorSetLayoutBinding{
			Binding: uint32(slot), DescriptorType: vk.DescriptorTypeStorageBuffer, DescriptorCount: 1, StageFlags: vk.ShaderStageComputeBit,
		}
	}
	if err := d.api.CreateDescriptorSetLayout(d.handle, &vk.DescriptorSetLayoutCreateInfo{
		SType: vk.StructureTypeDescriptorSetLayoutCreateInfo, BindingCount: dispatch.MaxBindings, PBindings: &bindings[0],
	}, &d.setLayout).Err("create a descriptor layout"); err != nil {
		return err
	}
	return d.api.CreatePipelineLayout(d.handle, &vk.PipelineLayoutCreateInfo{
		SType: vk.StructureTypePipelineLayoutCreateInfo, SetLayoutCount: 1, PSetLayouts: &d.setLayout,
		PushConstantRangeCount: 1,
		PPushConstantRanges:    &vk.PushConstantRange{StageFlags: vk.ShaderStageComputeBit, Size: dispatch.MaxPushBytes},
	}, &d.pipelineLayout).Err("create a pipeline layout")
}

// Target returns the best tier that the device has for fp16, or the baseline for fp32.
func (d *Device) Target(half bool) dispatch.Target {
	t := dispatch.Target{Limits: d.limits(), Half: half, FixedSizes: d.found.compilesQuickly()}
	if half && d.matrixRefusal == "" {
		t.Matrix = d.matrix
	}
	return t
}

// PrefersHalf reports whether fp16 is likely to be the faster. A software driver only emulates it.
func (d *Device) PrefersHalf() bool { return d.halfArithmetic && !d.isSoftware() }

// Close releases the device, after all its programs have been closed.
func (d *Device) Close() {
	if d.handle != 0 {
		d.pipelines.trim(d, 0)
		d.api.DestroyPipelineCache(d.handle, d.compiled.handle)
		d.api.DestroyPipelineLayout(d.handle, d.pipelineLayout)
		d.api.DestroyDescriptorSetLayout(d.handle, d.setLayout)
		d.api.DestroyDevice(d.handle)
	}
	d.instance.close()
}
