package serving

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/sequence"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/protocol/answers"
	"edged/release/shadow"
	"edged/task"
	"edged/task/catalog"
)

// Lease is one request's hold on a release, which outlives an update.
type Lease struct {
	registry *Registry
	release  *release
	pin      string
	entry    int
	job      schedule.Job // as the caller wishes its runs
	lowest   int          // the lightest variant that the caller accepts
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
	Space   string `json:"space,omitempty"` // of an embed release's vectors
}

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == engine.ErrInput }

// BadInput makes an error that blames the caller, and so matches engine.ErrInput.
func BadInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// Done gives the place back.
func (l *Lease) Done() {
	l.release.scheduler.Leave()
	l.release.leases.Done()
}

// Intake lends memory from which tensors reach the worker with no copy, or returns nil. See worker.Supervisor.Intake.
func (l *Lease) Intake(size, tensorsAt int) (buffer []byte, done func()) {
	return l.release.workers.Intake(size, tensorsAt)
}

// TakesTensors says why Infer and OutputNames cannot be called, if they cannot.
func (l *Lease) TakesTensors() error {
	if l.entry == noEntry {
		return l.release.needsEntry()
	}
	return nil
}

// OutputNames lists what Infer returns, on any variant.
func (l *Lease) OutputNames() []string { return task.PortNames(l.ports(0).Outputs) }

// ports describes the entry that is called, in one variant.
func (l *Lease) ports(variant int) *worker.Entry {
	return &l.release.variants[variant].Entries[l.entry]
}

// Task names the task of the release, which decides how a request's body is read.
func (l *Lease) Task() string { return l.release.Task }

// Infer runs the model, and returns its outputs in the order of OutputNames. For large ones, see worker.WithHolder.
func (l *Lease) Infer(ctx context.Context, inputs []Tensor) ([]Tensor, Origin, error) {
	return l.InferStep(ctx, nil, inputs)
}

var errOtherVariant = errors.New("the sequence is on another variant")

// InferStep is Infer from a sequence's state, or with no step from the first. It stages the next state, for the caller to commit.
func (l *Lease) InferStep(ctx context.Context, step *sequence.Step, inputs []Tensor) (outputs []Tensor, _ Origin, _ error) {
	r := l.release
	if r.Chat != nil {
		return nil, Origin{}, r.chatOnly()
	}
	if err := l.TakesTensors(); err != nil {
		return nil, Origin{}, err
	}
	var from *sequence.State
	if step != nil {
		if err := l.checkStep(step); err != nil {
			return nil, Origin{}, err
		}
		from = step.From
	}
	if from != nil && step.Ends() && len(inputs) == 0 {
		return nil, Origin{Model: r.Name, Version: r.Version, Variant: r.ladder.Variants[from.Variant].Name}, nil
	}
	if r.skipped > 0 && len(inputs) == 1 && len(l.ports(0).Inputs) == 1 {
		inputs = []Tensor{{Tensor: inputs[0].Tensor}} // the caller knows the best variant's name for it, which is not loaded
	}
	takes := func(variant int) error {
		if from != nil && r.skipped+variant != from.Variant {
			return errOtherVariant
		}
		_, _, err := l.callFor(variant, inputs, from)
		return err
	}
	if from != nil { // so that a refusal is in the words of the one variant that counts
		if err := takes(from.Variant - r.skipped); err != nil {
			return nil, Origin{}, err
		}
	}
	var whole []Tensor
	var variables []engine.Tensor
	var variant int
	origin, err := l.serve(ctx, takes, func(ctx context.Context, a *attempt) (err error) {
		var call worker.Call
		var results []engine.Tensor
		variant = a.variant
		call, whole, _ = l.callFor(variant, inputs, from) // takes has passed it
		call.Carry = step != nil
		results, variables, err = r.run(ctx, a, call)
		scale := float64(a.size) / float64(max(l.ports(a.variant).Ordinary, 1))
		a.allowance = scale * scale // as attention's work grows
		a.sizedByRelease = scale <= 1
		for i, result := range results {
			outputs = append(outputs, Tensor{l.ports(0).Outputs[i].Name, result})
		}
		return err
	})
	if err == nil && step != nil && !step.Ends() {
		err = l.stage(step, variant, whole, outputs, variables)
	}
	if err == nil {
		l.noteTensors(origin.Variant, inputs, outputs, from == nil)
	}
	return outputs, origin, err
}

// callFor also returns the inputs by name, with the states among them.
func (l *Lease) callFor(variant int, inputs []Tensor, from *sequence.State) (worker.Call, []Tensor, error) {
	whole, err := l.withStates(variant, inputs, from)
	if err != nil {
		return worker.Call{}, nil, err
	}
	ordered, err := bind(l.ports(variant).Inputs, whole)
	if from != nil {
		ordered = append(ordered, from.Tensors[len(l.release.states(l.entry)):]...)
	}
	return worker.Call{Entry: l.entry, Inputs: ordered}, whole, err
}

// noteTensors offers shadow runs only what another release could repeat, which an answer from a sequence's state is not.
func (l *Lease) noteTensors(variant string, inputs, outputs []Tensor, fromFirstState bool) {
	r := l.release
	blank := !slices.ContainsFunc(outputs, func(t Tensor) bool { return !shadow.IsBlank(t.Tensor) })
	count := func(s *answers.Summary) { s.Answer(blank, "") }
	if !fromFirstState {
		r.answers.Record(time.Now(), count)
		return
	}
	r.noteAnswer(count)
	r.offerTensors(variant, l.entry, inputs, outputs)
}

// Predict answers an image or texts as the release's task does.
func (l *Lease) Predict(ctx context.Context, request task.Request) (answer task.Answer, _ Origin, _ error) {
	r := l.release
	if r.Chat != nil {
		return answer, Origin{}, r.chatOnly()
	}
	if r.tasks == nil {
		return answer, Origin{}, BadInput(`%s takes tensors, not images or text: use /v2/models/%[1]s/infer, or set task = %s in its model.toml`, r.Name, catalog.Predicting())
	}
	origin, err := l.serve(ctx, func(int) error { return nil }, func(ctx context.Context, a *attempt) (err error) {
		answer, err = r.do(ctx, request, a)
		a.allowance = float64(a.runs) // one for each text
		a.sizedByRelease = len(request.Texts) == 0 && r.OCR == nil
		return err
	})
	if err == nil {
		r.noteAnswer(func(s *answers.Summary) { shadow.Count(s, answer) })
		r.offerPrediction(origin.Variant, request, answer)
	}
	return answer, origin, err
}

func bind(ports []engine.Port, inputs []Tensor) ([]engine.Tensor, error) {
	wanted := task.PortNames(ports)
	ordered := make([]engine.Tensor, len(ports))
	for _, in := range inputs {
		i := slices.Index(wanted, in.Name)
		if in.Name == "" && len(ports) == 1 {
			i = 0
			in.Name = wanted[0]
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
