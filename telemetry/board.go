package telemetry

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"edged/telemetry/internal/sysfs"
)

const (
	// Batteries sit on slow buses, and only throttling, its cause and the power drawn are urgent.
	gaugesEvery         = 2 * time.Second
	discoverGaugesEvery = time.Minute
)

// Reading is everything that a board says of itself at one moment. A nil field has no sensor.
type Reading struct {
	Board       string
	Temperature *Temperature // whose limit is the very point where the board throttles

	Throttled, UnderVoltage, OnBattery bool
	Watts, BatteryPercent, GPUPercent  *float64

	// PowerSensor is the kind that gave Watts. Figures from two kinds cover different parts of the board.
	PowerSensor string
	// Joules adds Watts up over the Board's life. It is nil when Watts is.
	Joules *float64

	MemoryAvailableBytes, MemoryTotalBytes uint64   // zero if unknown
	MemoryStallPercent                     *float64 // of the last 10 s, in which some task waited for memory

	Ignored        []string // the trip points and sensors that were not believed, in plain words
	FirmwareUnread bool     // a Raspberry Pi's firmware cannot be asked whether it throttles
	MemoryError    error
}

// Board follows all the sensors of one board. It is for one goroutine.
type Board struct {
	thermometer *Thermometer
	proc        string
	firmware    sysfs.Firmware

	gauges              []*gauge
	discovered, sampled time.Time
	memory              Reading

	joules  float64
	metered time.Time // of the latest Read that had a power
}

type gauge struct {
	sysfs.Gauge
	probe
}

// NewBoard reads the tree at sysfsRoot, normally /sys, and the folders dev and proc beside it.
// If no proc is there, it reads /proc.
func NewBoard(sysfsRoot string) *Board {
	beside := filepath.Dir(filepath.Clean(sysfsRoot))
	b := &Board{thermometer: NewThermometer(sysfsRoot, 0), proc: filepath.Join(beside, "proc"), firmware: sysfs.Mailbox(filepath.Join(beside, "dev"))}
	b.thermometer.marginC = 0
	if _, _, err := readMeminfo(b.proc); err != nil {
		b.proc = "/proc"
	}
	return b
}

// Read samples the sensors. A limitC other than zero replaces the board's own limits.
// A sensor that blocks delays it once, by a tenth of a second.
func (b *Board) Read(now time.Time, limitC float64) Reading {
	b.thermometer.limitC = limitC
	temperature, answers := b.thermometer.Read(now)
	b.sampleGauges(now)

	r, board := b.memory, b.thermometer.layout.Board
	r.Board = board.Name
	r.Ignored = b.thermometer.ignored()
	if answers {
		r.Temperature = &temperature
	}
	r.Throttled, r.UnderVoltage, r.OnBattery = b.raised(now, sysfs.Throttled), b.raised(now, sysfs.UnderVoltage), b.raised(now, sysfs.Discharging)
	r.BatteryPercent, r.GPUPercent = b.first(now, sysfs.BatteryPercent), b.first(now, sysfs.GPUPercent)
	b.meterPower(now, &r)
	r.FirmwareUnread = board.Family == sysfs.Pi && b.first(now, sysfs.Throttled) == nil
	return r
}

// Sensors lists the thermometers that answered the latest Read, each with the board's own limit for it.
func (b *Board) Sensors(now time.Time) []Temperature { return b.thermometer.Sensors(now) }

// meterPower lets a reading stand for the time since the one before, which is exact for an energy counter.
func (b *Board) meterPower(now time.Time, r *Reading) {
	for _, g := range b.gauges {
		watts, ok := g.latest(now)
		if !ok || g.Quantity != sysfs.Watts {
			continue
		}
		if !b.metered.IsZero() {
			b.joules += watts * now.Sub(b.metered).Seconds()
		}
		b.metered = now
		r.Watts = &watts
		r.Joules = new(b.joules)
		r.PowerSensor = g.Kind()
		return
	}
	b.metered = time.Time{}
}

// Memory returns the bytes that can be had without swapping at this moment, and the
// bytes that there are, within any cgroup's limit. Unlike Read, it is safe for concurrent use.
func (b *Board) Memory() (available, total uint64, err error) {
	return availableIn(b.proc, b.thermometer.root)
}

func (b *Board) sampleGauges(now time.Time) {
	if now.Sub(b.discovered) >= discoverGaugesEvery {
		b.discoverGauges(now)
	}
	all := now.Sub(b.sampled) >= gaugesEvery
	var due []*probe
	for _, g := range b.gauges {
		if all || g.Quantity == sysfs.Throttled || g.Quantity == sysfs.UnderVoltage || g.Quantity == sysfs.Watts {
			due = append(due, &g.probe)
		}
	}
	sample(now, due)
	if !all {
		return
	}
	b.sampled, b.memory = now, Reading{MemoryStallPercent: readMemoryStall(b.proc)}
	b.memory.MemoryAvailableBytes, b.memory.MemoryTotalBytes, b.memory.MemoryError = b.Memory()
}

func (b *Board) discoverGauges(now time.Time) {
	known := b.gauges
	b.gauges, b.discovered = nil, now
	for _, found := range sysfs.Gauges(b.thermometer.root, b.thermometer.layout.Board, b.firmware) {
		var same *gauge
		if i := slices.IndexFunc(known, func(g *gauge) bool { return g.Quantity == found.Quantity && g.Source == found.Source }); i >= 0 {
			same = known[i]
		}
		b.gauges = append(b.gauges, cmp.Or(same, &gauge{found, probe{read: found.Read}}))
	}
}

func (b *Board) first(now time.Time, quantity sysfs.Quantity) *float64 {
	for _, g := range b.gauges {
		if value, ok := g.latest(now); ok && g.Quantity == quantity {
			return &value
		}
	}
	return nil
}

func (b *Board) raised(now time.Time, quantity sysfs.Quantity) bool {
	return slices.ContainsFunc(b.gauges, func(g *gauge) bool {
		value, ok := g.latest(now)
		return ok && g.Quantity == quantity && value != 0
	})
}
