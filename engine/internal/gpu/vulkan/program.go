package vulkan

import (
	"slices"
	"sync/atomic"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// Accelerator is a device and the tier to use on it.
type Accelerator struct {
	Device *Device
	dispatch.Target
	// GiveUp, if set, is asked before each pipeline is compiled, since a compile cannot be interrupted.
	// An error from it ends the load. What was compiled by then is kept for the next try.
	GiveUp func() error
}

// Compile prepares an optimised graph, none of whose nodes the target refuses.
func (a Accelerator) Compile(g *graph.Graph) (plan.Program, error) {
	return a.load(dispatch.Build(g, a.Target), nil)
}

// Program is a graph with its memory, kernels and recorded commands.
type Program struct {
	device          *Device
	heaps           [dispatch.Heaps]allocation // but for those that programs share
	weights         *sharedWeights
	residents       residents
	stream          stream
	steps           []*dispatch.Step
	untuned         []dispatch.Step
	pipelines       []*pipeline
	descriptors     vk.DescriptorPool
	sets            []vk.DescriptorSet
	schedule        schedule
	inputs, outputs []tensor.Tensor
	uncached        [][]byte // where the outputs are, if they are to be copied
	peakLiveBytes   int
	halfRange       halfRange
	stop            *atomic.Bool
}

// load needs a spool only if the plan streams weights.
func (a Accelerator) load(plan *dispatch.Plan, through *spool) (*Program, error) {
	d := a.Device
	before := d.pipelines.created.Load()
	defer func() {
		if d.pipelines.created.Load() > before { // a driver may take long even to say how large its cache is
			d.savePipelines()
		}
	}()
	untuned := d.tuning.apply(plan.Steps)
	p, err := d.loadThrough(plan, through, a.GiveUp)
	if err == nil {
		p.untuned = untuned
	}
	return p, err
}

func (d *Device) load(plan *dispatch.Plan, through *spool) (*Program, error) {
	return Accelerator{Device: d}.load(plan, through)
}

func (d *Device) loadAsIs(plan *dispatch.Plan) (*Program, error) {
	return d.loadThrough(plan, nil, nil)
}

func (d *Device) loadThrough(plan *dispatch.Plan, through *spool, giveUp func() error) (*Program, error) {
	p := &Program{device: d, steps: plan.Steps, peakLiveBytes: plan.PeakLiveBytes()}
	allocate := func(plan *dispatch.Plan) error { return p.allocate(plan, through) }
	compile := func(*dispatch.Plan) (err error) {
		before := d.pipelines.created.Load()
		p.pipelines, err = d.pipelines.acquire(d, p.steps, giveUp)
		if d.pipelines.created.Load() > before {
			returnFreedMemory()
		}
		return err
	}
	// Compiling comes first, so that the compiler's memory is free again before the weights take theirs.
	for _, prepare := range []func(*dispatch.Plan) error{d.check, compile, allocate, p.describe} {
		if err := prepare(plan); err != nil {
			p.Close()
			return nil, err
		}
	}
	p.inputs, p.outputs = p.hostViews(plan.Inputs), p.hostViews(plan.Outputs)
	p.halfRange = p.watchRange(&plan.Range)
	// Uncached memory is very slow to read piecemeal, so the caller gets a copy.
	for i := 0; !p.heaps[dispatch.Download].cached && i < len(p.outputs); i++ {
		p.uncached, p.outputs[i] = append(p.uncached, p.outputs[i].Data), tensor.New(tensor.Float32, p.outputs[i].Shape)
	}
	return p, nil
}

func inHeap(plan *dispatch.Plan, heap dispatch.Heap) []*dispatch.Buffer {
	return slices.DeleteFunc(slices.Clone(plan.Buffers), func(b *dispatch.Buffer) bool { return b.Heap != heap })
}

func (p *Program) allocate(plan *dispatch.Plan, through *spool) (err error) {
	d, sizes := p.device, plan.Layout(dispatch.Alignment)
	p.schedule.receiptAt = sizes[dispatch.Download]
	sizes[dispatch.Download] += receiptBytes
	for heap, size := range sizes {
		switch size = max(size, dispatch.QuadBytes); dispatch.Heap(heap) {
		case dispatch.Weights:
			p.weights, err = d.weights.acquire(d, inHeap(plan, dispatch.Weights))
		case dispatch.Resident:
			p.residents, err = d.residents.acquire(d, inHeap(plan, dispatch.Resident), dispatch.Alignment)
		case dispatch.Streamed:
			if p.stream.spool = through; through != nil {
				err = p.stream.prepare(d, plan)
			}
		default:
			err = d.allocate(&p.heaps[heap], size, heapNeeds[heap])
		}
		if err != nil {
			return err
		}
	}
	err = d.upload(&p.heaps[dispatch.Constants], inHeap(plan, dispatch.Constants))
	for _, b := range plan.Buffers {
		b.Content, b.Source, b.Digest = nil, nil, nil // the steps outlive the host's copy of the weights
	}
	return err
}

func (p *Program) heap(of *dispatch.Buffer) *allocation {
	if of.Heap == dispatch.Weights {
		return p.weights.holding(of)
	}
	if of.Heap == dispatch.Resident {
		return &p.residents[of].allocation
	}
	if of.Heap == dispatch.Streamed {
		return &p.stream.halves[of.Half]
	}
	return &p.heaps[of.Heap]
}

// describe gives each step the exact ranges that it uses, which lets the validation layer check the barriers.
func (p *Program) describe(*dispatch.Plan) error {
	const doing = "allocate descriptors"
	d, count := p.device, uint32(max(len(p.steps), 1))
	if err := d.api.CreateDescriptorPool(d.handle, &vk.DescriptorPoolCreateInfo{
		SType: vk.StructureTypeDescriptorPoolCreateInfo, MaxSets: count, PoolSizeCount: 1,
		PPoolSizes: &vk.DescriptorPoolSize{Type: vk.DescriptorTypeStorageBuffer, DescriptorCount: count * dispatch.MaxBindings},
	}, &p.descriptors).Err(doing); err != nil {
		return err
	}
	d.objects.Add(1)
	p.sets = make([]vk.DescriptorSet, len(p.steps))
	for i, s := range p.steps {
		if err := d.api.AllocateDescriptorSets(d.handle, &vk.DescriptorSetAllocateInfo{
			SType: vk.StructureTypeDescriptorSetAllocateInfo, DescriptorPool: p.descriptors, DescriptorSetCount: 1, PSetLayouts: &d.setLayout,
		}, &p.sets[i]).Err(doing); err != nil {
			return err
		}
		for slot := range dispatch.MaxBindings {
			b := s.Buffers[1] // a slot that goes unread must still be valid
			if slot == dispatch.RangeSlot {
				b = s.Buffers[0] // shaders may write to it, which would look like a race on an input
			}
			if slot < len(s.Buffers) && s.Buffers[slot] != nil {
				b = s.Buffers[slot]
			}
			d.api.UpdateDescriptorSets(d.handle, 1, &vk.WriteDescriptorSet{
				SType: vk.StructureTypeWriteDescriptorSet, DstSet: p.sets[i], DstBinding: uint32(slot),
				DescriptorCount: 1, DescriptorType: vk.DescriptorTypeStorageBuffer,
				PBufferInfo: &vk.DescriptorBufferInfo{Buffer: p.heap(b).buffer, Offset: uint64(b.Offset - p.heap(b).start), Range: uint64(b.Size)},
			}, 0, nil)
		}
	}
	return nil
}

func (p *Program) hostViews(ports []dispatch.Port) []tensor.Tensor {
	views := make([]tensor.Tensor, len(ports))
	for i, port := range ports {
		views[i] = tensor.Tensor{Type: tensor.Float32, Shape: port.Shape}
		views[i].Data = p.heap(port.Buffer).host[port.Offset:][:views[i].Bytes():views[i].Bytes()]
	}
	return views
}

// StopOn has Run give up, before its next submission, whenever the flag is set.
func (p *Program) StopOn(flag *atomic.Bool) { p.stop = flag }

// Inputs returns the memory to fill before each Run.
func (p *Program) Inputs() []tensor.Tensor { return p.inputs }

// Outputs returns the memory that Run fills.
func (p *Program) Outputs() []tensor.Tensor { return p.outputs }

// Memory returns the size of the working memory, and lists the weights.
func (p *Program) Memory(shared map[any]int) (own int) {
	shared[p.weights] = p.weights.size
	for _, s := range p.residents {
		shared[s] = s.size
	}
	if s := p.stream.spool; s != nil {
		shared[s] = 2 * s.halfBytes
	}
	for _, heap := range p.heaps {
		own += heap.size
	}
	return own + p.recordedBytes()
}

// Close frees everything, the memory behind Inputs and Outputs included.
func (p *Program) Close() {
	d := p.device
	p.schedule.close()
	if p.descriptors != 0 {
		d.api.DestroyDescriptorPool(d.handle, p.descriptors)
		d.objects.Add(-1)
	}
	d.pipelines.release(d, p.pipelines)
	d.residents.release(d, p.residents)
	if p.stream.spool != nil {
		p.stream.release(d)
	}
	if p.weights != nil {
		d.weights.release(d, p.weights)
	}
	for heap := range p.heaps {
		d.free(&p.heaps[heap])
	}
	*p = Program{device: d}
}
