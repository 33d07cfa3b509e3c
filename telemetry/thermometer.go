// Package telemetry measures a device: its heat, its memory and its models' latency.
package telemetry

import (
	"cmp"
	"sync"
	"time"

	"edged/telemetry/internal/sysfs"
)

const (
	marginC       = 5 // between the limit and the board's own throttling
	readPatience  = 100 * time.Millisecond
	staleAfter    = 3 * time.Second // a failed read repeats the last good one this long
	discoverEvery = 10 * time.Second
)

// Temperature is one sensor's reading and the limit that applies to it.
type Temperature struct {
	Sensor          string
	Celsius, LimitC float64
}

// Thermometer follows the sensors of one board. It is for one goroutine.
type Thermometer struct {
	root       string
	limitC     float64
	read       func(path string) (float64, bool)
	discovered time.Time

	mu     sync.Mutex // for the probes' fields
	probes []*probe
}

type probe struct {
	sysfs.Sensor
	reading bool
	celsius float64
	at      time.Time
}

// NewThermometer reads the tree at sysfsRoot, normally /sys. A limitC other
// than zero replaces the board's own limits.
func NewThermometer(sysfsRoot string, limitC float64) *Thermometer {
	return &Thermometer{root: sysfsRoot, limitC: limitC, read: sysfs.Celsius}
}

// Read returns the sensor nearest its limit, or false if none answers.
// A sensor that blocks delays it once, by a tenth of a second.
func (t *Thermometer) Read(now time.Time) (hottest Temperature, ok bool) {
	if len(t.probes) == 0 || now.Sub(t.discovered) >= discoverEvery {
		t.discover(now)
	}
	t.sample(now)

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.probes {
		if p.at.IsZero() || now.Sub(p.at) > staleAfter {
			continue
		}
		limit := cmp.Or(t.limitC, p.ThrottleC-marginC)
		if !ok || p.celsius-limit > hottest.Celsius-hottest.LimitC {
			hottest, ok = Temperature{Sensor: p.Name, Celsius: p.celsius, LimitC: limit}, true
		}
	}
	return hottest, ok
}

func (t *Thermometer) discover(now time.Time) {
	known := map[sysfs.Sensor]*probe{}
	for _, p := range t.probes {
		known[p.Sensor] = p
	}
	t.probes, t.discovered = nil, now
	for _, sensor := range sysfs.Discover(t.root) {
		t.probes = append(t.probes, cmp.Or(known[sensor], &probe{Sensor: sensor}))
	}
}

// sample reads each sensor on its own goroutine, since a driver can block in
// the kernel whatever the flags. A sensor still stuck is not asked again.
func (t *Thermometer) sample(now time.Time) {
	done := make(chan struct{}, len(t.probes))
	waiting := 0
	t.mu.Lock()
	for _, p := range t.probes {
		if p.reading {
			continue
		}
		p.reading = true
		waiting++
		go func() {
			celsius, ok := t.read(p.Path)
			t.mu.Lock()
			defer t.mu.Unlock()
			if p.reading = false; ok {
				p.celsius, p.at = celsius, now
			}
			done <- struct{}{}
		}()
	}
	t.mu.Unlock()

	timeout := time.After(readPatience)
	for range waiting {
		select {
		case <-done:
		case <-timeout:
			return
		}
	}
}
