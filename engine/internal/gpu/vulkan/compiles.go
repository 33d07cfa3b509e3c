package vulkan

import (
	"slices"
	"sync"
	"time"
)

// CompileEvent says that the driver has begun or has finished compiling one pipeline.
type CompileEvent struct {
	Shader   string
	Finished bool
	// Took and Err are set once it has finished.
	Took time.Duration
	Err  error
}

var observers struct {
	sync.Mutex
	all []*func(CompileEvent)
}

// ObserveCompiles has observe called before and after each compile in this process, until stop is called.
// Several compiles may be under way at once, but the calls come one at a time, and must be quick.
func ObserveCompiles(observe func(CompileEvent)) (stop func()) {
	observers.Lock()
	defer observers.Unlock()
	observers.all = append(observers.all, &observe)
	return func() {
		observers.Lock()
		defer observers.Unlock()
		observers.all = slices.DeleteFunc(observers.all, func(other *func(CompileEvent)) bool { return other == &observe })
	}
}

func announce(event CompileEvent) {
	observers.Lock()
	defer observers.Unlock()
	for _, observe := range observers.all {
		(*observe)(event)
	}
}

// observed runs one compile in sight of the observers.
func observed(shader string, compile func() error) error {
	announce(CompileEvent{Shader: shader})
	start := time.Now()
	err := compile()
	announce(CompileEvent{Shader: shader, Finished: true, Took: time.Since(start), Err: err})
	return err
}
