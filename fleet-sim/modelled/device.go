// Package modelled stands in for a board and its inference, where a simulation is too large or too long to run real ones.
// Its figures are invented. They have the spread, drift and outliers that telemetry has, and say nothing of real hardware.
package modelled

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/answers"
	"edged/telemetry/meter"
)

// Board is a kind of hardware.
type Board struct {
	Name, GPU, Arch string
	MemoryBytes     uint64
	latencyMs       float64 // the median, for the best variant
	spread          float64 // of the logarithm of latency
	busyC, watts    float64
}

// Boards are the kinds that a mixed fleet has.
var Boards = []Board{
	{"Raspberry Pi 5 (simulated)", "", "arm64", 8 << 30, 46, 0.10, 62, 7},
	{"Jetson Orin Nano (simulated)", "Orin", "arm64", 8 << 30, 9, 0.16, 56, 11},
	{"Raspberry Pi 4 (simulated)", "", "arm64", 2 << 30, 120, 0.12, 66, 5},
	{"Laptop (simulated)", "Integrated", "amd64", 16 << 30, 14, 0.30, 58, 18},
}

const (
	usualLimitC, throttleC = 75, 85
	stepUpBelowC           = 5 // under the limit
	fallbackSpeed          = 0.45
	fallbackCoolingC       = 7
	heatLag                = 40 * time.Second
	wanderLag              = 3 * time.Minute
	// Even a healthy device has these.
	usualErrorShare, outlierShare = 0.001, 0.005
	usualCrashGap                 = 48 * time.Hour
	faultyCrashGap                = 15 * time.Second
	longestStep                   = time.Minute
)

// Device is safe for concurrent use. It moves on with the clock each time it is asked for a report.
type Device struct {
	Meter meter.Meter

	board  Board
	faults []Fault
	place  float64 // from 0 to 1 in the fleet, which decides the faults that reach it
	began  time.Time
	seed   uint64

	mu                  sync.Mutex
	random              *rand.Rand
	at                  time.Time
	models              []model
	settings            protocol.Settings
	rate, pace, offsetC float64 // its own: requests a second, share of the board's latency, and warmth
	load, drag, draught float64 // wander about zero
	celsius             float64
	steppedDown         bool
	scene               *Scene
	comparison          *comparison // nil but during shadow runs
}

type model struct {
	protocol.ModelReport
	variants []string
	recent   protocol.Sketch
	answers  *answers.Recorder
}

// New returns the nth device of a simulation. The same seed gives the same devices.
func New(n int, seed uint64, faults []Fault) *Device {
	random := rand.New(rand.NewPCG(seed, uint64(n)))
	d := &Device{board: Boards[n%len(Boards)], faults: faults, place: Place(n), began: time.Now(), at: time.Now(), random: random,
		rate: 2 * math.Exp(0.5*random.NormFloat64()), pace: math.Exp(0.08 * random.NormFloat64()), offsetC: 3 * random.NormFloat64()}
	d.celsius = d.board.busyC + d.offsetC
	d.seed = seed
	d.scene = NewScene(n, seed)
	return d
}

// Serve switches a model to a release with these variants, best first. With none, it drops the model.
func (d *Device) Serve(name, version, digest string, variants []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.advance()
	if d.models = slices.DeleteFunc(d.models, func(m model) bool { return m.Name == name }); len(variants) > 0 {
		d.models = append(d.models, model{ModelReport: protocol.ModelReport{Name: name, Version: version, Digest: digest, Backend: "modelled"}, variants: variants})
		d.models[len(d.models)-1].answers = d.newRecorder(name, version)
		d.Meter.Event("update", name+" "+version+" serves")
	}
	d.chooseVariants()
}

// Apply takes the fleet's settings.
func (d *Device) Apply(settings protocol.Settings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settings = settings
	d.chooseVariants()
}

// Silent reports whether a fault has cut the device off.
func (d *Device) Silent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.effect(Silent) > 0
}

func (d *Device) effect(kind string) (amount float64) {
	for _, f := range d.faults {
		if f.Kind == kind && f.Reaches(d.place, time.Since(d.began)) &&
			(f.Version == "" || slices.ContainsFunc(d.models, func(m model) bool { return m.Version == f.Version })) {
			if kind == Warming {
				f.Amount *= (time.Since(d.began) - f.At).Hours()
			}
			amount += f.Amount
		}
	}
	return amount
}

func (d *Device) limitC() float64 {
	if d.settings.LimitC > 0 {
		return d.settings.LimitC
	}
	return usualLimitC
}

// Report returns the device's state.
func (d *Device) Report() protocol.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.advance()
	used := float64(d.board.MemoryBytes) * (0.2 + 0.02*d.load + 0.06*float64(min(len(d.models), 8)))
	report := protocol.Report{TemperatureC: new(math.Round(10*d.celsius) / 10), MemoryUsedBytes: uint64(used) &^ 0xfff, MemoryTotalBytes: d.board.MemoryBytes,
		Models: []protocol.ModelReport{}, Vitals: protocol.Vitals{Version: "modelled", Arch: d.board.Arch, Board: d.board.Name, GPU: d.board.GPU, LimitC: new(d.limitC()),
			Throttled: d.celsius > throttleC, PowerW: new(math.Round(10*d.board.watts*(1+0.08*d.load)) / 10), DiskFreeBytes: 21 << 30, DiskTotalBytes: 29 << 30}}
	for _, m := range d.models {
		quantile := func(q float64) float64 { return math.Round(100*m.recent.QuantileMs(q)) / 100 }
		m.LatencyP50Ms, m.LatencyP90Ms, m.LatencyP99Ms = quantile(0.5), quantile(0.9), quantile(0.99)
		report.Models = append(report.Models, m.ModelReport)
	}
	return report
}

func (d *Device) advance() {
	step := min(time.Since(d.at), longestStep)
	if step < 50*time.Millisecond {
		return
	}
	d.at = time.Now()
	kept := math.Exp(-float64(step) / float64(wanderLag))
	for _, wandering := range []*float64{&d.load, &d.drag, &d.draught} {
		*wandering = kept**wandering + math.Sqrt(1-kept*kept)*d.random.NormFloat64()
	}
	targetC := d.board.busyC + d.offsetC + d.load + 0.5*d.draught + d.effect(Hotter) + d.effect(Warming)
	if d.steppedDown {
		targetC -= fallbackCoolingC
	}
	d.celsius += (targetC - d.celsius) * (1 - math.Exp(-float64(step)/float64(heatLag)))
	for i := range d.models {
		d.answer(&d.models[i], step)
	}
	if hot := d.celsius >= d.limitC(); hot || d.celsius < d.limitC()-stepUpBelowC {
		d.steppedDown = hot
		d.chooseVariants()
	}
}

func (d *Device) answer(m *model, step time.Duration) {
	medianMs := d.board.latencyMs * d.pace * (1 + 0.03*d.drag) * (1 + 0.004*(d.celsius-d.board.busyC)) * (1 + d.effect(Slower)/100)
	if m.Variant != m.variants[0] {
		medianMs *= fallbackSpeed
	}
	failing, crashGap := usualErrorShare+d.effect(Errors)/100, usualCrashGap
	if d.effect(Crash) > 0 {
		crashGap = faultyCrashGap
	}
	source := meter.Source{Model: m.Name, Version: m.Version, Variant: m.Variant, Fallback: m.Fallback}
	if d.random.Float64() < float64(step)/float64(crashGap) {
		m.Restarts++
		d.Meter.Event("worker", m.Name+": the worker crashed")
	}
	if m.recent.Count() > 200 {
		m.recent = nil
	}
	requests := int(d.rate*math.Exp(0.25*d.load)*step.Seconds() + d.random.Float64())
	if m == &d.models[0] {
		detector := d.detector(m.Version)
		for left := requests - 1; left >= 0; left-- {
			d.look(detector, d.at.Add(-step*time.Duration(left)/time.Duration(requests)))
		}
	}
	for range requests {
		ms, failed := medianMs*math.Exp(d.board.spread*d.random.NormFloat64()), d.random.Float64() < failing
		if d.random.Float64() < outlierShare {
			ms *= 2 + 3*d.random.Float64()
		}
		took := time.Duration(ms * float64(time.Millisecond))
		d.Meter.Request(source, took, failed)
		if m.Requests++; failed {
			m.Errors++
		} else {
			m.recent.Add(took, 1)
		}
	}
}

func (d *Device) chooseVariants() {
	for i := range d.models {
		m := &d.models[i]
		was, why := m.Variant, "the board has cooled"
		m.Variant, m.Fallback = m.variants[0], false
		if pin := d.settings.Pins[m.Name]; slices.Contains(m.variants, pin) {
			m.Variant, why = pin, "the fleet pinned it"
		} else if d.steppedDown && len(m.variants) > 1 {
			m.Variant, m.Fallback, why = m.variants[1], true, "the board reached its limit"
		}
		if was != "" && was != m.Variant {
			d.Meter.Event("governor", m.Name+" switched to "+m.Variant+": "+why)
		}
	}
}
