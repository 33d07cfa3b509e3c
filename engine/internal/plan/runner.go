// Package plan compiles a model for each set of input shapes that it meets, across the back ends, and runs it.
package plan

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"edged/engine/internal/admit"
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// MaxPlans bounds the input shapes that stay compiled. They share their weights, but each has its own working memory,
// which evict bounds in bytes.
const MaxPlans = 8

// maxFormPlans takes its place for a model with forms, which pads its work so that a few more plans than that serve for all of it.
const maxFormPlans = 24

// Form is one of several graphs that share a model's weights and state, such as a decoder's for prompts and for single tokens.
// Forms are compared with ==.
type Form interface {
	// Graph returns the graph as a reader would, before any pass.
	Graph() *graph.Graph
}

// Runner runs one model, one request at a time.
type Runner struct {
	// Source is the model as it was read. Without it, plans can be made only of a Form.
	Source *graph.Graph
	// Accelerator is nil for the CPU alone.
	Accelerator Accelerator
	// MayUseCPU gives the CPU a plan that the accelerator fails to compile.
	MayUseCPU bool
	// Guard may be nil.
	Guard *Guard

	family *family
	place  *place
	// isFollower is set on a runner that a plan owns: that of its rest, or of a body.
	isFollower bool
	// isDerived says that the values of the model's inputs, and not only their shapes, decide how much this runner does.
	isDerived bool
	// inBody says that it runs at each iteration of a loop.
	inBody bool
	// postponed counts the nodes of the rests that lead to this runner, and its own.
	postponed int

	awaited []bool
	isTail  bool           // it follows the work of another Runner
	plans   []*plan        // the most recently used comes first
	dropped []tensor.Shape // the inputs of the latest plan to be evicted
}

// Run returns outputs that are valid until the next Run or Close.
func (r *Runner) Run(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	if r.family != nil && !r.isFollower {
		inputs = r.family.outOfHarm(inputs)
	}
	if err := r.Prepare(nil, inputs); err != nil {
		return nil, err
	}
	return r.RunPrepared(inputs)
}

// Prepare makes current the plan of a form, or with nil of Source, for such inputs. It compiles one if there is none.
func (r *Runner) Prepare(form Form, inputs []tensor.Tensor) error {
	at := slices.IndexFunc(r.plans, func(p *plan) bool { return p.form == form && p.fits(inputs, r.isFollower) })
	if at < 0 {
		return r.planOrMakeRoom(form, inputs)
	}
	p := r.plans[at]
	p.recurs = true
	copy(r.plans[1:], r.plans[:at])
	r.plans[0] = p
	return nil
}

// RunPrepared is Run, for inputs that Prepare has just been given.
func (r *Runner) RunPrepared(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	p := r.plans[0]
	if !r.isFollower {
		r.family.iterations = 0
	}
	if r.isDerived {
		r.Guard.derive(p.largest)
	}
	outputs, err := p.run(inputs)
	r.evict()
	if !r.isFollower {
		r.family.endRequest()
	}
	return outputs, err
}

// planOrMakeRoom gives up the other plans if that may let this one fit.
func (r *Runner) planOrMakeRoom(form Form, inputs []tensor.Tensor) error {
	if r.Guard != nil && !r.isDerived {
		defer func(began time.Time) { r.Guard.Compiling.Add(int64(time.Since(began))) }(time.Now())
	}
	claim := r.Guard.claim()
	err := r.plan(form, inputs, claim)
	short, isShort := errors.AsType[admit.Shortage](err)
	if isShort && short.Need <= short.Spare+bytesOf(r.plans) {
		r.drop(func(*plan) bool { return true })
		debug.FreeOSMemory()
		err = r.plan(form, inputs, r.Guard.claim())
	}
	if claim.Peak() > smallBytes {
		debug.FreeOSMemory() // folding leaves garbage, and requests make too little to bring on a collection
	}
	return err
}

func shapesOf(tensors []tensor.Tensor) []tensor.Shape {
	shapes := make([]tensor.Shape, len(tensors))
	for i, t := range tensors {
		shapes[i] = t.Shape
	}
	return shapes
}

func (r *Runner) plan(form Form, inputs []tensor.Tensor, claim *admit.Claim) error {
	r.join()
	if form != nil {
		return r.planFrom(form.Graph(), form, inputs, claim, nil)
	}
	if r.Source == nil {
		return errors.New("the model is closed")
	}
	r.family.planned = true
	store := r.family.storeFor(r.place)
	if store == nil {
		return r.planFrom(r.Source, nil, inputs, claim, nil)
	}
	store.Begin(claim)
	return r.family.trusting(store, func(store *derived.Store) error { return r.planFrom(r.Source, nil, inputs, claim, store) })
}

func (r *Runner) planFrom(source *graph.Graph, form Form, inputs []tensor.Tensor, claim *admit.Claim, store *derived.Store) error {
	if store == nil {
		defer CollectOften(source)()
	}
	known := make([]tensor.Tensor, len(inputs))
	for i, t := range inputs {
		known[i] = tensor.Tensor{Type: t.Type, Shape: t.Shape}
		if r.awaited != nil && r.awaited[i] {
			if err := claim.Take(len(t.Data)); err != nil {
				return err
			}
			known[i] = t.Clone()
		}
	}
	copied := claim.Taken()
	g, rest, err := passes.Setting{Claim: claim, InBody: r.inBody, Derived: store}.Resolve(source, known)
	if short, isShort := errors.AsType[admit.Shortage](err); isShort {
		if r.isDerived {
			r.Guard.derive(short.Need / tensor.Float32.Size())
		}
		return err
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if err != nil {
		return graph.BadContent{Cause: fmt.Errorf("the model cannot take these inputs, of shapes %v: %w", shapesOf(inputs), err)}
	}
	// What was folded is gone from the graph, but was work all the same.
	folded := (claim.Taken() - copied) / tensor.Float32.Size()
	return r.add(form, g, rest, max(largestResult(g), folded))
}

// Add compiles a graph that was resolved from Source, and makes it the current plan.
func (r *Runner) Add(g *graph.Graph, rest *passes.Rest) error {
	return r.add(nil, g, rest, largestResult(g))
}

func (r *Runner) add(form Form, g *graph.Graph, rest *passes.Rest, largest int) error {
	r.join()
	if rest != nil && r.postponed+len(rest.Source.Nodes) > passes.MaxPostponed {
		return graph.Unsupportedf("so many steps that each wait for the data of the last that the nodes behind them, summed, pass %d", passes.MaxPostponed)
	}
	if r.isDerived {
		r.Guard.derive(largest)
	}
	most, at := MaxPlans, r.place
	if form != nil {
		most = maxFormPlans
		at = nil // a decoder may read one plan's outputs while another runs
	} else {
		g.OneOfMany = r.place.plans >= MaxPlans
	}
	if len(r.plans) >= most {
		r.dropOldest()
	}
	if g.Derived == nil {
		defer CollectOften(g)()
	}
	accelerator := r.Accelerator
	// What follows a selection changes shape with every request, and is rarely worth compiling kernels for.
	if r.isTail && !slices.ContainsFunc(g.Nodes, IsHeavy) {
		accelerator = nil
	}
	p, err := build(g, rest != nil, at, accelerator, r.Guard.claim())
	for again := false; errors.Is(err, ErrOverBudget) && (!again || r.dropOldest()); again = true {
		p, err = build(g, rest != nil, at, accelerator, r.Guard.claim())
	}
	if err != nil && accelerator != nil && (r.MayUseCPU || r.isTail && errors.Is(err, ErrOverBudget)) {
		p, err = build(g, rest != nil, at, nil, r.Guard.claim())
	}
	if err != nil {
		return err
	}
	if rest != nil {
		r.follow(p, rest)
	}
	r.place.plans++
	p.form = form
	p.largest = largest
	p.recurs = !r.isDerived && slices.EqualFunc(r.dropped, shapesOf(p.inputs), tensor.Shape.Equal)
	p.listHoldings()
	r.Guard.watch(p)
	r.plans = slices.Insert(r.plans, 0, p)
	r.weigh()
	return nil
}

// dropOldest reports whether there was a plan that it could drop.
func (r *Runner) dropOldest() bool {
	for i, p := range slices.Backward(r.plans) {
		if !p.pinned {
			p.close()
			r.plans = slices.Delete(r.plans, i, i+1)
			return true
		}
	}
	return false
}

// Plans returns how many are compiled.
func (r *Runner) Plans() int { return len(r.plans) }

// Accelerated reports whether the accelerator had a part in the latest request, or is to have one in the first.
func (r *Runner) Accelerated() bool {
	if len(r.plans) == 0 {
		return r.Accelerator != nil
	}
	p := r.plans[0]
	return p.anyOnGPU || slices.ContainsFunc(p.active(), (*Runner).Accelerated) || len(p.stages) == 0 && p.rest == nil && !r.isTail && r.Accelerator != nil
}

// Programs lists those of the current plan that run on the accelerator.
func (r *Runner) Programs() (programs []Program) {
	if len(r.plans) == 0 {
		return nil
	}
	for _, s := range r.plans[0].stages {
		if s.accelerated {
			programs = append(programs, s.program)
		}
	}
	for _, follower := range r.plans[0].active() {
		programs = append(programs, follower.Programs()...)
	}
	return programs
}

// Memory returns the bytes that the plans, their state, and the weights kept to make more, take on the host and on the accelerator.
func (r *Runner) Memory() (host, accelerator int) {
	onHost, onAccelerator := map[any]int{}, map[any]int{}
	r.count(onHost, onAccelerator)
	total := func(sizes map[any]int) (sum int) {
		for _, size := range sizes {
			sum += size
		}
		return sum
	}
	return total(onHost), total(onAccelerator)
}

func (r *Runner) countSource(onHost map[any]int) {
	if r.Source != nil {
		for _, v := range r.Source.Reads() {
			if len(v.Data) > 0 {
				onHost[&v.Data[0]] = len(v.Data)
			}
		}
	}
}

func (r *Runner) count(onHost, onAccelerator map[any]int) {
	r.countSource(onHost)
	for _, p := range r.plans {
		for _, s := range p.stages {
			sizes := onHost
			if s.accelerated {
				sizes = onAccelerator
			}
			sizes[s.program] = s.program.Memory(sizes)
		}
		for _, follower := range p.followers() {
			follower.count(onHost, onAccelerator)
		}
	}
}

// Close frees every plan.
func (r *Runner) Close() {
	for _, p := range r.plans {
		p.close()
	}
	r.plans, r.Source = nil, nil
}
