// Package engine loads a model and runs it, on Vulkan or on the CPU.
//
// A model is compiled once for each set of input shapes. Errors about a valid
// model that needs something the engine lacks match errors.ErrUnsupported.
package engine

import (
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/graph"
	"edged/engine/internal/placement"
	"edged/engine/internal/tensor"
)

// ErrInput is matched by errors that the caller's tensors cause.
var ErrInput = graph.ErrInput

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
	// Timing may be nil.
	Timing *Timing
}

// Timing adjusts how "auto" times a model as it opens. The zero value suits a person who waits for that.
//
// Limit, by default 30 s, is how long the GPU has to compile and be timed. After it the CPU serves, though a compile
// that has begun goes on to its end in the background. Begins, if set, hears that no earlier verdict holds, and that
// the timing starts. Alone, if set, must call timedRuns, and should keep other work off the processors meanwhile.
// PreferGPU takes a GPU that was timed even if it was the slower. Unstored keeps the verdict from later processes.
type Timing = placement.Timing

// VulkanDevice loads the driver and names the device that the Vulkan back end
// uses. If there is none, the error says what to install.
func VulkanDevice() (string, error) { return placement.VulkanDevice() }

// HasGPU loads the driver, and reports whether it has a device that is no software driver.
func HasGPU() bool { return placement.HasGPU() }

// Model is a loaded model. It runs one request at a time; separate Models may run at once.
type Model struct {
	placed *placement.Model
	path   string
	// carried is the content of the variables for the next Run, or empty for their first.
	carried []Tensor

	// Kept, so that a request allocates nothing.
	given   []tensor.Tensor
	results []Tensor
}

// Open loads the ONNX or TFLite model at path. Unless it leaves more than its batch size
// open, it is compiled at once; otherwise the first Run compiles it.
func Open(path string, options Options) (*Model, error) {
	placed, err := placement.Open(path, placement.Options(options))
	if err != nil {
		return nil, err
	}
	return &Model{placed: placed, path: path}, nil
}

// Inputs describes the tensors that Run takes.
func (m *Model) Inputs() []Port { return portsOf(m.placed.Inputs) }

// Outputs describes the tensors that Run returns.
func (m *Model) Outputs() []Port { return portsOf(m.placed.Outputs) }

// Backend returns "vulkan" or "cpu": where the latest request ran, or the first will.
func (m *Model) Backend() string { return m.placed.Current().Backend() }

// Device names the GPU or processor behind Backend.
func (m *Model) Device() string { return m.placed.Current().Device() }

// Precision returns "fp32" or "fp16".
func (m *Model) Precision() string { return m.placed.Current().Precision() }

// Choice says why "auto" put the model where it is, such as "it takes 21 ms on the CPU and 3.4 ms on the GPU".
// It is empty if the back end was named.
func (m *Model) Choice() string { return m.placed.Choice() }

// Timed reports whether "auto" has timed the model on a GPU that worked, whichever back end it then chose.
func (m *Model) Timed() bool { return m.placed.Timed() }

// Undecided reports that "auto" is to time the model on its first request, since it cannot take guessed inputs.
func (m *Model) Undecided() bool { return m.placed.Undecided() }

// Overflow says what became of the weights that the GPU budget had no room for. It is empty if the
// model fits at a batch of one; larger inputs that do not fit are placed by the same rules, but untimed.
func (m *Model) Overflow() string { return m.placed.Overflow() }

// Memory returns the bytes that the model's weights and compiled plans take now, apart from what a driver keeps for itself.
func (m *Model) Memory() (host, gpu int64) { return m.placed.Memory() }

// Run takes tensors in the order of Inputs and returns them in the order of
// Outputs. The results are read-only, and valid until the next Run or Close.
// It carries the model's Variables on to the next Run, unless it fails.
func (m *Model) Run(inputs []Tensor) ([]Tensor, error) {
	outputs, next, err := m.RunFrom(m.carried, inputs)
	if err != nil {
		return nil, err
	}
	m.carry(next)
	return outputs, nil
}

// Close frees the model's memory.
func (m *Model) Close() { m.placed.Close() }
