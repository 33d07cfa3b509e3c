package plan

import (
	"bytes"
	"errors"
	"slices"

	"edged/engine/internal/admit"
	"edged/engine/internal/cpu"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// Program is what a back end compiles a graph into. Its memory never moves,
// and may hold a value in a wider type than the graph's.
type Program interface {
	Inputs() []tensor.Tensor
	Outputs() []tensor.Tensor
	Run() error
	// Memory counts the bytes that the program has to itself, and by identity those that it may share with others.
	Memory(shared map[any]int) int
	Close()
}

// Refuser says why a node must run on the CPU, or returns "".
type Refuser interface{ Refuses(*graph.Node) string }

// Accelerator is a back end that cannot run every node.
type Accelerator interface {
	Refuser
	Compile(*graph.Graph) (Program, error)
}

// admitter is an Accelerator that can say what it takes of the host's memory.
type admitter interface {
	CompileWithin(*graph.Graph, *admit.Claim) (Program, error)
}

// Budgeted is an Accelerator with only so much memory. After ErrOverBudget it lays each
// graph out so that it fits alone, and the error then means that other plans must go.
type Budgeted interface {
	// For returns the accelerator that compiles the parts of one optimised graph.
	For(*graph.Graph) Accelerator
}

// ErrOverBudget is a Budgeted accelerator's refusal.
var ErrOverBudget = errors.New("the model is over its budget")

// plan is a model compiled for one set of inputs.
type plan struct {
	form    Form
	inputs  []tensor.Tensor // the shapes, and the content where the plan depends on it
	stages  []stage
	passed  []*transfer // of inputs that are also outputs
	outputs []tensor.Tensor
	rest    *Runner // takes the outputs, if they are not the model's
	calls   []*call // come before the rest
	// forwarded gives the input behind each output that goes to the rest as it came.
	forwarded map[int]int
	anyOnGPU  bool
	buffers   [][]byte // that it holds outside its programs
	largest   int      // elements in one of its tensors
	// pinned keeps the first plan that uses a state, since an accelerator frees its copy with the last program that does.
	pinned bool
	usage
}

type stage struct {
	program     Program
	accelerated bool
	before      []*transfer
	after       []*transfer
}

// build optimises and compiles a resolved graph. With no accelerator the CPU takes it all. The place may be nil.
func build(g *graph.Graph, hasRest bool, at *place, accelerator Accelerator, claim *admit.Claim) (_ *plan, err error) {
	p := &plan{inputs: ops.Operands(g.Inputs), forwarded: map[int]int{}}
	if err := passes.Optimize(g); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	for _, t := range p.inputs {
		p.buffers = append(p.buffers, t.Data)
	}
	newBuffer := func(v *graph.Value) (tensor.Tensor, error) {
		err := claim.Take(v.Bytes())
		if err != nil {
			return tensor.Tensor{}, err
		}
		t := tensor.New(v.Type, v.Shape)
		p.buffers = append(p.buffers, t.Data)
		return t, nil
	}
	if budgeted, ok := accelerator.(Budgeted); ok {
		accelerator = budgeted.For(g)
	}
	held := map[*graph.Value]tensor.Tensor{}
	from := func(v *graph.Value, to tensor.Tensor) *transfer {
		return newTransfer(to, held[v], slices.Index(g.Inputs, v))
	}
	reasons := Place(g, accelerator)
	homes, err := homesOf(g, reasons)
	if err != nil {
		return nil, err
	}
	for _, s := range divide(g, reasons) {
		program, err := compile(s, accelerator, claim, at.workspace(len(p.stages)))
		if err != nil {
			return nil, err
		}
		p.stages = append(p.stages, stage{program: program, accelerated: s.accelerated})
		p.anyOnGPU = p.anyOnGPU || s.accelerated
		next := &p.stages[len(p.stages)-1]
		for i, memory := range program.Inputs() {
			next.before = append(next.before, from(s.Inputs[i], memory))
		}
		for i, v := range s.Outputs {
			if held[v] = program.Outputs()[i]; held[v].Type != v.Type {
				converted, err := newBuffer(v)
				if err != nil {
					return nil, err
				}
				next.after = append(next.after, from(v, converted))
				held[v] = converted
			}
		}
	}
	for i, v := range g.Outputs {
		input := slices.Index(g.Inputs, v)
		switch {
		case v.IsConstant():
			held[v] = v.Tensor
			p.buffers = append(p.buffers, v.Data)
		case input >= 0 && hasRest:
			p.forwarded[i] = input
		case input >= 0:
			held[v], err = newBuffer(v)
			if err != nil {
				return nil, err
			}
			p.passed = append(p.passed, from(v, held[v]))
		}
		p.outputs = append(p.outputs, held[v])
	}
	for state, home := range homes {
		p.pinned = p.pinned || state.Home == graph.Unplaced
		state.Home = home
	}
	return p, nil
}

func compile(s *segment, accelerator Accelerator, claim *admit.Claim, workspace *cpu.Workspace) (Program, error) {
	if !s.accelerated {
		consume := accelerator == nil // no other back end will need its weights
		return cpu.CompileWithin(&s.Graph, claim, consume, workspace)
	}
	if admitting, ok := accelerator.(admitter); ok {
		return admitting.CompileWithin(&s.Graph, claim)
	}
	return accelerator.Compile(&s.Graph)
}

// fits compares types too if typed says that they can vary, as those of a call's results can.
func (p *plan) fits(inputs []tensor.Tensor, typed bool) bool {
	return slices.EqualFunc(p.inputs, inputs, func(planned, given tensor.Tensor) bool {
		if typed && planned.Type != given.Type {
			return false
		}
		return planned.Shape.Equal(given.Shape) && (planned.Data == nil || bytes.Equal(planned.Data, given.Data))
	})
}

func (p *plan) run(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	runAll := func(transfers []*transfer) {
		for _, t := range transfers {
			t.run(inputs)
		}
	}
	runAll(p.passed)
	for _, s := range p.stages {
		runAll(s.before)
		if err := s.program.Run(); err != nil {
			return nil, err
		}
		runAll(s.after)
	}
	if p.rest != nil {
		return p.runRest(inputs)
	}
	return p.outputs, nil
}

func (p *plan) close() {
	for _, s := range p.stages {
		s.program.Close()
	}
	for _, follower := range p.followers() {
		follower.Close()
	}
}
