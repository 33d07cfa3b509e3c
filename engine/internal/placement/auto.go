package placement

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"maps"
	"os"
	"slices"
	"time"

	"edged/engine/internal/budget"
	"edged/engine/internal/cache"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// slowGPUSpell is how long it is remembered that a GPU ran out of time. The board may only have been busy,
// and the next try goes on from the kernels that this one compiled.
const slowGPUSpell = 24 * time.Hour

// isSoftware is a variable so that tests can have a software driver timed.
var isSoftware = func(p Placement) bool { return p.gpu.Emulated }

// verdict is what "auto" found for one model on one machine.
type verdict struct {
	// Conditions names what else the times depend on. If that changes they are taken again.
	Conditions string     `json:"conditions"`
	UseGPU     bool       `json:"use_gpu"`
	Reason     string     `json:"reason"`
	Way        budget.Way `json:"way,omitempty"` // if the question was what to do with overflow
	// Waited is the limit within which the GPU could not be timed. A caller with a longer one tries again, as do all once it Expires.
	Waited  time.Duration `json:"waited,omitempty"`
	Expires time.Time     `json:"expires,omitzero"`

	basis basis
}

// basis is what a verdict rests on.
type basis int

const (
	timing       basis = iota // of both back ends, now or earlier
	gpuFailure                // while it was timed, which may not happen next time
	slowCompiler              // that kept the GPU from being timed within the limit
	guess                     // that stands until the model is timed
	rule                      // that needs no timing
)

// rule returns the verdict where no timing is called for.
func (p Placement) rule(options Options) (_ verdict, applies bool) {
	switch {
	case options.Backend != "auto":
		return verdict{UseGPU: p != onCPU, basis: rule}, true
	case p == onCPU:
		return verdict{Reason: whyNoGPU(), basis: rule}, true
	case isSoftware(p): // only noise could make it win
		return verdict{Reason: "the only Vulkan device is a software driver, which runs on the same cores", basis: rule}, true
	}
	return verdict{}, false
}

// choose is the rule for the back end, given the placement that the options offer. Under "auto" the faster one
// serves. Until a model has been timed the verdict is a guess, which only estimates go by.
func (p Placement) choose(options Options, source *graph.Graph) verdict {
	return p.chooseBy(options, func() cache.File { return p.verdictFile(source) })
}

func (p Placement) chooseBy(options Options, file func() cache.File) verdict {
	if v, applies := p.rule(options); applies {
		return v
	}
	t := options.timing()
	earlier, found := p.recall(file())
	if found && (earlier.Waited == 0 || earlier.Waited >= t.Limit && time.Now().Before(earlier.Expires)) {
		return earlier.heeding(t)
	}
	// A GPU at hand may win. Of a board that is not, only its description tells.
	mayWin := p.gpu.Device != nil || p.gpu.FixedSizes
	return verdict{UseGPU: mayWin, Reason: "both back ends are timed when it is first opened, and the faster will serve", basis: guess}
}

// heeding takes a GPU that was timed and found the slower, if the caller prefers it.
func (v verdict) heeding(t Timing) verdict {
	v.UseGPU = v.UseGPU || t.PreferGPU && v.basis == timing
	return v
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
	for _, n := range source.AllNodes() {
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
	return verdictFileOf(digest)
}

func verdictFileOf(digest hash.Hash) cache.File {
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
	if v.Waited > 0 {
		v.basis = slowCompiler
	}
	return v, found
}

func (p Placement) rememberUnless(unstored bool, file cache.File, v verdict) {
	if !unstored {
		p.remember(file, v)
	}
}

func (p Placement) remember(file cache.File, v verdict) {
	// Times taken while threads are limited say nothing of the usual state.
	if v.basis != timing && v.basis != slowCompiler || workers.Threads() != workers.Most() {
		return
	}
	v.Conditions = p.conditions()
	content, _ := json.Marshal(v) // its fields always encode
	file.Write(content)
}
