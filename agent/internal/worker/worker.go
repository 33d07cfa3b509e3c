// Package worker runs the variants of one release apart from the daemon, so
// that a driver's crash or hang costs a worker and nothing else.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/chat"
)

// The engine's back ends.
const (
	Auto   = "auto"
	Vulkan = "vulkan"
	CPU    = "cpu"
)

// ErrUnavailable means that no worker could answer, and a later request may succeed.
var ErrUnavailable = errors.New("the model is unavailable")

// ErrNoMemory means that a lighter variant may succeed where this one did not fit.
var ErrNoMemory = errors.New("out of memory")

// errLost means that the worker exited or stopped answering.
var errLost = errors.New("lost the worker")

// errStopped is errLost by another's hand, as when it is killed or frozen, and so says little against the model.
var errStopped = fmt.Errorf("%w", errLost)

// Unavailable is ErrUnavailable with its reason, and with advice on when to try again.
type Unavailable struct {
	Cause error
	Retry time.Duration
}

func (u Unavailable) Error() string { return ErrUnavailable.Error() + ": " + u.Cause.Error() }

func (u Unavailable) Unwrap() []error { return []error{ErrUnavailable, u.Cause} }

// RetryAfter is for the Retry-After header.
func (u Unavailable) RetryAfter() time.Duration { return u.Retry }

func outOfMemory(err error) bool { return errors.Is(err, engine.ErrOutOfMemory) }

// Spec says what a worker loads.
type Spec struct {
	Dir                string // that the variants' files are relative to
	Variants           []manifest.Variant
	Backend, Precision string
	GPUBudget          int64          // for each variant; zero for what the driver has free
	Chat               *manifest.Chat // set if they are language models
	// Room, unless zero, is the memory that a worker which loads a driver may take.
	Room int64
	// Background marks a worker that will never serve. It runs at the lowest priority, and tunes no kernels.
	Background bool
	// NeedsGPU fails the load, with an error that matches syscall.ENODEV, unless Vulkan has a device that is hardware.
	NeedsGPU bool
	// These two are as in engine.Timing.
	TimingLimit time.Duration
	PreferGPU   bool

	// These are set by a Supervisor.
	intake   *intake
	onlooker onlooker
}

// Placement says where a model runs. Under auto it can differ from one input shape to the next.
type Placement struct {
	Backend, Device, Precision string
	Choice                     string // why auto took that back end
	Timed                      bool   // auto has timed it on a GPU that worked
	Undecided                  bool   // auto is to time it on its first request
	NoGPU                      bool   // Vulkan was allowed, and has no device that is hardware
	Overflow                   string // what became of the weights that the GPU had no room for
	GPUBytes                   int64  // that the model holds
}

// Entry describes one loaded model of a variant. A language model has no ports.
type Entry struct {
	Inputs, Outputs []engine.Port
	Variables       []engine.Port // that its file keeps between runs
	WarmUp          time.Duration // of a warm run; zero if there was no shape to try
	Ordinary        int           // the Size of request that it must be able to answer; zero for a language model
	Placement
}

// Variant describes a loaded variant.
type Variant struct {
	Entries []Entry // in the manifest's order
}

// Placement is that of its first entry on a GPU, or else of its first, with the GPU memory of them all.
func (v Variant) Placement() Placement {
	at := slices.IndexFunc(v.Entries, func(e Entry) bool { return e.Backend == Vulkan })
	p := v.Entries[max(at, 0)].Placement
	p.GPUBytes = 0
	for _, e := range v.Entries {
		p.GPUBytes += e.GPUBytes
		p.Timed = p.Timed || e.Timed
		p.Overflow = cmp.Or(p.Overflow, e.Overflow)
	}
	return p
}

// WarmUp is that of its slowest entry.
func (v Variant) WarmUp() (slowest time.Duration) {
	for _, e := range v.Entries {
		slowest = max(slowest, e.WarmUp)
	}
	return slowest
}

// Call is one run of one entry of a variant. A graph takes Inputs, and a language model takes Steps.
type Call struct {
	Variant, Entry int
	Inputs         []engine.Tensor
	// Carry has the graph's variables follow its Outputs in the result. Their earlier content may then follow Inputs.
	// The worker itself carries nothing from one call to the next.
	Carry bool
	Steps []chat.Step   // one for each sequence that advances
	Slice time.Duration // that they may spend on reading prompts
}

// Result is a model's answer. After an error it has only its times and size.
type Result struct {
	Outputs  []engine.Tensor
	Outcomes []chat.Outcome // one for each of the call's Steps
	Took     time.Duration  // without the wait for its turn; set by a Supervisor
	// Own is what Took would have been with a plan ready, a cool board and no other model running. A Supervisor sets it.
	Own       time.Duration
	Compiling time.Duration // the part of Took that went on a plan for new shapes
	Size      int           // of the request, as in engine.Model.Size
	// Moves counts the workers that have taken over with no fault, each of which starts with an empty KV cache. A Supervisor sets it.
	Moves int
	Placement
}

// Worker holds every variant of a release, loaded and warm. It is for one goroutine.
type Worker interface {
	Variants() []Variant
	// Run returns a result that the caller may keep. Ending ctx may cost the worker.
	Run(context.Context, Call) (Result, error)
	// Tune returns at once, and lets the worker look for faster GPU kernels for that long from now. more is false once it has tried them all.
	Tune(ctx context.Context, lease time.Duration) (more bool, _ error)
	// Unload frees the variants before first. The others keep their numbers.
	Unload(ctx context.Context, first int) error
	// PID is zero for a worker inside this process.
	PID() int
	// Exited delivers the cause if the worker ends while idle.
	Exited() <-chan error
	Close()
}

// Starter makes a worker. Its context covers only the loading.
type Starter func(context.Context, Spec) (Worker, error)
