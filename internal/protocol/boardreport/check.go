package boardreport

import (
	"errors"
	"fmt"
)

// No board comes near these bounds, and within them no arithmetic on a report overflows.
const (
	maxCount               = 1 << 50
	minSeconds, maxSeconds = 1e-9, 1e6
	minCelsius, maxCelsius = -100, 300
	maxRiseC               = 10_000
	maxAmount              = 1e12
	maxNodes               = 4
)

// checker keeps the first number that is out of range.
type checker struct{ err error }

func (c *checker) between(name string, value, low, high float64) {
	if c.err == nil && (value < low || value > high) {
		c.err = fmt.Errorf("its %s is %g, which is not within %g to %g", name, value, low, high)
	}
}

func (c *checker) count(name string, value int64) { c.between(name, float64(value), 0, maxCount) }

func (c *checker) celsius(name string, value float64) { c.between(name, value, minCelsius, maxCelsius) }

func (c *checker) estimate(name string, e Estimate, low, high float64) {
	c.between(name, e.Value, low, high)
	c.between(name+".low", e.Low, low, e.Value)
	c.between(name+".high", e.High, e.Value, high)
}

func (r *Report) check() error {
	if r.Board.Architecture == "" {
		return errors.New("it has no board.architecture")
	}
	c := &checker{}
	c.count("board.cores", int64(r.Board.Cores))
	c.count("board.memory_bytes", r.Board.MemoryBytes)
	c.count("board.available_bytes", r.Board.AvailableBytes)
	for _, run := range r.Runs {
		c.run(run)
	}
	c.heat(r.Heat)
	return c.err
}

func (c *checker) run(run Run) {
	c.between("runs.compile_seconds", run.CompileSeconds, 0, maxSeconds)
	c.count("runs.weight_bytes", run.WeightBytes)
	c.count("runs.host_bytes", run.HostBytes)
	c.count("runs.gpu_bytes", run.GPUBytes)
	c.work("runs", run.Work)
	if run.Prompt != nil {
		c.work("runs.prompt", *run.Prompt)
	}
}

func (c *checker) work(name string, w Work) {
	c.count(name+".multiply_adds", w.MultiplyAdds)
	c.between(name+".joules", w.Joules, 0, maxAmount)
	if w.BestSeconds != 0 {
		c.between(name+".best_seconds", w.BestSeconds, minSeconds, maxSeconds)
	}
	if w.Seconds != 0 {
		c.between(name+".seconds", w.Seconds, minSeconds, maxSeconds)
		c.between(name+".multiply_adds", float64(w.MultiplyAdds), 1, maxCount)
	}
}

func (c *checker) heat(h Heat) {
	c.celsius("heat.throttle_c", h.ThrottleC)
	c.celsius("heat.limit_c", h.LimitC)
	c.between("heat.load_seconds", h.LoadSeconds, 0, maxSeconds)
	c.between("heat.first_rate", h.FirstRate, 0, maxAmount)
	c.between("heat.last_rate", h.LastRate, 0, maxAmount)
	c.between("heat.idle_watts", h.IdleWatts, 0, maxAmount)
	c.between("heat.load_watts", h.LoadWatts, 0, maxAmount)
	for _, s := range h.Samples {
		c.between("heat.samples.t", s.Seconds, 0, maxSeconds)
		c.celsius("heat.samples.c", s.Celsius)
		c.between("heat.samples.load", s.Load, 0, 1)
	}
	if h.Model != nil {
		c.thermal(*h.Model)
	}
}

func (c *checker) thermal(t Thermal) {
	const minConstant, maxDelay, maxSensorError = 0.01, 600, 50
	c.celsius("heat.model.idle_c", t.IdleC)
	c.between("number of heat.model.nodes", float64(len(t.Nodes)), 1, maxNodes)
	for _, node := range t.Nodes {
		c.estimate("heat.model.nodes.rise_c", node.RiseC, 0, maxRiseC)
		c.estimate("heat.model.nodes.seconds", node.Seconds, minConstant, maxSeconds)
	}
	c.between("heat.model.delay_seconds", t.DelaySeconds, 0, maxDelay)
	c.between("heat.model.quantum_c", t.QuantumC, 0, maxSensorError)
	c.between("heat.model.noise_c", t.NoiseC, 0, maxSensorError)
	c.estimate("heat.model.steady_c", t.SteadyC, minCelsius, maxCelsius+maxNodes*maxRiseC)
	c.estimate("heat.model.sustained_rate", t.SustainedRate, 0, maxAmount)
}
