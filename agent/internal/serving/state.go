package serving

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/agent/internal/sequence"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/release/manifest"
	"edged/task"
)

// BeginStep waits for a request's turn in its sequence. It must come before the lease, which would hold a place in the queue meanwhile.
func (r *Registry) BeginStep(ctx context.Context, request sequence.Request) (*sequence.Step, error) {
	step, err := r.sequences.Begin(ctx, request)
	if errors.Is(err, sequence.ErrLost) {
		if m, unknown := r.Model(ctx, request.Model, ""); unknown == nil && !m.Stateful {
			return nil, keepsNoState(request.Model)
		}
	}
	return step, err
}

func keepsNoState(model string) error {
	return BadInput("%s keeps no state between requests: leave out sequence_id, or pair its state's ports in a [[state]] table of its %s", model, manifest.FileName)
}

// states lists the pairs of ports that model.toml gives an entry.
func (r *release) states(entry int) []manifest.State {
	return r.StatesOf(r.Variants[0].Entries[entry].Name)
}

func (r *release) isStateful(entry int) bool {
	hasVariables := func(v worker.Variant) bool { return len(v.Entries[entry].Variables) > 0 }
	return len(r.states(entry)) > 0 || slices.ContainsFunc(r.variants, hasVariables)
}

// callersPorts leaves out those that carry the state.
func (r *release) callersPorts(entry int) (inputs, outputs []engine.Port) {
	inputs = slices.Clone(r.variants[0].Entries[entry].Inputs)
	outputs = slices.Clone(r.variants[0].Entries[entry].Outputs)
	for _, s := range r.states(entry) {
		inputs = slices.DeleteFunc(inputs, func(p engine.Port) bool { return p.Name == s.Input })
		outputs = slices.DeleteFunc(outputs, func(p engine.Port) bool { return p.Name == s.Output })
	}
	return inputs, outputs
}

// KeptOutputs names those that a caller gets only by asking: the states that it does not pass itself.
func (l *Lease) KeptOutputs(inputs []Tensor) (names []string) {
	for _, s := range l.release.states(l.entry) {
		if !hasTensor(inputs, s.Input) {
			names = append(names, s.Output)
		}
	}
	return names
}

func hasTensor(tensors []Tensor, name string) bool {
	return slices.ContainsFunc(tensors, func(t Tensor) bool { return t.Name == name })
}

// identity is the same for a signed release that is loaded again.
func (r *record) identity() string { return cmp.Or(r.source.Digest, r.id) }

// checkStep loses a sequence that its release and variant can no longer go on with.
func (l *Lease) checkStep(step *sequence.Step) error {
	r, from := l.release, step.From
	if from != nil && from.Release != r.identity() {
		return step.Lose(fmt.Sprintf("version %s has replaced the release that it began on", r.Version))
	}
	if !r.isStateful(l.entry) {
		return keepsNoState(r.Name)
	}
	if from == nil {
		return nil
	}
	name := r.ladder.Variants[from.Variant].Name
	if from.Variant < r.first() {
		return step.Lose(fmt.Sprintf("memory is short, and its variant %s was unloaded", name))
	}
	if serving, pinned := r.serving(l.pin); pinned && serving != from.Variant {
		return step.Lose(fmt.Sprintf("an operator has pinned %s, and it began on %s", l.pin, name))
	}
	if from.Variant > r.skipped+l.lowest {
		return BadInput("the sequence began on the variant %s, and stays there: give %s with its first request too", name, LowestHeader)
	}
	return nil
}

// withStates adds the state inputs that the caller has left out: from the sequence, or else the first.
func (l *Lease) withStates(variant int, given []Tensor, from *sequence.State) ([]Tensor, error) {
	states := l.release.states(l.entry)
	if len(states) == 0 {
		return given, nil
	}
	inputs := slices.Clone(given)
	if own, _ := l.release.callersPorts(l.entry); len(own) == 1 && len(inputs) == 1 {
		inputs[0].Name = cmp.Or(inputs[0].Name, own[0].Name)
	}
	ports := l.ports(variant).Inputs
	batch := batchSize(ports, inputs, states)
	for i, s := range states {
		switch {
		case hasTensor(inputs, s.Input):
		case from != nil:
			inputs = append(inputs, Tensor{s.Input, from.Tensors[i]})
		default:
			first, err := task.FirstState(s, ports, batch)
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, Tensor{s.Input, first})
		}
		if bytesIn(inputs[len(given):]) > task.MaxStateBytes {
			return nil, errLargeState
		}
	}
	return inputs, nil
}

var errLargeState = BadInput("the model's state would pass the limit of %d MiB: send a smaller batch, or start a new sequence", task.MaxStateBytes>>20)

// batchSize is the first size of the caller's first input, where the model leaves that open.
func batchSize(ports []engine.Port, inputs []Tensor, states []manifest.State) int {
	for _, port := range ports {
		isState := slices.ContainsFunc(states, func(s manifest.State) bool { return s.Input == port.Name })
		at := slices.IndexFunc(inputs, func(t Tensor) bool { return t.Name == port.Name })
		if !isState && at >= 0 && len(port.Shape) > 0 && port.Shape[0] < 0 && len(inputs[at].Shape) > 0 {
			return inputs[at].Shape[0]
		}
	}
	return 1
}

// stage copies the next state out of a run's results: the paired outputs, and then the file's own variables.
func (l *Lease) stage(step *sequence.Step, variant int, inputs, outputs []Tensor, variables []engine.Tensor) error {
	r := l.release
	named := func(tensors []Tensor, name string) Tensor {
		return tensors[slices.IndexFunc(tensors, func(t Tensor) bool { return t.Name == name })]
	}
	var next []Tensor
	for _, s := range r.states(l.entry) {
		before, after := named(inputs, s.Input), named(outputs, s.Output)
		if s.Shape == nil && !slices.Equal(before.Shape, after.Shape) { // so the open size was no batch
			return fmt.Errorf("the state %q went from %v to %v: give its first shape in state.shape, in the release's %s",
				s.Input, before.Shape, after.Shape, manifest.FileName)
		}
		next = append(next, after)
	}
	for _, t := range variables {
		next = append(next, Tensor{Tensor: t})
	}
	if bytesIn(next) > task.MaxStateBytes {
		return errLargeState
	}
	state := &sequence.State{Release: r.identity(), Variant: r.skipped + variant, Idle: r.SequenceIdle}
	for _, t := range next {
		state.Tensors = append(state.Tensors, engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: bytes.Clone(t.Data)})
	}
	return step.Stage(state)
}
