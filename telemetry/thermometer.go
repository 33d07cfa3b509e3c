// Package telemetry measures a device: its heat, its power, its memory and its models' latency.
package telemetry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"edged/telemetry/internal/sysfs"
)

const (
	marginC       = 5 // between a Thermometer's limit and the board's own throttling
	discoverEvery = 10 * time.Second
	// A case warms far less than a die, so its distance from its limit means little until it is this small.
	nearChassisLimitC = 3

	// Firmware without a real sensor reports this, and no die is that much hotter than its neighbours.
	placeholderC, implausibleGapC = 100, 20
	// Any other value is stuck if it holds this long while a neighbour moves this far.
	stuckAfter, movedC = 2 * time.Minute, 8
)

// Temperature is one sensor's reading and the limit that applies to it.
type Temperature struct {
	Sensor          string
	Celsius, LimitC float64
}

// Thermometer follows the temperature sensors of one board. It is for one goroutine.
type Thermometer struct {
	root            string
	limitC, marginC float64
	read            func(path string) (float64, bool)

	discovered time.Time
	layout     sysfs.Layout
	zones      []*zone
}

type zone struct {
	sysfs.Sensor
	probe
	first           time.Time // of its readings
	lowest, highest float64
	stuck           bool
}

// NewThermometer reads the tree at sysfsRoot, normally /sys. Each sensor's limit is 5 °C
// below where the board throttles, unless a limitC other than zero replaces them all.
func NewThermometer(sysfsRoot string, limitC float64) *Thermometer {
	return &Thermometer{root: sysfsRoot, limitC: limitC, marginC: marginC, read: sysfs.Celsius}
}

// Read returns the sensor nearest its limit, or false if none answers.
// A sensor that blocks delays it once, by a tenth of a second.
func (t *Thermometer) Read(now time.Time) (hottest Temperature, ok bool) {
	if len(t.zones) == 0 && now.Sub(t.discovered) >= time.Second || now.Sub(t.discovered) >= discoverEvery {
		t.discover(now)
	}
	var probes []*probe
	for _, z := range t.zones {
		probes = append(probes, &z.probe)
	}
	sample(now, probes)

	answering := slices.DeleteFunc(slices.Clone(t.zones), func(z *zone) bool { return !z.note(now) })
	for _, z := range answering {
		if z.stuck = z.isStuck(now, answering); z.stuck {
			continue
		}
		celsius, _ := z.latest(now)
		limit := cmp.Or(t.limitC, z.ThrottleC-t.marginC)
		if z.Chassis && (t.limitC != 0 || celsius < limit-nearChassisLimitC) {
			continue
		}
		if !ok || celsius-limit > hottest.Celsius-hottest.LimitC {
			hottest, ok = Temperature{Sensor: z.Name, Celsius: celsius, LimitC: limit}, true
		}
	}
	return hottest, ok
}

func (t *Thermometer) discover(now time.Time) {
	known := map[sysfs.Sensor]*zone{}
	for _, z := range t.zones {
		known[z.Sensor] = z
	}
	t.zones, t.discovered, t.layout = nil, now, sysfs.Discover(t.root)
	for _, sensor := range t.layout.Sensors {
		fresh := &zone{Sensor: sensor, probe: probe{read: func() (float64, bool) { return t.read(sensor.Path) }}}
		t.zones = append(t.zones, cmp.Or(known[sensor], fresh))
	}
}

// Sensors lists the thermometers that the latest Read found and that answer, each with its own limit.
func (t *Thermometer) Sensors(now time.Time) (sensors []Temperature) {
	for _, z := range t.zones {
		if celsius, ok := z.latest(now); ok {
			sensors = append(sensors, Temperature{Sensor: z.Name, Celsius: celsius, LimitC: z.ThrottleC - t.marginC})
		}
	}
	return sensors
}

// ignored says which trips and sensors were not believed.
func (t *Thermometer) ignored() []string {
	notes := slices.Clone(t.layout.Ignored)
	for _, z := range t.zones {
		if z.stuck {
			notes = append(notes, fmt.Sprintf("ignoring the sensor %s, which is stuck at %g °C", z.Name, z.highest))
		}
	}
	return notes
}

// note widens the range of values seen, and reports whether the zone answers.
func (z *zone) note(now time.Time) bool {
	celsius, ok := z.latest(now)
	if ok && z.first.IsZero() {
		z.first, z.lowest, z.highest = now, celsius, celsius
	} else if ok {
		z.lowest, z.highest = min(z.lowest, celsius), max(z.highest, celsius)
	}
	return ok
}

// isStuck needs another sensor's word, so a board's only sensor is always believed.
func (z *zone) isStuck(now time.Time, neighbours []*zone) bool {
	return z.lowest == z.highest && slices.ContainsFunc(neighbours, func(other *zone) bool {
		return z.highest == placeholderC && other.lowest <= placeholderC-implausibleGapC ||
			now.Sub(z.first) >= stuckAfter && other.highest-other.lowest >= movedC
	})
}
