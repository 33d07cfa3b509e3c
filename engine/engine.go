// Package engine loads a model and runs it, on Vulkan or on the CPU.
//
// A model is compiled once for each set of input shapes. Errors about a valid
// model that needs something the engine lacks match errors.ErrUnsupported.
package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// ErrInput is matched by errors that the caller's tensors cause.
var ErrInput = errors.New("bad input")

// ErrOutOfMemory is matched by errors that mean that the GPU or its driver had no room, or that Model.LimitMemory refused.
var ErrOutOfMemory = vk.ErrOutOfMemory

// Options choose how a model runs. The zero value leaves every choice to the engine.
type Options struct {
	// Backend is "auto", "vulkan" or "cpu". With "auto", both are timed once and the faster serves; see Model.Choice.
	// Under Vulkan, an operator that has no shader still runs on the CPU.
	Backend string
	// Precision is "auto", "fp32" or "fp16", the least that intermediate results may have. With "auto", a GPU that gains
	// by fp16 uses it, and runs again in fp32 any request whose numbers it cannot hold. The CPU always computes in fp32.
	Precision string
	// GPUBudget is the most bytes of GPU memory that the model takes. What the driver has free is a limit too.
	GPUBudget int64
	// Overflow says what becomes of weights beyond that: "cpu" runs their layers there, and "stream" copies them
	// in for each run. With "auto", both are timed once and the faster serves; see Model.Overflow.
	Overflow string
}

func (o Options) withDefaults() Options {
	o.Backend, o.Precision, o.Overflow = cmp.Or(o.Backend, "auto"), cmp.Or(o.Precision, "auto"), cmp.Or(o.Overflow, "auto")
	return o
}

// Model is a loaded model. It runs one request at a time; separate Models may run at once.
type Model struct {
	inputs, outputs []Port
	place           placement
	runner          plan.Runner
	choice          string
	undecided       bool // "auto" has yet to time it
	timed           bool // it has, and the GPU worked
	limits
	origin   origin
	widening widening

	// Kept, so that a request allocates nothing.
	given   []tensor.Tensor
	results []Tensor
}

// Check reads the model at path and reports what Open would find wrong with it, without touching a GPU.
// Of a language model it reports what OpenLanguage would, and no ports.
func Check(path string) (inputs, outputs []Port, err error) {
	if IsLanguageModel(path) {
		return nil, nil, checkLanguage(path)
	}
	l, err := load(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return l.inputs, l.outputs, nil
}

// Open loads the ONNX model at path. Unless it leaves more than its batch size
// open, it is compiled at once; otherwise the first Run compiles it.
func Open(path string, options Options) (*Model, error) {
	options = options.withDefaults()
	var place placement
	placed := make(chan error, 1)
	go func() { // starting a driver takes about as long as reading a model
		var err error
		place, err = choosePlacement(options)
		placed <- err
	}()
	from := originOf(path, options)
	l, err := load(path)
	if err := <-placed; err != nil {
		return nil, err
	}
	m := &Model{place: place, origin: from}
	if err == nil {
		err = m.prepare(l, options)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// prepare empties l, so that the weights as they were read can be freed while their packed forms are made.
func (m *Model) prepare(l *loaded, options Options) error {
	defer returnMemory(l.weightBytes())
	m.inputs, m.outputs, m.runner.Source = l.inputs, l.outputs, l.source
	m.runner.Guard = &m.guard
	m.ordinary = elementsIn(likelyShapes(l.source.Inputs, 1))
	if m.place != onCPU {
		m.place.allot(l, options)
	}
	auto := options.Backend == "auto"
	if auto && m.place == onCPU {
		m.choice = "there is no Vulkan device"
	} else if auto {
		v, found := recall(l.source, m.place)
		if m.choice, m.undecided, m.timed = v.Reason, !found, found; found && !v.UseGPU {
			m.place = onCPU
		}
	}
	resolved, rest, fixed := l.resolved, l.rest, l.fixed
	*l = loaded{}
	if m.undecided {
		if inputs := likelyInputs(m.runner.Source.Inputs); len(inputs) == len(m.inputs) && m.decide(inputs) == nil {
			resolved = nil
		}
	}
	if m.undecided { // it cannot take guessed inputs
		m.choice = "it is to be timed on the first request"
	} else if m.runner.Accelerator, m.runner.MayUseCPU = m.place.accelerator(), auto; fixed {
		m.runner.Source = nil
	}
	if resolved == nil {
		return nil
	}
	return m.runner.Add(resolved, rest)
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

// Memory returns the bytes that the model's weights and compiled plans take now, apart from what a driver keeps for itself.
func (m *Model) Memory() (host, gpu int64) {
	onHost, onGPU := m.runner.Memory()
	return int64(onHost + m.place.ration.Spooled()), int64(onGPU)
}

func (m *Model) current() placement {
	if m.runner.Accelerated() {
		return m.place
	}
	return onCPU
}

// Run takes tensors in the order of Inputs and returns them in the order of
// Outputs. The results are read-only, and valid until the next Run or Close.
func (m *Model) Run(inputs []Tensor) ([]Tensor, error) {
	if err := checkInputs(m.inputs, inputs); err != nil {
		return nil, err
	}
	m.given, m.results = m.given[:0], m.results[:0]
	for _, t := range inputs {
		m.given = append(m.given, tensor.Tensor{Type: tensor.Type(t.Type), Shape: t.Shape, Data: t.Data})
	}
	m.begin(m.given)
	outputs, err := m.runInRange(m.given)
	clear(m.given)
	if err != nil {
		return nil, m.blame(err, inputs)
	}
	for _, t := range outputs {
		m.results = append(m.results, Tensor{DataType(t.Type), t.Shape, t.Data})
	}
	return m.results, nil
}

func (m *Model) run(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	if m.undecided {
		began := time.Now()
		_ = m.decide(inputs) // the run below reports what is wrong
		m.guard.Compiling += time.Since(began)
	}
	return m.runner.Run(inputs)
}

// Close frees the model's memory.
func (m *Model) Close() {
	m.runner.Close()
	m.widening = widening{}
	m.undecided = false
}
