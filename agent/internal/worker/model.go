package worker

import (
	"fmt"
	"slices"
	"time"

	"edged/agent/internal/headroom"
	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/chat"
)

// placed is what graphs and language models have in common.
type placed interface {
	Backend() string
	Device() string
	Precision() string
	Overflow() string
	Choice() string
	Timed() bool
	Memory() (host, gpu int64)
	Close()
}

// model is one entry of a variant, loaded and warm.
type model struct {
	placed
	graph    *engine.Model // nil for a language model
	language *chat.Runner  // nil for a graph

	warmUp   time.Duration // as in Entry
	ordinary int
	noGPU    bool      // as in Placement
	ran      time.Time // when it last did
}

// openModel takes settings only for a language model.
func openModel(file string, options engine.Options, settings *manifest.Chat) (*model, error) {
	if settings != nil {
		return openLanguage(file, options, *settings)
	}
	return openGraph(file, options)
}

func openGraph(file string, options engine.Options) (*model, error) {
	graph, err := engine.Open(file, options)
	if err != nil {
		return nil, err
	}
	graph.LimitMemory(headroom.Spare)
	warmUp, err := task.WarmUp(graph)
	if err != nil {
		graph.Close()
		return nil, err
	}
	m := &model{placed: graph, graph: graph, warmUp: warmUp, ordinary: graph.OrdinarySize()}
	if warmUp > 0 { // a model may derive large tensors from any input, such as the warm-up's zeros
		m.ordinary = max(m.ordinary, graph.Size())
	}
	return m, nil
}

func openLanguage(file string, options engine.Options, settings manifest.Chat) (*model, error) {
	language, err := chat.Open(file, options, settings)
	if err != nil {
		return nil, err
	}
	warmUp, err := language.WarmUp()
	if err != nil {
		language.Close()
		return nil, err
	}
	return &model{placed: language, language: language, warmUp: warmUp}, nil
}

func (m *model) describe() Entry {
	e := Entry{WarmUp: m.warmUp, Ordinary: m.ordinary, Placement: m.placement()}
	if m.graph != nil {
		e.Inputs = m.graph.Inputs()
		e.Outputs = m.graph.Outputs()
		e.Variables = m.graph.Variables()
	}
	return e
}

func (m *model) placement() Placement {
	_, gpu := m.Memory()
	p := Placement{Backend: m.Backend(), Device: m.Device(), Precision: m.Precision(), GPUBytes: gpu, Overflow: m.Overflow()}
	p.Choice = m.Choice()
	p.Timed = m.Timed()
	p.Undecided = m.graph != nil && m.graph.Undecided()
	p.NoGPU = m.noGPU
	return p
}

func (m *model) runGraph(call Call) ([]engine.Tensor, error) {
	if !call.Carry {
		return m.graph.RunAfresh(call.Inputs)
	}
	own := min(len(m.graph.Inputs()), len(call.Inputs))
	outputs, next, err := m.graph.RunFrom(call.Inputs[own:], call.Inputs[:own])
	return slices.Concat(outputs, next), err
}

// run returns a result that lasts until the model next runs.
func (m *model) run(call Call) (result Result, err error) {
	switch hasSteps := len(call.Steps) > 0; {
	case m.language != nil && hasSteps:
		result.Outcomes, err = m.language.Advance(call.Slice, call.Steps)
	case m.language != nil:
		err = fmt.Errorf("%w: a language model takes no tensors", engine.ErrInput)
	case hasSteps:
		err = fmt.Errorf("%w: only a language model takes tokens", engine.ErrInput)
	default:
		result.Outputs, err = m.runGraph(call)
		result.Size = m.graph.Size()
		result.Compiling = m.graph.Compiling()
	}
	m.ran = time.Now()
	result.Placement = m.placement()
	return result, err
}
