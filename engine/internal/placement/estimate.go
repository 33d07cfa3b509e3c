package placement

import (
	"fmt"
	"maps"
	"runtime"

	"edged/engine/internal/budget"
	"edged/engine/internal/cpu"
	"edged/engine/internal/format"
	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/plan"
)

// FitOptions are engine.FitOptions.
type FitOptions struct {
	DecoderOptions
	Shapes map[string][]int
	Board  string
}

// Footprint is engine.Footprint.
type Footprint struct {
	Weights, Activations, Cache int64
	Overhead                    int64
	Loading                     int64
	Kernels                     int64
}

func (f Footprint) peak() int64 {
	return f.Weights + f.Activations + f.Cache + f.Kernels + f.Overhead + f.Loading
}

// Estimate is engine.Estimate.
type Estimate struct {
	Backend, Device, Precision string
	Choice, Overflow           string
	Host, GPU                  Footprint
	Unified                    bool
	GPUBudget                  int64
	BoardMemory                int64
}

const (
	// processBytes is the program itself, with Go's runtime.
	processBytes = 19 * mib
	// leastHeapBytes is how far Go lets a heap grow before it first collects.
	leastHeapBytes = 4 * mib
)

// estimator is an Estimate in the making.
type estimator struct {
	Estimate
	options FitOptions
	place   Placement
	kernels *kernel.Set
	cores   int
	driver  driverCosts // zero if none is loaded
	// needsTrial says that the model is to be timed on the other back end too, and that this is not yet counted.
	needsTrial bool
	isTrial    bool // it estimates only that timing
}

// Fit estimates a model's memory by taking it through the passes and the planners, without reading its weights.
func Fit(path string, options FitOptions) (Estimate, error) {
	options.Options = options.forFile(path)
	e, err := newEstimator(options)
	if err != nil {
		return Estimate{}, err
	}
	blank := *e
	err = e.addModel(path)
	if err == nil && e.needsTrial {
		err = e.addTrial(blank, path)
	}
	if err != nil {
		return Estimate{}, fmt.Errorf("%s: %w", path, err)
	}
	e.Backend = e.place.Backend()
	e.Precision = e.place.Precision()
	e.Overflow = e.place.Overflow()
	if options.Board == "" {
		e.Device = e.place.Device()
	}
	if e.place == onCPU {
		e.Unified = false
	} else {
		e.GPUBudget = int64(e.place.gpu.Bytes)
	}
	return e.Estimate, nil
}

func newEstimator(options FitOptions) (_ *estimator, err error) {
	options.DecoderOptions, err = options.checked()
	if err != nil {
		return nil, err
	}
	e := &estimator{options: options}
	if options.Board == "" {
		err = e.onThisDevice()
	} else {
		err = e.onBoard()
	}
	e.Host.Overhead = processBytes + e.driver.opened
	return e, err
}

func (e *estimator) onThisDevice() (err error) {
	e.kernels = kernel.Best()
	e.cores = runtime.GOMAXPROCS(0)
	e.place, err = offered(e.options.Options)
	if e.place != onCPU {
		e.Unified = e.place.gpu.Device.Unified()
		e.driver = costsOf(e.place.gpu.Device)
	}
	return err
}

func (e *estimator) onBoard() error {
	b, err := findBoard(e.options.Board)
	if err != nil {
		return err
	}
	e.kernels = b.kernels()
	e.cores = b.cores
	e.place = b.offered(e.options.Options)
	if e.place != onCPU {
		e.driver = b.driver
	}
	e.Device = b.name
	e.Unified = true
	e.BoardMemory = int64(b.memoryGiB) << 30
	return nil
}

func (e *estimator) addModel(path string) error {
	f, err := format.Of(path)
	if err != nil {
		return err
	}
	if f.OpenWeights != nil {
		return e.addDecoder(path)
	}
	return e.addGraph(path)
}

// heed moves to the back end that a verdict names, or in a trial to the other, and reports whether the model has yet to be timed.
func (e *estimator) heed(v verdict) (untimed bool) {
	e.Choice = v.Reason
	if e.isTrial {
		v.UseGPU = !v.UseGPU
	}
	e.place = e.place.after(v)
	return v.basis == guess
}

// addTrial counts the timing of the back end that is expected to lose. trial is the estimator as it was before the model was added.
func (e *estimator) addTrial(trial estimator, path string) error {
	trial.isTrial = true
	if err := trial.addModel(path); err != nil {
		return err
	}
	e.Host.Overhead = max(e.Host.Overhead, trial.Host.Overhead)
	e.Host.Loading += max(trial.pool()-e.pool(), 0)
	return nil
}

// pool is the peak of the host's memory.
func (e *estimator) pool() int64 {
	if e.Unified {
		return e.Host.peak() + e.GPU.peak()
	}
	return e.Host.peak()
}

// packing is the bytes of the weights that the host holds in a back end's order, and of the largest layer's.
type packing struct {
	packed, largest int64
	driverWork
}

// addPlans counts what stays once optimised graphs are compiled. They share the weights and the state of the first.
// kept is the constants that stay beside them.
func (e *estimator) addPlans(graphs []*graph.Graph, layout budget.Layout, kept holdings) (p packing) {
	if e.place != onCPU {
		need := budget.Work{Target: e.place.gpu.Target, Graphs: graphs}.Need(layout)
		e.GPU.Weights = int64(need.Weights)
		e.GPU.Cache = int64(need.Cache)
		// Plans that would pass the budget push others out.
		e.GPU.Activations = int64(min(need.AllWorking-idleRecordings(need, e.place.gpu), e.place.gpu.Bytes-need.Weights-need.Cache))
		p.packed = int64(need.Streamed)
		p.driverWork = e.addDriver(need, e.place.gpu)
	}
	for i, g := range graphs {
		onHost, _ := plan.Parts(g, e.place.refuser(g, layout))
		for _, part := range onHost {
			size := cpu.Measure(part, e.kernels)
			e.Host.Activations += int64(size.Working)
			if i > 0 {
				continue
			}
			e.Host.Cache += int64(size.State)
			kept = kept.with(size.Constants...)
			p.packed += int64(size.Packed)
			p.largest = max(p.largest, int64(size.LargestPacked))
		}
	}
	e.Host.Weights = kept.bytes() + p.packed
	return p
}

// refuser says which of a graph's nodes a layout leaves to the CPU. It is nil if they all run there.
func (p Placement) refuser(g *graph.Graph, layout budget.Layout) plan.Refuser {
	if p == onCPU {
		return nil
	}
	return layout.Apply(g, p.gpu.Target)
}

// holdings are constants by address, so that what several graphs share counts once.
type holdings map[*byte]int

func (h holdings) with(data ...[]byte) holdings {
	all := holdings{}
	maps.Copy(all, h)
	for _, d := range data {
		if len(d) > 0 {
			all[&d[0]] = max(all[&d[0]], len(d))
		}
	}
	return all
}

func (h holdings) bytes() (total int64) {
	for _, size := range h {
		total += int64(size)
	}
	return total
}

func (h holdings) largestNew(data [][]byte) (most int64) {
	for _, d := range data {
		if len(d) > 0 && h[&d[0]] == 0 {
			most = max(most, int64(len(d)))
		}
	}
	return most
}
