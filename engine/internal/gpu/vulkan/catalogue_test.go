package vulkan

import (
	"fmt"
	"slices"
	"time"

	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

// compileOrder is one pipeline.
type compileOrder struct {
	Kernel    dispatch.Kernel
	Constants []uint32
	Limit     time.Duration // of processor time, past which the compiler ends
	key       string
	origin    string // the first layer that needs it
}

func (o compileOrder) String() string {
	return fmt.Sprintf("%s %q %v, for %s", o.Kernel.Shader, o.Kernel.Form, o.Kernel.Settings, o.origin)
}

// catalogue collects the distinct pipelines that models need on one target. It is a back end that computes nothing.
type catalogue struct {
	dispatch.Target
	origin    string          // the model in hand
	isDefault map[string]bool // by key, for every pipeline met
	// defaults are what runs untuned, and candidates what the tuner also tries.
	defaults, candidates []compileOrder
}

func newCatalogue(target dispatch.Target) *catalogue {
	return &catalogue{Target: target, isDefault: map[string]bool{}}
}

func (c *catalogue) Compile(g *graph.Graph) (plan.Program, error) {
	c.addSteps(dispatch.Build(g, c.Target).Steps)
	program, err := decodertest.Reference{}.Compile(g)
	return idleProgram{program}, err
}

type idleProgram struct{ plan.Program }

func (idleProgram) Run() error { return nil }

func (c *catalogue) addSteps(steps []*dispatch.Step) {
	for _, s := range steps {
		if order := c.orderFor(s); !c.isDefault[order.key] {
			c.isDefault[order.key] = true
			c.defaults = append(c.defaults, order)
		}
		for _, kernel := range s.Alternatives[:min(len(s.Alternatives), mostCandidates-1)] {
			tried := *s
			tried.Kernel = kernel
			order := c.orderFor(&tried)
			if _, met := c.isDefault[order.key]; !met {
				c.isDefault[order.key] = false
				c.candidates = append(c.candidates, order)
			}
		}
	}
}

func (c *catalogue) orderFor(s *dispatch.Step) compileOrder {
	return compileOrder{Kernel: s.Kernel, Constants: s.Constants(), key: pipelineKey(s), origin: c.origin + " " + s.Label}
}

// untried lists the candidates that are no layer's default.
func (c *catalogue) untried() []compileOrder {
	return slices.DeleteFunc(slices.Clone(c.candidates), func(order compileOrder) bool { return c.isDefault[order.key] })
}
