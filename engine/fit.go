package engine

import "edged/engine/internal/placement"

// FitOptions say what to estimate. Context, Slots and Cache are for a language model, and Shapes for any other.
type FitOptions struct {
	LanguageOptions
	// Shapes are inputs' sizes by name, as for Inspect.
	Shapes map[string][]int
	// Board names a device to assume in place of this one, such as "pi5" or "orin-nano". No driver is then loaded.
	Board string
}

// Footprint is bytes of one kind of memory.
type Footprint struct {
	Weights, Activations, Cache int64
	// Overhead is the program's and the driver's own, which the models of one process share.
	Overhead int64
	// Loading is needed on top of the rest, but only until the model has loaded.
	Loading int64
	// Kernels is what a GPU's driver keeps for the model's compiled kernels and commands.
	Kernels int64
}

// Peak sums the parts.
func (f Footprint) Peak() int64 {
	return f.Weights + f.Activations + f.Cache + f.Kernels + f.Overhead + f.Loading
}

// Estimate is the memory that a process would take to load a model and run it.
type Estimate struct {
	Backend, Device, Precision string
	Choice, Overflow           string // as the Model's
	Host, GPU                  Footprint
	// Unified says that the GPU's memory is the host's, so that both footprints come out of one pool.
	Unified   bool
	GPUBudget int64
	// BoardMemory is that of a usual model of the board, if one was named.
	BoardMemory int64
}

// Fit estimates a model's memory from its graph and the sizes of its weights, which it does not read.
// Errors that the options' Shapes or Board cause match ErrInput.
func Fit(path string, options FitOptions) (Estimate, error) {
	e, err := placement.Fit(path, placement.FitOptions{DecoderOptions: options.forPlacement(), Shapes: options.Shapes, Board: options.Board})
	return Estimate{
		Backend:     e.Backend,
		Device:      e.Device,
		Precision:   e.Precision,
		Choice:      e.Choice,
		Overflow:    e.Overflow,
		Host:        Footprint(e.Host),
		GPU:         Footprint(e.GPU),
		Unified:     e.Unified,
		GPUBudget:   e.GPUBudget,
		BoardMemory: e.BoardMemory,
	}, err
}
