package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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

// verdict is what "auto" found for one model on one machine.
type verdict struct {
	// Conditions names what else the times depend on. If that changes they are taken again.
	Conditions string     `json:"conditions"`
	UseGPU     bool       `json:"use_gpu"`
	Reason     string     `json:"reason"`
	Way        budget.Way `json:"way,omitempty"` // if the question was what to do with overflow
	passing    bool       // it may not hold next time
}

// verdictFile is named for the model's layers and not its weights, so that a retrained version needs no timing.
func verdictFile(source *graph.Graph, gpu placement) cache.File {
	digest := sha256.New()
	fmt.Fprintln(digest, gpu.half, gpu.overflow.degree)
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

func conditions(gpu placement) string {
	var build string
	if info, err := os.Stat("/proc/self/exe"); err == nil {
		build = fmt.Sprint(info.Size(), " bytes of ", info.ModTime().Unix())
	}
	return fmt.Sprintf("%s; %s, %d threads; edged is %s", gpu.gpu.Identity(), processor(), workers.Most(), build)
}

func recall(source *graph.Graph, gpu placement) (v verdict, found bool) {
	return readVerdict(verdictFile(source, gpu), gpu)
}

func readVerdict(file cache.File, gpu placement) (v verdict, found bool) {
	found = json.Unmarshal(file.Read(), &v) == nil && v.Conditions == conditions(gpu)
	v.Reason = "as found earlier, " + v.Reason
	return v, found
}

func remember(file cache.File, gpu placement, v verdict) {
	// Times taken while threads are limited say nothing of the usual state.
	if v.Conditions = conditions(gpu); !v.passing && workers.Threads() == workers.Most() {
		content, _ := json.Marshal(v) // it is only strings and a boolean
		file.Write(content)
	}
}

// Choice says why "auto" put the model where it is, such as "it takes 21 ms on the CPU and 3.4 ms on the GPU".
// It is empty if the back end was named.
func (m *Model) Choice() string { return m.choice }

// Timed reports whether "auto" has timed the model on a GPU that worked, whichever back end it then chose.
func (m *Model) Timed() bool { return m.timed }

// decide times both back ends on the given inputs, and keeps the faster's plan. An error leaves the model undecided.
func (m *Model) decide(inputs []tensor.Tensor) error {
	source := m.runner.Source
	winner, v, err := race(source, &m.guard, inputs, m.place.accelerator(), m.place.gpu.Target(m.place.half).Emulated, time.Now)
	if err != nil {
		return err
	}
	// One request that is too large for the GPU, or is abandoned, must not settle where the rest run.
	if v.passing && (m.oversize() || m.guard.Stop.Load()) {
		winner.Close()
		return errors.New(v.Reason)
	}
	m.runner.Close()
	remember(verdictFile(source, m.place), m.place, v)
	m.timed = !v.passing
	if m.runner, m.choice, m.undecided = *winner, v.Reason, false; !v.UseGPU {
		m.place = onCPU
	}
	return nil
}

// likelyInputs are zeros, of the shapes that likelyShapes guesses. It returns nil if those are beyond the limits.
func likelyInputs(ports []*graph.Value) (inputs []tensor.Tensor) {
	for i, t := range likelyShapes(ports, 1) {
		if t.Shape.Check() != nil {
			return nil
		}
		inputs = append(inputs, tensor.New(ports[i].Type, t.Shape))
	}
	return inputs
}
