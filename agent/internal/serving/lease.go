package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/engine"
	"edged/internal/task"
)

// Lease is one request's hold on a release, which outlives an update.
type Lease struct {
	release *release
	variant int
	changed func()
}

// Tensor is a tensor and the input or output it belongs to.
type Tensor struct {
	Name string
	engine.Tensor
}

// Origin says what produced an answer.
type Origin struct {
	Model   string `json:"model"`
	Version string `json:"version"`
	Variant string `json:"variant"`
	Backend string `json:"backend"`
}

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == engine.ErrInput }

// BadInput makes an error that blames the caller, and so matches engine.ErrInput.
func BadInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// Done gives the place back.
func (l *Lease) Done() {
	<-l.release.places
	l.release.leases.Done()
}

// OutputNames lists what Infer returns, on any variant.
func (l *Lease) OutputNames() []string { return names(l.release.variants[0].Outputs) }

// Infer runs the model, and returns its outputs in the order of OutputNames.
func (l *Lease) Infer(ctx context.Context, inputs []Tensor) (_ []Tensor, _ Origin, err error) {
	variant, ordered, err := l.match(inputs)
	if err != nil {
		return nil, Origin{}, err
	}
	defer l.record(time.Now(), &err)
	result, err := l.release.workers.Run(ctx, variant, ordered)
	if err != nil {
		return nil, Origin{}, err
	}
	var outputs []Tensor
	order := names(l.release.variants[variant].Outputs)
	for _, name := range l.OutputNames() {
		outputs = append(outputs, Tensor{name, result.Outputs[slices.Index(order, name)]})
	}
	return outputs, l.origin(variant, result.Backend), nil
}

// Predict answers an image or texts as the release's task does.
func (l *Lease) Predict(ctx context.Context, request task.Request) (_ task.Answer, _ Origin, err error) {
	defer l.record(time.Now(), &err)
	answer, backend, err := l.release.predict(ctx, l.variant, request)
	return answer, l.origin(l.variant, backend), err
}

func (l *Lease) origin(variant int, backend string) Origin {
	return Origin{l.release.Name, l.release.Version, l.release.Variants[variant].Name, backend}
}

// record leaves out callers' mistakes and hang-ups, which say nothing about the release.
func (l *Lease) record(began time.Time, outcome *error) {
	if task.BlamesCaller(*outcome) || errors.Is(*outcome, context.Canceled) {
		return
	}
	if l.release.requests.Add(1) == 1 {
		defer l.changed() // so that the fleet need not wait an interval for a new release's first latency
	}
	if *outcome != nil {
		l.release.failures.Add(1)
		return
	}
	now := time.Now()
	l.release.latency.Observe(now, now.Sub(began))
	l.release.timeAnswer(l.variant, now.Sub(began))
}

// match finds the variant for these inputs: the governor's if it takes them,
// or else the nearest that does, lighter ones first.
func (l *Lease) match(inputs []Tensor) (variant int, ordered []engine.Tensor, err error) {
	ladder := l.release.variants
	for i := range ladder {
		if variant = l.variant + i; variant >= len(ladder) {
			variant = len(ladder) - 1 - i
		}
		ordered, mismatch := bind(ladder[variant].Inputs, inputs)
		if mismatch == nil {
			return variant, ordered, nil
		}
		err = cmp.Or(err, mismatch)
	}
	return 0, nil, err
}

func bind(ports []engine.Port, inputs []Tensor) ([]engine.Tensor, error) {
	wanted := names(ports)
	ordered := make([]engine.Tensor, len(ports))
	for _, in := range inputs {
		i := slices.Index(wanted, in.Name)
		if in.Name == "" && len(ports) == 1 {
			i, in.Name = 0, wanted[0]
		}
		switch {
		case i < 0:
			return nil, BadInput("the model has no input %.80q: its inputs are %q", in.Name, wanted)
		case ordered[i].Type != "":
			return nil, BadInput("input %q is given twice", in.Name)
		case in.Type != ports[i].Type:
			return nil, BadInput("input %q is %s, but the model takes %s: convert it", in.Name, in.Type, ports[i].Type)
		case !fits(ports[i].Shape, in.Shape):
			return nil, BadInput("input %q has the shape %v, but the model takes %v", in.Name, in.Shape, ports[i].Shape)
		}
		ordered[i] = in.Tensor
	}
	if i := slices.IndexFunc(ordered, func(t engine.Tensor) bool { return t.Type == "" }); i >= 0 {
		return nil, BadInput("input %q is missing: the model's inputs are %q", wanted[i], wanted)
	}
	return ordered, nil
}

func fits(port, shape []int) bool {
	return slices.EqualFunc(port, shape, func(want, got int) bool { return want < 0 || want == got })
}
