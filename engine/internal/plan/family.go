package plan

import (
	"fmt"
	"runtime/debug"
	"slices"

	"edged/engine/internal/cpu"
	"edged/engine/internal/derived"
	"edged/engine/internal/tensor"
)

// family is what a model's Runner shares with all its followers. Those come and go with
// the plans that own them, so what should outlast them is kept here, by their place in the model.
type family struct {
	places map[string]*place
	store  *derived.Store
	// distrusted says that something has read a placeholder of the store, which is then no longer used.
	distrusted bool
	// planned says that the current request has needed a plan.
	planned bool
	// iterations counts those of the current request's loops.
	iterations int
	garbage    garbage
}

// place is one part of a model, such as its first, a body or a rest. Of its plans, only one runs at a time.
type place struct {
	name string
	// plans counts those that have been made.
	plans      int
	workspaces []*cpu.Workspace
}

// join makes a model's own Runner the head of a family.
func (r *Runner) join() {
	if r.family == nil {
		r.family = &family{places: map[string]*place{}}
		r.place = r.family.place("")
	}
}

func (f *family) place(name string) *place {
	if f.places[name] == nil {
		f.places[name] = &place{name: name}
	}
	return f.places[name]
}

// within returns the place of a follower.
func (f *family) within(parent *place, call, body int) *place {
	return f.place(fmt.Sprint(parent.name, "/", call, ".", body))
}

// workspace returns that of a plan's stage. There is none in a nil place.
func (p *place) workspace(stage int) *cpu.Workspace {
	if p == nil {
		return nil
	}
	for len(p.workspaces) <= stage {
		p.workspaces = append(p.workspaces, &cpu.Workspace{})
	}
	return p.workspaces[stage]
}

// storeFor returns nil until a place needs its second plan, since most models never do.
func (f *family) storeFor(p *place) *derived.Store {
	if p.plans == 0 || f.distrusted {
		return nil
	}
	if f.store == nil {
		f.store = derived.New()
	}
	return f.store
}

// trusting makes a plan with the store. Should a pass or a back end read a placeholder without
// asking for its content, which faults, the model goes on without the store: slower, but right.
func (f *family) trusting(store *derived.Store, plan func(*derived.Store) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		store.End()
		thrown := recover()
		if _, isFault := thrown.(interface{ Addr() uintptr }); isFault {
			f.distrusted = true
			err = plan(nil)
		} else if thrown != nil {
			panic(thrown)
		}
	}()
	return plan(store)
}

// endRequest follows each run of the whole model.
func (f *family) endRequest() {
	if f.planned && f.store != nil {
		f.store.NextRound()
		f.garbage.collectIfDue()
	}
	f.planned = false
}

// outOfHarm copies the inputs that are the last run's outputs, as a state that is fed back is. This run may overwrite those.
func (f *family) outOfHarm(inputs []tensor.Tensor) []tensor.Tensor {
	if !slices.ContainsFunc(inputs, f.holds) {
		return inputs
	}
	inputs = slices.Clone(inputs)
	for i, t := range inputs {
		if f.holds(t) {
			inputs[i] = t.Clone()
		}
	}
	return inputs
}

func (f *family) holds(t tensor.Tensor) bool {
	for _, p := range f.places {
		for _, w := range p.workspaces {
			if w.Holds(t.Data) {
				return true
			}
		}
	}
	return false
}
