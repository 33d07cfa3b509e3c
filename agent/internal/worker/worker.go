// Package worker runs the variants of one release apart from the daemon, so
// that a driver's crash or hang costs a worker and nothing else.
package worker

import (
	"context"
	"errors"

	"edged/engine"
)

// The engine's back ends.
const (
	Auto   = "auto"
	Vulkan = "vulkan"
	CPU    = "cpu"
)

// ErrUnavailable means that no worker could answer, and a later request may succeed.
var ErrUnavailable = errors.New("the model is unavailable")

// errLost means that the worker exited or stopped answering.
var errLost = errors.New("lost the worker")

// Spec says what a worker loads.
type Spec struct {
	Files   []string // one model for each variant
	Backend string
}

// Placement says where a model runs. Under auto it can differ from one input shape to the next.
type Placement struct{ Backend, Device, Precision string }

// Variant describes a loaded model.
type Variant struct {
	Inputs, Outputs []engine.Port
	Placement
}

// Result is a model's answer.
type Result struct {
	Outputs []engine.Tensor
	Placement
}

// Worker holds every variant of a release, loaded and warm. It is for one goroutine.
type Worker interface {
	Variants() []Variant
	// Run returns outputs that the caller may keep. Ending ctx may cost the worker.
	Run(ctx context.Context, variant int, inputs []engine.Tensor) (Result, error)
	// PID is zero for a worker inside this process.
	PID() int
	// Exited delivers the cause if the worker ends while idle.
	Exited() <-chan error
	Close()
}

// Starter makes a worker. Its context covers only the loading.
type Starter func(context.Context, Spec) (Worker, error)
