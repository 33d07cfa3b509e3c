package placement

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"edged/engine/internal/budget"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/source"
	"edged/engine/internal/tensor"
)

// Model is a model of tensors, on the back end that was chosen for it. See engine.Model.
type Model struct {
	Inputs, Outputs, Variables []source.Port
	// Initial is the first content of the variables.
	Initial []tensor.Tensor

	place   Placement
	verdict verdict
	runner  plan.Runner
	limits
	origin   origin
	widening widening
}

// Open loads the model at path.
func Open(path string, options Options) (*Model, error) {
	options, err := options.forFile(path).checked()
	if err != nil {
		return nil, err
	}
	m := &Model{origin: originOf(path, options.onceOpen())}
	placed := make(chan error, 1)
	go func() { // starting a driver takes about as long as reading a model
		var err error
		m.place, err = offered(options)
		placed <- err
	}()
	loaded, err := source.Load(path)
	if err := <-placed; err != nil {
		return nil, err
	}
	if err == nil {
		err = m.prepare(loaded, options)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// prepare empties loaded, so that the weights as they were read can be freed while their packed forms are made.
func (m *Model) prepare(loaded *source.Model, options Options) error {
	defer returnMemory(loaded.WeightBytes())
	m.Inputs = loaded.Inputs
	m.Outputs = loaded.Outputs
	m.Variables = loaded.Variables
	m.Initial = loaded.Graph.Initial
	m.ordinary = elementsIn(source.LikelyShapes(loaded.Graph, 1))
	m.runner = plan.Runner{Source: loaded.Graph, Guard: &m.guard}
	watch := newStopwatch(options)
	if v, byRule := m.place.rule(options); !byRule || v.UseGPU {
		m.allot(loaded, options, watch)
	}
	// Only these are kept, so that the rest can be freed while the back ends are timed.
	resolved := loaded.Resolved
	rest := loaded.Rest
	fixed := loaded.Fixed
	*loaded = source.Model{}

	m.verdict = m.place.choose(options, m.runner.Source)
	if m.Undecided() {
		inputs := source.LikelyInputs(m.runner.Source)
		if len(inputs) == len(m.Inputs)+len(m.Variables) && m.decide(inputs, watch) == nil {
			resolved = nil // the winner has its plan
		}
	}
	if m.Undecided() { // it cannot take guessed inputs
		m.verdict.Reason = "it is to be timed on the first request"
	} else {
		m.place = m.place.after(m.verdict)
		m.runner.Accelerator = m.place.accelerator()
		m.runner.MayUseCPU = options.Backend == "auto"
		if fixed {
			m.runner.Source = nil
		}
	}
	if resolved == nil {
		return nil
	}
	return m.runner.Add(resolved, rest)
}

// returnMemory hands back at once what loading a large model left unused, which Go would take minutes to do.
func returnMemory(weightBytes int) {
	const large = 8 << 20
	if weightBytes >= large {
		debug.FreeOSMemory()
	}
}

// allot decides what becomes of the weights, if they may not fit on the GPU.
func (m *Model) allot(loaded *source.Model, options Options, watch *stopwatch) {
	const mostGrowth = 5 // of weights on their way to the GPU, as from int8 to fp32
	gpu := m.place.gpu
	gpu.ManyShapes = !loaded.Fixed
	if mostGrowth*loaded.WeightBytes() < gpu.Bytes {
		return
	}
	g, _, err := passes.Resolve(loaded.Graph, source.LikelyShapes(loaded.Graph, 1))
	if err != nil || passes.Optimize(g) != nil {
		return // it cannot take guessed inputs
	}
	measure := func(trying *vulkan.Budget) (time.Duration, error) {
		trying.Fixed = nil // the model may have more graphs than this one
		runner := &plan.Runner{Source: loaded.Graph, Accelerator: trying}
		defer watch.release(runner.Close)
		execute := unlimited
		if options.Backend == "auto" {
			watch.begin()
			trying.GiveUp = watch.giveUp
			execute = watch.limited
		}
		inputs := source.LikelyInputs(loaded.Graph)
		took, _, err := watch.time(execute, func() error {
			_, err := runner.Run(inputs)
			return err
		}, math.MaxInt64)
		return took, err
	}
	layout := m.place.divide([]*graph.Graph{g}, !loaded.Fixed, options, measure)
	if layout.Way != budget.Whole {
		gpu.Way = layout.Way
	}
}

// Undecided reports that "auto" has yet to time the model.
func (m *Model) Undecided() bool { return m.verdict.basis == guess }

// decide times both back ends on the given inputs, and keeps the faster's plan. An error leaves the model undecided.
func (m *Model) decide(inputs []tensor.Tensor, watch *stopwatch) error {
	g := m.runner.Source
	m.place.gpu.GiveUp = watch.giveUp
	winner, v, err := watch.race(g, &m.guard, inputs, m.place.gpu)
	if err != nil {
		return err
	}
	// One request that is too large for the GPU, or is abandoned, must not settle where the rest run.
	if v.basis == gpuFailure && (m.oversize() || m.guard.Stop.Load()) {
		winner.Close()
		return errors.New(v.Reason)
	}
	m.runner.Close()
	m.runner = *winner
	m.place.rememberUnless(watch.Unstored, m.place.verdictFile(g), v)
	m.verdict = v.heeding(watch.Timing)
	m.place = m.place.after(m.verdict)
	return nil
}

// Choice says why "auto" put the model where it is.
func (m *Model) Choice() string { return m.verdict.Reason }

// Timed reports that "auto" has timed the model on a GPU that worked.
func (m *Model) Timed() bool { return m.verdict.basis == timing }

// Current is where the latest request ran, or the first will.
func (m *Model) Current() Placement {
	if m.runner.Accelerated() {
		return m.place
	}
	return onCPU
}

// Overflow is that of the placement that was chosen, even if a plan has since gone to the CPU.
func (m *Model) Overflow() string { return m.place.Overflow() }

// Memory returns the bytes that the weights and the plans take now.
func (m *Model) Memory() (host, gpu int64) { return m.place.withStreamed(m.runner.Memory()) }

// Plans returns how many are compiled.
func (m *Model) Plans() int { return m.runner.Plans() }

// Run takes inputs that fit the ports, and then the variables. Its outputs, which end with the variables, are valid until the next Run or Close.
func (m *Model) Run(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	m.begin(inputs)
	outputs, err := m.runInRange(inputs)
	if err != nil {
		return nil, m.blame(err, inputs)
	}
	return outputs, nil
}

func (m *Model) run(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	if m.Undecided() {
		began := time.Now()
		var own []tensor.Tensor // the GPU's part of the timing may outlast this request
		for _, t := range inputs {
			own = append(own, t.Clone())
		}
		before := m.guard.Compiling.Load()
		_ = m.decide(own, newStopwatch(m.origin.options)) // the run below reports what is wrong
		m.guard.Compiling.Store(before + int64(time.Since(began)))
	}
	return m.runner.Run(inputs)
}

// GPUPrograms lists those of the current plan.
func (m *Model) GPUPrograms() (programs []*vulkan.Program) {
	for _, p := range m.runner.Programs() {
		programs = append(programs, p.(*vulkan.Program))
	}
	return programs
}

// GPU returns the device and the tier of a model that has GPUPrograms.
func (m *Model) GPU() vulkan.Accelerator { return m.place.gpu.Accelerator }

// Close frees the model's memory.
func (m *Model) Close() {
	m.runner.Close()
	m.widening = widening{}
	if m.Undecided() {
		m.verdict.basis = rule
	}
}
