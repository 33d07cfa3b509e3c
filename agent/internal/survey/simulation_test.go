package survey

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edged/internal/protocol/boardreport"
	"edged/internal/testenv"
	"edged/telemetry"
)

func TestMain(m *testing.M) {
	serveProbeIfAsked()
	testenv.RunWithoutLeaks(m)
}

const physicsStep = 0.02

type node struct{ riseC, seconds float64 }

// simulated is a board, its sensors and its probes, in virtual time.
type simulated struct {
	idleC, limitC            float64
	nodes                    []node
	leftoverC                float64 // in the last node, at the start
	delay, quantumC, noiseC  float64
	updateEvery              float64 // of the sensor
	gpuPower                 float64 // as a multiple of the CPU's
	lostAt, frozenAt         float64 // zero for never
	noSensor, noGPU, metered bool
	throttlesAtC             float64
	// behave may change what a probe does for a request, and returns how many seconds of work that takes.
	behave func(p *simulatedProbe, r request, result *reply) float64

	mu      sync.Mutex
	random  *rand.Rand
	began   time.Time
	power   float64
	state   []float64
	history []float64 // of the true temperature, at each step
	powers  []float64
	shown   point
	peakC   float64
	alive   int
}

func pi5() *simulated {
	return &simulated{idleC: 50, limitC: 80, nodes: []node{{12, 5}, {22, 95}}, delay: 0.7, quantumC: 0.55, noiseC: 0.3}
}

// advance brings the physics up to now. The caller holds the lock.
func (b *simulated) advance() (now float64) {
	now = time.Since(b.began).Seconds()
	for float64(len(b.history))*physicsStep <= now {
		celsius := b.idleC
		for i, n := range b.nodes {
			b.state[i] += (n.riseC*b.power - b.state[i]) * (1 - math.Exp(-physicsStep/n.seconds))
			celsius += b.state[i]
		}
		b.history = append(b.history, celsius)
		b.powers = append(b.powers, b.power)
		b.peakC = max(b.peakC, celsius)
	}
	return now
}

func (b *simulated) draw(power float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.advance()
	b.power = power
}

func (b *simulated) Read(now time.Time, limitC float64) telemetry.Reading {
	b.mu.Lock()
	at := b.advance()
	// For 3 s, telemetry repeats the last reading of a sensor that has stopped answering.
	stale := b.frozenAt > 0 && at > b.frozenAt || b.lostAt > 0 && at > b.lostAt
	if !stale && (at-b.shown.at >= b.updateEvery || b.shown.celsius == 0) {
		celsius := b.history[int(max(at-b.delay, 0)/physicsStep)] + b.noiseC*b.random.NormFloat64()
		quantum := cmp.Or(b.quantumC, 0.001)
		b.shown = point{at, quantum * math.Round(celsius/quantum)}
	}
	r := telemetry.Reading{Board: "Simulated", MemoryTotalBytes: 4 << 30, MemoryAvailableBytes: 3 << 30}
	r.Throttled = b.throttlesAtC > 0 && b.history[len(b.history)-1] > b.throttlesAtC
	if b.metered {
		r.Watts = new(3 + 5*b.power)
		r.PowerSensor = "PMIC"
	}
	b.mu.Unlock()
	for _, t := range b.Sensors(now) {
		t.LimitC = cmp.Or(limitC, t.LimitC)
		r.Temperature = &t
	}
	return r
}

func (b *simulated) Sensors(now time.Time) []telemetry.Temperature {
	if b.noSensor || b.lostAt > 0 && now.Sub(b.began).Seconds() > b.lostAt+3 {
		return nil
	}
	return []telemetry.Temperature{{Sensor: "cpu-thermal", Celsius: b.shown.celsius, LimitC: b.limitC}}
}

type simulatedProbe struct {
	board              *simulated
	backend, precision string
	drift              float64
	crashed            bool
	requests           chan request
	results            chan reply
	pauses             chan bool
	killed             chan struct{}
	gone               chan struct{}
}

func (b *simulated) launch(string) (child, error) {
	p := &simulatedProbe{board: b, requests: make(chan request, 1), results: make(chan reply, 8), pauses: make(chan bool),
		killed: make(chan struct{}), gone: make(chan struct{})}
	b.alive++
	go p.live()
	return p, nil
}

func (p *simulatedProbe) send(r request)        { p.requests <- r }
func (p *simulatedProbe) replies() <-chan reply { return p.results }
func (p *simulatedProbe) cause() string         { return "signal: segmentation fault" }

func (p *simulatedProbe) setPaused(paused bool) {
	select {
	case p.pauses <- paused:
	case <-p.gone:
	}
}

func (p *simulatedProbe) kill() {
	close(p.killed)
	<-p.gone
	p.board.alive--
}

func (p *simulatedProbe) live() {
	defer close(p.gone)
	defer close(p.results)
	defer p.board.draw(0)
	var result reply
	var left time.Duration
	var power float64
	for busy, paused := false, false; ; {
		var done <-chan time.Time
		p.board.draw(0)
		if busy && !paused {
			done = time.After(left)
			p.board.draw(power)
		}
		since := time.Now()
		select {
		case <-p.killed:
			return
		case r := <-p.requests:
			result, left, power = p.plan(r)
			busy = true
		case paused = <-p.pauses:
			if done != nil {
				left -= time.Since(since)
			}
		case <-done:
			if p.crashed {
				return
			}
			p.results <- result
			busy = false
		}
	}
}

// The seconds that an answer takes.
const cpuAnswer, gpuAnswer = 0.025925, 0.01037

func (p *simulatedProbe) plan(r request) (result reply, takes time.Duration, power float64) {
	seconds, power := 0.03, 0.4
	switch r.Step {
	case describeCPU:
		result.ReferenceRate = 1e9
	case describeGPU:
		result.Backend = boardreport.Backend{Name: boardreport.Vulkan, Device: "a GPU"}
		if p.board.noGPU {
			result.Error = "no Vulkan loader"
		}
	case generate:
		seconds = 1
		result = reply{MultiplyAdds: 1e9, PromptMultiplyAdds: 1e9, FileBytes: 1e6}
	case open, openLoad, check:
		if r.Step != check {
			p.backend = map[string]string{"cpu": "cpu", "vulkan": "vulkan", "auto": "vulkan"}[r.Backend]
			seconds, power = 0.5, 0.8
		}
		p.precision = cmp.Or(r.Precision, p.precision, "fp32")
		result = reply{Backend: boardreport.Backend{Name: p.backend, Device: "a device"}, Precision: p.precision, Deviation: 1e-6}
	case answer, prompt:
		seconds, power = 4*cpuAnswer, 1
		result = reply{Answers: 4, Seconds: seconds}
		if p.backend == boardreport.Vulkan {
			result.Answers = 10
			power = cmp.Or(p.board.gpuPower, 1)
		}
	}
	if p.board.behave != nil {
		seconds = cmp.Or(p.board.behave(p, r, &result), seconds)
	}
	return result, time.Duration(seconds * float64(time.Second)), power
}

// report runs a whole survey of the board, and checks what must hold of any.
func (b *simulated) report(t *testing.T, options Options, interruptAfter time.Duration) (r *boardreport.Report) {
	t.Helper()
	options.Duration = cmp.Or(options.Duration, 5*time.Minute)
	options.SysfsRoot = "/sys"
	synctest.Test(t, func(t *testing.T) {
		b.began = time.Now()
		b.random = rand.New(rand.NewPCG(uint64(b.idleC*1000), 1))
		b.state = make([]float64, len(b.nodes))
		b.state[len(b.nodes)-1] = b.leftoverC
		limit := cmp.Or(interruptAfter, time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		var err error
		if r, err = run(ctx, options, planFor(options.Duration), b, b.launch); err != nil {
			t.Fatal(err)
		}
		if took := time.Since(b.began); took > min(options.Duration, limit) || b.alive != 0 {
			t.Errorf("it took %s, and left %d probes", took, b.alive)
		}
	})
	return reread(t, r)
}
