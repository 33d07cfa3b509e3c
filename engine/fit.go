package engine

import (
	"fmt"

	"edged/engine/internal/kernel"
)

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
}

// Peak sums the parts.
func (f Footprint) Peak() int64 { return f.Weights + f.Activations + f.Cache + f.Overhead + f.Loading }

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
	f := fitting{FitOptions: options, kernels: kernel.Best()}
	err := f.locate()
	if err != nil {
		return Estimate{}, err
	}
	if IsLanguageModel(path) {
		err = f.language(path)
	} else {
		err = f.tensors(path)
	}
	if err != nil {
		return Estimate{}, fmt.Errorf("%s: %w", path, err)
	}
	e, p := f.Estimate, f.place
	e.Backend, e.Precision, e.Overflow = p.backend(), p.precision(), p.overflow.text
	if f.Board == "" {
		e.Device = p.deviceName()
	}
	if e.Unified = e.Unified && p != onCPU; p != onCPU {
		e.GPUBudget = int64(p.ration.Bytes)
	}
	return e, nil
}

// These were measured on x86-64: with `make bench-fit` on lavapipe, and `make bench-placement` on an NVIDIA H100.
const (
	processBytes = 19 << 20
	// A driver's share of the host: for being loaded, for compiling at all, and for each dispatch.
	// The memory that weights are uploaded through is less than the compiler's, and is freed before it starts.
	driverBytes, compilerBytes, stepBytes = 60 << 20, 38 << 20, 64 << 10
	// gpuDriverBytes is what a discrete GPU's driver takes there, beyond what it says that it holds.
	gpuDriverBytes = 43 << 20
	// hardwareBytes is what a real GPU's driver takes of the host beyond a software one's.
	hardwareBytes = 32 << 20
)

// fitting is an Estimate in the making.
type fitting struct {
	FitOptions
	Estimate
	place   placement
	kernels *kernel.Set
}

func (f *fitting) locate() (err error) {
	if f.LanguageOptions, err = f.checked(); err != nil {
		return err
	}
	if f.Board == "" {
		f.place, err = choosePlacement(f.Options)
		f.Unified = f.place != onCPU && f.place.gpu.Unified()
	} else if err = f.check(); err == nil {
		var b board
		b, err = findBoard(f.Board)
		f.place, f.kernels, f.Device, f.Unified, f.BoardMemory = b.placement(f.Options), b.kernels(), b.name, true, int64(b.memoryGiB)<<30
	}
	if f.Host.Overhead = processBytes; f.place != onCPU {
		f.Host.Overhead += driverBytes
	}
	return err
}

// addDriver counts what the driver takes to run so many dispatches.
func (f *fitting) addDriver(steps int) {
	f.Host.Overhead += compilerBytes + int64(steps)*stepBytes
	if !f.place.ration.Emulated {
		f.Host.Overhead += hardwareBytes
	}
	if !f.Unified {
		_, held := f.place.gpu.Memory()
		f.GPU.Overhead = int64(held) + gpuDriverBytes
	}
}
