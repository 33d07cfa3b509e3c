package vulkan

import (
	"fmt"
	"slices"
	"unsafe"

	"edged/engine/internal/admit"
	"edged/engine/internal/budget"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

// Unified reports whether the GPU's memory is the host's.
func (p *physical) Unified() bool { return p.properties.DeviceType != vk.PhysicalDeviceTypeDiscreteGpu }

// Memory returns the bytes of its own memory that the GPU has to spare, and those that this process holds.
func (d *Device) Memory() (free, held int) {
	heap := 0
	for i, h := range d.memory.MemoryHeaps[:d.memory.MemoryHeapCount] {
		if best := d.memory.MemoryHeaps[heap]; h.Flags&vk.MemoryHeapDeviceLocalBit != 0 && (best.Flags&vk.MemoryHeapDeviceLocalBit == 0 || h.Size > best.Size) {
			heap = i
		}
	}
	allowed, held := int(d.memory.MemoryHeaps[heap].Size), int(d.allocated.Load())
	// On unified memory, drivers take the page cache for memory in use, and would turn models away that fit.
	if d.extensions[vk.EXTMemoryBudgetExtensionName] && !d.Unified() {
		now := vk.PhysicalDeviceMemoryBudgetPropertiesEXT{SType: vk.StructureTypePhysicalDeviceMemoryBudgetPropertiesEXT}
		d.api.GetPhysicalDeviceMemoryProperties2(d.gpu, &vk.PhysicalDeviceMemoryProperties2{SType: vk.StructureTypePhysicalDeviceMemoryProperties2, PNext: unsafe.Pointer(&now)})
		if now.HeapBudget[heap] > 0 {
			allowed, held = int(now.HeapBudget[heap]), int(now.HeapUsage[heap])
		}
	}
	return max(allowed-held, 0), held
}

// Budget is one model's share of an accelerator. It holds all that model's programs together to Bytes.
// They must not run, or be compiled, at the same time.
type Budget struct {
	Accelerator
	Bytes int
	Way   budget.Way // for a graph that does not fit
	// Fixed, if set, is the layout of every graph, as it must be where they share state.
	Fixed *budget.Layout
	// ManyShapes says that the model may have more than one plan.
	ManyShapes bool

	tight    bool          // a graph has been turned away, so each is now measured first
	spilled  budget.Layout // the latest that was needed: plans with one layout share their weights
	programs []*Program
	spool    *spool
}

// For implements plan.Budgeted.
func (r *Budget) For(g *graph.Graph) plan.Accelerator {
	layout := r.layoutOf(g)
	target := r.Target
	target.FixedSizes = target.FixedSizes && !g.OneOfMany // or each new shape would compile every layer
	return portion{layout.Apply(g, target), r, layout.Largest}
}

func (r *Budget) layoutOf(g *graph.Graph) budget.Layout {
	if r.Fixed != nil {
		return *r.Fixed
	}
	work := budget.Work{Target: r.Target, Graphs: []*graph.Graph{g}, Roomy: r.ManyShapes}
	if !r.tight || work.Need(budget.Layout{}).Total() <= r.Bytes {
		return budget.Layout{}
	}
	if work.Need(r.spilled).Total() > r.Bytes {
		r.spilled = work.Fit(r.Bytes, r.Way)
	}
	return r.spilled
}

// Compile takes a graph in one part.
func (r *Budget) Compile(g *graph.Graph) (plan.Program, error) { return r.For(g).Compile(g) }

// Spooled returns the bytes of streamed weights, which the host keeps.
func (r *Budget) Spooled() (bytes int) {
	if r == nil || r.spool == nil {
		return 0
	}
	for _, mapping := range r.spool.mappings {
		bytes += len(mapping)
	}
	return bytes
}

type portion struct {
	*budget.Portion
	owner     *Budget
	halfBytes int // of the double buffer
}

func (p portion) Compile(part *graph.Graph) (plan.Program, error) { return p.CompileWithin(part, nil) }

// CompileWithin has the host's memory admitted too.
func (p portion) CompileWithin(part *graph.Graph, claim *admit.Claim) (plan.Program, error) {
	r, built := p.owner, p.Build(part)
	r.programs = slices.DeleteFunc(r.programs, func(p *Program) bool { return p.weights == nil }) // those that were closed
	var through *spool
	need := built.Need(r.Limits).Total()
	if slices.ContainsFunc(built.Buffers, func(b *dispatch.Buffer) bool { return b.Heap == dispatch.Streamed }) {
		if r.spool == nil || r.spool.users == 0 || r.spool.halfBytes != p.halfBytes {
			r.spool, need = &spool{halfBytes: p.halfBytes}, need+2*p.halfBytes
		}
		through = r.spool
	}
	if need += r.held(); need > r.Bytes {
		need -= r.shares(built)
	}
	if need > r.Bytes {
		r.tight = true
		return nil, fmt.Errorf("%w: %w: it needs %.1f MiB, and may take %.1f; raise the GPU budget, or use a smaller batch or the cpu back end",
			vk.ErrOutOfMemory, plan.ErrOverBudget, float64(need)/(1<<20), float64(r.Bytes)/(1<<20))
	}
	err := r.admit(built, claim)
	if err != nil {
		return nil, err
	}
	program, err := r.load(built, through)
	if err != nil {
		return nil, err
	}
	r.programs = append(r.programs, program)
	return program, nil
}

// admit claims what a plan takes of the host's memory, which on most boards is the GPU's too.
func (r *Budget) admit(built *dispatch.Plan, claim *admit.Claim) error {
	if claim == nil {
		return nil
	}
	heaps := built.Layout(dispatch.Alignment)
	// Constants pass through a staging buffer, and outputs in uncached memory are copied.
	bytes := 2*heaps[dispatch.Constants] + heaps[dispatch.Download]
	if !r.Device.Unified() {
		return claim.Take(bytes + heaps[dispatch.Upload] + heaps[dispatch.Download])
	}
	bytes += built.Need(r.Limits).Total()
	if claim.Take(bytes) == nil { // it is slow to tell which weights are held already
		return nil
	}
	return claim.Take(bytes - r.shares(built))
}

func (r *Budget) held() (bytes int) {
	shared := map[any]int{}
	for _, p := range r.programs {
		bytes += p.Memory(shared)
	}
	for _, size := range shared {
		bytes += size
	}
	return bytes
}

// shares returns how much of what a plan needs is held already.
func (r *Budget) shares(built *dispatch.Plan) (bytes int) {
	if len(r.programs) == 0 {
		return 0
	}
	key, slabs, resident := fingerprintOf(inHeap(built, dispatch.Weights)), map[*slab]bool{}, map[any]bool{}
	for _, p := range r.programs {
		for _, s := range p.residents {
			slabs[s] = true
		}
	}
	for s := range slabs {
		for _, key := range s.keys {
			resident[key] = true
		}
	}
	hasWeights := slices.ContainsFunc(r.programs, func(p *Program) bool { return p.weights.key == key })
	for _, b := range built.Buffers {
		if b.Heap == dispatch.Weights && hasWeights || b.Heap == dispatch.Resident && resident[b.Residence.Key] {
			bytes += b.Room()
		}
	}
	return bytes
}
