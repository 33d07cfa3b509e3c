package placement

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"edged/engine/internal/budget"
	"edged/engine/internal/cache"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// verdict is what "auto" found for one model on one machine.
type verdict struct {
	// Conditions names what else the times depend on. If that changes they are taken again.
	Conditions string     `json:"conditions"`
	UseGPU     bool       `json:"use_gpu"`
	Reason     string     `json:"reason"`
	Way        budget.Way `json:"way,omitempty"` // if the question was what to do with overflow

	basis basis
}

// basis is what a verdict rests on.
type basis int

const (
	timing     basis = iota // of both back ends, now or earlier
	gpuFailure              // while it was timed, which may not happen next time
	guess                   // that stands until the model is timed
	rule                    // that needs no timing
)

// choose is the rule for the back end, given the placement that the options offer. Under "auto" the faster
// one serves. Until a model has been timed, or if it cannot be, the kind of GPU stands in for the times.
//
// timeable is the model's graph, or nil for a model with state, which both back ends would have to hold whole.
func (p Placement) choose(options Options, timeable *graph.Graph) verdict {
	if options.Backend != "auto" {
		return verdict{UseGPU: p != onCPU, basis: rule}
	}
	if p == onCPU {
		return verdict{Reason: "there is no Vulkan device", basis: rule}
	}
	// What loses to the CPU is a software driver, or a GPU as small as a Pi's.
	likelyFaster := p.gpu.FixedSizes && p.gpu.SharedBytes >= 32<<10
	if timeable == nil && likelyFaster {
		return verdict{UseGPU: true, basis: rule}
	}
	if timeable == nil {
		return verdict{Reason: "a software driver, or a GPU this small, is slower than the CPU", basis: rule}
	}
	if earlier, found := p.recall(p.verdictFile(timeable)); found {
		return earlier
	}
	return verdict{UseGPU: likelyFaster, Reason: "both back ends are timed when it is first opened, and this one is likely to be the faster", basis: guess}
}

// after returns the placement that a verdict leaves.
func (p Placement) after(v verdict) Placement {
	if v.UseGPU {
		return p
	}
	return onCPU
}

// verdictFile is named for the model's layers and not its weights, so that a retrained version needs no timing.
func (p Placement) verdictFile(source *graph.Graph) cache.File {
	digest := sha256.New()
	fmt.Fprintln(digest, p.gpu.Half, p.overflow.degree)
	for _, n := range source.Nodes {
		fmt.Fprint(digest, n.Op)
		for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
			if t, isTensor := n.Attrs[name].(tensor.Tensor); isTensor {
				fmt.Fprint(digest, name, t.Shape)
			} else {
				fmt.Fprint(digest, name, n.Attrs[name])
			}
		}
		for _, v := range n.Inputs {
			if v != nil {
				fmt.Fprint(digest, v.Type, v.Shape)
			}
		}
	}
	return cache.File{Name: fmt.Sprintf("auto-%x.json", digest.Sum(nil)[:12]), Version: 1}
}

func (p Placement) conditions() string {
	var build string
	if info, err := os.Stat("/proc/self/exe"); err == nil {
		build = fmt.Sprint(info.Size(), " bytes of ", info.ModTime().Unix())
	}
	return fmt.Sprintf("%s; %s, %d threads; edged is %s", p.gpu.Device.Identity(), processor(), workers.Most(), build)
}

func (p Placement) recall(file cache.File) (v verdict, found bool) {
	if p.gpu.Device == nil { // nothing was ever timed on a board that is not at hand
		return v, false
	}
	found = json.Unmarshal(file.Read(), &v) == nil && v.Conditions == p.conditions()
	v.Reason = "as found earlier, " + v.Reason
	return v, found
}

func (p Placement) remember(file cache.File, v verdict) {
	// Times taken while threads are limited say nothing of the usual state.
	if v.basis != timing || workers.Threads() != workers.Most() {
		return
	}
	v.Conditions = p.conditions()
	content, _ := json.Marshal(v) // it is only strings and a boolean
	file.Write(content)
}
