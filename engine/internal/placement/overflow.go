package placement

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"edged/engine/internal/budget"
	"edged/engine/internal/cache"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/graph"
)

// overflow is what became of a model that is larger than its GPU budget.
type overflow struct {
	text   string
	degree string // changes when the times that were taken no longer hold
}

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

// measurer times a model within a budget.
type measurer func(*vulkan.Budget) (time.Duration, error)

// divide returns the layout for graphs that are as in budget.Work, and notes it in p. Where there is
// a choice of ways it takes the one found faster before, or else has them timed, unless measure is nil.
func (p *Placement) divide(graphs []*graph.Graph, roomy bool, options Options, measure measurer) budget.Layout {
	work := budget.Work{Target: p.gpu.Target, Graphs: graphs, Roomy: roomy}
	bytes, whole := p.gpu.Bytes, work.Need(budget.Layout{})
	if whole.Total() <= bytes {
		return budget.Layout{}
	}
	layout := work.Fit(bytes, firstWay(options))
	p.overflow.degree = fmt.Sprint(whole.Need, p.gpu.Half, 10*bytes/whole.Total())
	var reason string
	if layout.Way != firstWay(options) {
		reason = "the budget is too small to stream through"
	} else if options.Overflow == "auto" {
		layers := work.Fit(bytes, budget.Layers)
		v := p.fasterWay(layout, layers, measure)
		reason = v.Reason
		if v.Way == budget.Layers {
			layout = layers
		}
	}
	moved := map[budget.Way]string{budget.Stream: "are streamed", budget.Layers: "run on the CPU"}[layout.Way]
	percent := 100 - 100*float64(work.Need(layout).Weights)/float64(max(whole.Weights, 1))
	p.overflow.degree += moved
	p.overflow.text = fmt.Sprintf("%.0f%% of the weights %s, to fit a GPU budget of %s", percent, moved, humanize.IBytes(uint64(max(bytes, 0))))
	if reason != "" {
		p.overflow.text += ": " + reason
	}
	return layout
}

func (p *Placement) fasterWay(stream, layers budget.Layout, measure measurer) verdict {
	file := cache.File{Name: fmt.Sprintf("overflow-%.12x.json", sha256.Sum256([]byte(p.overflow.degree))), Version: 1}
	if earlier, found := p.recall(file); found {
		return earlier
	}
	if measure == nil {
		return verdict{Way: budget.Stream, Reason: "that will be timed against running them on the CPU, and the faster will serve"}
	}
	try := func(l budget.Layout) (time.Duration, error) {
		return measure(&vulkan.Budget{Accelerator: p.gpu.Accelerator, Bytes: p.gpu.Bytes, ManyShapes: p.gpu.ManyShapes, Way: l.Way, Fixed: &l})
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
	p.remember(file, v)
	return v
}
