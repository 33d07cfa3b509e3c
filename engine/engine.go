// Package engine loads a model and runs it, on Vulkan or on the CPU.
//
// A model is compiled once for each set of input shapes. Errors about a valid
// model that needs something the engine lacks match errors.ErrUnsupported.
package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"edged/engine/internal/graph"
)

// ErrInput is matched by errors that the caller's tensors cause.
var ErrInput = errors.New("bad input")

// Options choose how a model runs. The zero value leaves both choices to the engine.
type Options struct {
	// Backend is "auto", "vulkan" or "cpu". With "auto", the CPU takes whatever Vulkan cannot.
	Backend string
	// Precision is "auto", "fp32" or "fp16", the least that intermediate
	// results may have. The CPU always computes in fp32.
	Precision string
}

// Model is a loaded model. It runs one request at a time; separate Models may run at once.
type Model struct {
	options         Options
	inputs, outputs []Port
	source          *graph.Graph // kept only while other input shapes are possible
	plans           []*plan      // the most recently used comes first
	place           placement
}

// maxPlans bounds the input shapes that stay compiled, since each holds a copy of the weights.
const maxPlans = 4

// Check reads the model at path and reports what Open would find wrong with it, without touching a GPU.
func Check(path string) (inputs, outputs []Port, err error) {
	l, err := load(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return l.inputs, l.outputs, nil
}

// Open loads the ONNX model at path. Unless it leaves more than its batch size
// open, it is compiled at once; otherwise the first Run compiles it.
func Open(path string, options Options) (*Model, error) {
	options = Options{cmp.Or(options.Backend, "auto"), cmp.Or(options.Precision, "auto")}
	place, err := choosePlacement(options)
	if err != nil {
		return nil, err
	}
	l, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m := &Model{options: options, inputs: l.inputs, outputs: l.outputs, place: place}
	if !l.fixed {
		m.source = l.source
	}
	if l.resolved != nil {
		if err := m.addPlan(l.resolved); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return m, nil
}

// Inputs describes the tensors that Run takes.
func (m *Model) Inputs() []Port { return clonePorts(m.inputs) }

// Outputs describes the tensors that Run returns.
func (m *Model) Outputs() []Port { return clonePorts(m.outputs) }

// Backend returns "vulkan" or "cpu": where the latest request ran, or the first will.
func (m *Model) Backend() string { return m.current().backend() }

// Device names the GPU or processor behind Backend.
func (m *Model) Device() string { return m.current().deviceName() }

// Precision returns "fp32" or "fp16".
func (m *Model) Precision() string { return m.current().precision() }

func (m *Model) current() placement {
	if len(m.plans) > 0 {
		return m.plans[0].place
	}
	return m.place
}

// Run takes tensors in the order of Inputs and returns them in the order of
// Outputs. The results are read-only, and valid until the next Run or Close.
func (m *Model) Run(inputs []Tensor) ([]Tensor, error) {
	if err := checkInputs(m.inputs, inputs); err != nil {
		return nil, err
	}
	if err := m.selectPlan(inputs); err != nil {
		return nil, err
	}
	return m.plans[0].run(inputs)
}

// Close frees the model's memory.
func (m *Model) Close() {
	for _, p := range m.plans {
		p.program.Close()
	}
	m.plans, m.source = nil, nil
}

// selectPlan brings the plan for these inputs to the front, compiling it if need be.
func (m *Model) selectPlan(inputs []Tensor) error {
	for i, p := range m.plans {
		if p.fits(inputs) {
			copy(m.plans[1:], m.plans[:i])
			m.plans[0] = p
			return nil
		}
	}
	if m.source == nil {
		return errors.New("the model is closed")
	}
	resolved, err := resolveFor(m.source, inputs)
	if err != nil {
		return err
	}
	return m.addPlan(resolved)
}

func (m *Model) addPlan(resolved *graph.Graph) error {
	if len(m.plans) == maxPlans {
		m.plans[maxPlans-1].program.Close()
		m.plans = m.plans[:maxPlans-1]
	}
	p, err := newPlan(resolved, m.place, m.options.Backend == "auto")
	if err == nil {
		m.plans = slices.Insert(m.plans, 0, p)
	}
	return err
}
