package vulkan

import (
	"fmt"
	"unsafe"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/vk"
)

// The most workgroups along one axis that every device allows.
const maxWorkgroupsPerAxis = 65535

// Program is a graph with its memory, kernels and recorded commands.
type Program struct {
	device          *Device
	heaps           [dispatch.Heaps]allocation
	pipelines       pipelines
	descriptors     vk.DescriptorPool
	batch           batch
	inputs, outputs [][]byte
}

// Compile prepares a resolved graph to run on d.
func (d *Device) Compile(g *graph.Graph, target dispatch.Target) (*Program, error) {
	plan, err := dispatch.Build(g, target)
	if err != nil {
		return nil, err
	}
	p, err := d.load(plan)
	if err != nil {
		return nil, err
	}
	for i, v := range g.Outputs {
		if v.IsConstant() {
			p.outputs[i] = v.Data
		}
	}
	return p, nil
}

func (d *Device) load(plan *dispatch.Plan) (*Program, error) {
	p := &Program{device: d, pipelines: pipelines{}}
	for _, prepare := range []func(*dispatch.Plan) error{p.allocate, p.upload, p.record} {
		if err := prepare(plan); err != nil {
			p.Close()
			return nil, err
		}
	}
	p.inputs, p.outputs = p.hostViews(plan.Inputs), p.hostViews(plan.Outputs)
	return p, nil
}

func (p *Program) allocate(plan *dispatch.Plan) error {
	const widestLoad = 16
	limits := &p.device.properties.Limits
	for _, b := range plan.Buffers {
		// Kernels index with 32-bit integers.
		if limit := min(int(limits.MaxStorageBufferRange), 1<<31); b.Size > limit {
			return fmt.Errorf("a tensor takes %d MiB, and %s allows %d: use a smaller batch or image, or the cpu back end",
				b.Size>>20, p.device.Name(), limit>>20)
		}
	}
	for heap, size := range plan.Layout(max(int(limits.MinStorageBufferOffsetAlignment), 256)) {
		if err := p.device.allocate(&p.heaps[heap], max(size, widestLoad), heapNeeds[heap]); err != nil {
			return err
		}
	}
	return nil
}

// upload copies the weights through host memory, since device memory may not be mappable.
func (p *Program) upload(plan *dispatch.Plan) error {
	d, size := p.device, 0
	for _, b := range plan.Buffers {
		if b.Heap == dispatch.Constants {
			size = max(size, b.Offset+b.Size)
		}
	}
	if size == 0 {
		return nil
	}
	var staging allocation
	defer d.free(&staging)
	if err := d.allocate(&staging, size, stagingNeeds); err != nil {
		return err
	}
	for _, b := range plan.Buffers {
		if b.Heap == dispatch.Constants {
			copy(staging.host[b.Offset:], b.Content)
		}
	}
	var transfer batch
	defer transfer.close()
	if err := transfer.record(d, func(commands vk.CommandBuffer) {
		d.api.CmdCopyBuffer(commands, staging.buffer, p.heaps[dispatch.Constants].buffer, 1, &vk.BufferCopy{Size: uint64(size)})
		d.barrier(commands, copyWrites, shaderAccesses)
	}); err != nil {
		return err
	}
	return transfer.run()
}

func (p *Program) record(plan *dispatch.Plan) error {
	d := p.device
	if err := p.pipelines.compile(d, plan.Steps); err != nil {
		return err
	}
	sets, err := p.describe(plan.Steps)
	if err != nil {
		return err
	}
	return p.batch.record(d, func(commands vk.CommandBuffer) {
		stage := -1 // the first barrier orders this run after the previous one
		for i, s := range plan.Steps {
			if s.Stage != stage {
				d.barrier(commands, shaderWrites, shaderAccesses)
				stage = s.Stage
			}
			d.api.CmdBindPipeline(commands, vk.PipelineBindPointCompute, *p.pipelines[pipelineKey(s)])
			d.api.CmdBindDescriptorSets(commands, vk.PipelineBindPointCompute, d.pipelineLayout, 0, 1, &sets[i], 0, nil)
			if len(s.Push) > 0 {
				d.api.CmdPushConstants(commands, d.pipelineLayout, vk.ShaderStageComputeBit, 0, uint32(4*len(s.Push)), unsafe.Pointer(&s.Push[0]))
			}
			rows := (s.Workgroups + maxWorkgroupsPerAxis - 1) / maxWorkgroupsPerAxis
			d.api.CmdDispatch(commands, uint32((s.Workgroups+rows-1)/rows), uint32(rows), 1)
		}
		d.barrier(commands, shaderWrites, hostReads)
	})
}

// describe gives each step the exact ranges that it uses, which lets the validation layer check the barriers.
func (p *Program) describe(steps []*dispatch.Step) ([]vk.DescriptorSet, error) {
	const doing = "allocate descriptors"
	d, count := p.device, uint32(max(len(steps), 1))
	if err := d.api.CreateDescriptorPool(d.handle, &vk.DescriptorPoolCreateInfo{
		SType: vk.StructureTypeDescriptorPoolCreateInfo, MaxSets: count, PoolSizeCount: 1,
		PPoolSizes: &vk.DescriptorPoolSize{Type: vk.DescriptorTypeStorageBuffer, DescriptorCount: count * dispatch.MaxBindings},
	}, &p.descriptors).Err(doing); err != nil {
		return nil, err
	}
	sets := make([]vk.DescriptorSet, len(steps))
	for i, s := range steps {
		if err := d.api.AllocateDescriptorSets(d.handle, &vk.DescriptorSetAllocateInfo{
			SType: vk.StructureTypeDescriptorSetAllocateInfo, DescriptorPool: p.descriptors, DescriptorSetCount: 1, PSetLayouts: &d.setLayout,
		}, &sets[i]).Err(doing); err != nil {
			return nil, err
		}
		for slot, b := range s.Buffers {
			if b == nil {
				b = s.Buffers[1] // a slot that goes unread must still be valid
			}
			d.api.UpdateDescriptorSets(d.handle, 1, &vk.WriteDescriptorSet{
				SType: vk.StructureTypeWriteDescriptorSet, DstSet: sets[i], DstBinding: uint32(slot),
				DescriptorCount: 1, DescriptorType: vk.DescriptorTypeStorageBuffer,
				PBufferInfo: &vk.DescriptorBufferInfo{Buffer: p.heaps[b.Heap].buffer, Offset: uint64(b.Offset), Range: uint64(b.Size)},
			}, 0, nil)
		}
	}
	return sets, nil
}

func (p *Program) hostViews(buffers []*dispatch.Buffer) [][]byte {
	views := make([][]byte, len(buffers))
	for i, b := range buffers {
		if b != nil {
			views[i] = p.heaps[b.Heap].host[b.Offset:][:b.Size:b.Size]
		}
	}
	return views
}

// Inputs returns the memory to fill before each Run.
func (p *Program) Inputs() [][]byte { return p.inputs }

// Outputs returns the memory that Run fills.
func (p *Program) Outputs() [][]byte { return p.outputs }

// Run computes the outputs.
func (p *Program) Run() error { return p.batch.run() }

// Close frees everything, the memory behind Inputs and Outputs included.
func (p *Program) Close() {
	d := p.device
	p.batch.close()
	d.api.DestroyDescriptorPool(d.handle, p.descriptors)
	for _, pipeline := range p.pipelines {
		d.api.DestroyPipeline(d.handle, *pipeline)
	}
	for heap := range p.heaps {
		d.free(&p.heaps[heap])
	}
	*p = Program{device: d}
}
