package worker

import (
	"time"

	"edged/agent/internal/headroom"
	"edged/engine"
	"edged/task"
	"edged/task/chat"
)

// model is an ONNX model, or a language model whose every run is one step of a batch of answers.
// A Supervisor paces, times and retries the two alike.
type model interface {
	Run([]engine.Tensor) ([]engine.Tensor, error)
	Inputs() []engine.Port
	Outputs() []engine.Port
	Backend() string
	Device() string
	Precision() string
	Overflow() string
	Memory() (host, gpu int64)
	Close()
}

// open loads a model and warms it up.
func (s Spec) open(file string) (_ model, trial time.Duration, err error) {
	options := engine.Options{Backend: s.Backend, Precision: s.Precision, GPUBudget: s.GPUBudget}
	if s.Chat != nil {
		runner, err := chat.Open(file, options, *s.Chat)
		if err != nil {
			return nil, 0, err
		}
		trial, err = runner.WarmUp()
		return runner, trial, err
	}
	m, err := engine.Open(file, options)
	if err != nil {
		return nil, 0, err
	}
	m.LimitMemory(headroom.Spare)
	trial, err = task.WarmUp(m)
	return m, trial, err
}
