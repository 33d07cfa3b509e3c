package engine

import (
	"crypto/sha256"
	"fmt"
	"math"
	"time"

	"edged/engine/internal/budget"
	"edged/engine/internal/cache"
	"edged/engine/internal/decoder"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
)

// overflow is what became of a model that is larger than its GPU budget.
type overflow struct {
	text   string
	degree string // changes when the times that were taken no longer hold
}

// Overflow says what became of the weights that the GPU budget had no room for. It is empty if the
// model fits at a batch of one; larger inputs that do not fit are placed by the same rules, but untimed.
func (m *Model) Overflow() string { return m.place.overflow.text }

// Overflow is as Model.Overflow.
func (m *LanguageModel) Overflow() string { return m.place.overflow.text }

// budgetOf leaves the driver some of what is free for its pipelines.
func budgetOf(options Options, free int) int {
	bytes := free - min(free/10, 128<<20)
	if options.GPUBudget > 0 {
		return min(bytes, int(options.GPUBudget))
	}
	return bytes
}

// firstWay is taken where nothing is timed. That is for large inputs, whose arithmetic hides the copying.
func firstWay(options Options) budget.Way {
	if options.Overflow == "cpu" {
		return budget.Layers
	}
	return budget.Stream
}

// allot decides what becomes of an ONNX model that may not fit.
func (p *placement) allot(l *loaded, options Options) {
	const mostGrowth = 5 // of weights on their way to the GPU, as from int8 to fp32
	if p.ration.ManyShapes = !l.fixed; mostGrowth*l.weightBytes() < p.ration.Bytes {
		return
	}
	g, _, err := passes.Resolve(l.source, likelyShapes(l.source.Inputs, 1))
	if err != nil || passes.Optimize(g) != nil {
		return // it cannot take guessed inputs
	}
	layout := p.divide(budget.Work{Target: p.ration.Target, Graphs: []*graph.Graph{g}, Roomy: !l.fixed}, options, func(trying *vulkan.Ration) (time.Duration, error) {
		trying.Fixed = nil // the model may have more graphs than this one
		runner := &plan.Runner{Source: l.source, Accelerator: trying}
		defer runner.Close()
		took, _, err := trial(runner, likelyInputs(l.source.Inputs), math.MaxInt64, time.Now)
		return took, err
	})
	if layout.Way != budget.Whole {
		p.ration.Way = layout.Way
	}
}

// allot fixes a language model's layout, with room for its largest plan.
func (m *LanguageModel) allot(path string, file *gguf.File, options LanguageOptions) error {
	p := &m.place
	outline, err := decoder.Sketch(file, options.config(p.ration, p.wide()))
	if err != nil {
		return err
	}
	work := budget.Work{Target: p.ration.Target, Graphs: outline.Largest}
	layout := p.divide(work, options.Options, func(trying *vulkan.Ration) (time.Duration, error) {
		model, err := decoder.Open(path, options.config(trying, p.wide()))
		if err != nil {
			return 0, err
		}
		defer model.Close()
		return timeAnswer(model)
	})
	p.ration.Fixed = &layout
	onHost, accelerated := plan.Parts(work.Graphs[0], layout.Apply(work.Graphs[0], work.Target))
	if weights, cache := decoder.OnCPU(onHost); len(accelerated) > 0 {
		m.overflowed = weights + cache
	} else if layout.Way == budget.Layers {
		*p = onCPU
	}
	return nil
}

// timeAnswer estimates how long a short prompt and its answer take.
func timeAnswer(m *decoder.Model) (total time.Duration, _ error) {
	const promptTokens, answerTokens, runs = 64, 64, 3
	for _, part := range []struct{ tokens, passes int }{{min(promptTokens, m.Context()), 1}, {1, answerTokens}} {
		least := time.Duration(math.MaxInt64)
		for range runs {
			m.Truncate(0, 0)
			start := time.Now()
			// Asking for logits keeps the next pass from starting early.
			if _, err := m.Step([]decoder.Feed{{Tokens: make([]int32, part.tokens), Logits: 1}}); err != nil {
				return 0, err
			}
			least = min(least, time.Since(start))
		}
		total += least * time.Duration(part.passes)
	}
	return total, nil
}

// divide returns the layout for some work, and notes it in p. Where there is a choice of
// ways it takes the one found faster before, or else has them timed, unless measure is nil.
func (p *placement) divide(work budget.Work, options Options, measure func(*vulkan.Ration) (time.Duration, error)) budget.Layout {
	bytes, whole := p.ration.Bytes, work.Need(budget.Layout{})
	if whole.Total() <= bytes {
		return budget.Layout{}
	}
	layout, reason := work.Fit(bytes, firstWay(options)), ""
	p.overflow.degree = fmt.Sprint(whole.Need, p.half, 10*bytes/whole.Total())
	if layout.Way != firstWay(options) {
		reason = "the budget is too small to stream through"
	} else if options.Overflow == "auto" {
		layers := work.Fit(bytes, budget.Layers)
		v := p.fasterWay(layout, layers, measure)
		if reason = v.Reason; v.Way == budget.Layers {
			layout = layers
		}
	}
	moved := map[budget.Way]string{budget.Stream: "are streamed", budget.Layers: "run on the CPU"}[layout.Way]
	p.overflow.degree += moved
	p.overflow.text = fmt.Sprintf("%.0f%% of the weights %s, to fit a GPU budget of %s",
		100-100*float64(work.Need(layout).Weights)/float64(max(whole.Weights, 1)), moved, inBinaryUnits(bytes))
	if reason != "" {
		p.overflow.text += ": " + reason
	}
	return layout
}

func inBinaryUnits(bytes int) string {
	if bytes < 10<<20 {
		return fmt.Sprintf("%.0f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20))
}

func (p *placement) fasterWay(stream, layers budget.Layout, measure func(*vulkan.Ration) (time.Duration, error)) verdict {
	file := cache.File{Name: fmt.Sprintf("overflow-%.12x.json", sha256.Sum256([]byte(p.overflow.degree))), Version: 1}
	if p.gpu != nil {
		if v, found := readVerdict(file, *p); found {
			return v
		}
	}
	if measure == nil {
		return verdict{Way: budget.Stream, Reason: "that will be timed against running them on the CPU, and the faster will serve"}
	}
	try := func(l budget.Layout) (time.Duration, error) {
		return measure(&vulkan.Ration{Accelerator: p.ration.Accelerator, Bytes: p.ration.Bytes, ManyShapes: p.ration.ManyShapes, Way: l.Way, Fixed: &l})
	}
	streamed, err := try(stream)
	if err != nil {
		return verdict{Way: budget.Layers, Reason: "streaming failed: " + err.Error()}
	}
	divided, err := try(layers)
	if err != nil {
		return verdict{Way: budget.Stream, Reason: "layers on the CPU failed: " + err.Error()}
	}
	v := verdict{Way: budget.Stream, Reason: fmt.Sprintf("it takes %s streamed and %s with layers on the CPU", inMilliseconds(streamed), inMilliseconds(divided))}
	if divided < streamed {
		v.Way = budget.Layers
	}
	remember(file, *p, v)
	return v
}
