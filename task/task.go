// Package task is what goes into a model and what comes out of it: the interface that every task has, and the
// driver that runs one. Each task has a folder below this one, and a row in package catalog.
package task

import (
	"context"

	"edged/engine"
)

// Task answers requests with one variant, any number at once. It never runs the model itself.
type Task interface {
	// Prepare checks a request and does the work that comes before any run, such as decoding an image.
	Prepare(context.Context, Request) (Job, error)
	// Settled lists what the task made of the keys that model.toml left to it.
	Settled() []Finding
}

// Job is one request on its way to an answer.
type Job interface {
	// Next returns the run that the job needs now, which may depend on earlier outputs. more is false once it needs none.
	Next() (call Call, more bool)
	// Read takes the outputs of that run. They last only until it returns.
	Read(outputs []engine.Tensor) error
	// Finish makes the answer.
	Finish() (Answer, error)
	// Close gives back what the job holds, whether or not it finished.
	Close()
}

// Call is one run of a variant.
type Call struct {
	Entry  string // empty for the variant's main entry point
	Inputs []engine.Tensor
}

// Run makes a call: through the daemon's scheduler, or else in this process. The outputs need last only until the next one.
type Run func(context.Context, Call) ([]engine.Tensor, error)

// Do answers a request, and has run make every call that it takes.
func Do(ctx context.Context, t Task, request Request, run Run) (Answer, error) {
	job, err := t.Prepare(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	defer job.Close()
	for {
		call, more := job.Next()
		if !more {
			return job.Finish()
		}
		outputs, err := run(ctx, call)
		if err != nil {
			return Answer{}, err
		}
		if err := job.Read(outputs); err != nil {
			return Answer{}, err
		}
	}
}
