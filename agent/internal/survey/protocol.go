package survey

import (
	"edged/engine/synthetic"
	"edged/internal/protocol/boardreport"
)

// A probe reads requests from one file and writes replies to another, since a driver may print anything.
const requestsFD, repliesFD = 3, 4

// step is what a request asks for.
type step string

const (
	describeCPU step = "starting"
	describeGPU step = "starting the driver"
	generate    step = "generating the model"
	openLoad    step = "loading a first model"
	open        step = "loading the model"
	answer      step = "answering"
	prompt      step = "reading a prompt"
	check       step = "checking its answer"
	finish      step = "closing the model"
)

// request is one step. A probe does nothing between two, so it cannot heat a board that nobody watches.
type request struct {
	Step step
	Spec synthetic.Spec
	// Path is the model's file.
	Path               string
	Backend, Precision string
}

// reply ends a step, unless it has a Compile.
type reply struct {
	Compile *compileNews
	Error   string

	// ReferenceRate answers describeCPU, and Backend that and describeGPU.
	ReferenceRate float64
	Backend       boardreport.Backend

	// These answer generate.
	MultiplyAdds, PromptMultiplyAdds, FileBytes int64

	// These describe the open model.
	Precision, Reason   string
	Deviation           float64
	HostBytes, GPUBytes int64

	// These answer finish.
	PeakBytes, FitBytes int64

	// Answers took Seconds.
	Answers int
	Seconds float64
}

type compileNews struct {
	Shader   string
	Finished bool
	Seconds  float64
}
