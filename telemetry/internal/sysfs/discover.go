package sysfs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	lowestTripC, highestTripC = 40, 125

	// A Jetson's passive trips below this only warn of a hot case.
	surfaceAlertC = 80
	// A sensor that publishes only where the board shuts down is held this far below it.
	belowCriticalC = 5
)

var (
	// These say nothing about the processor. A Jetson's PMIC-Die is a constant 100 °C.
	peripherals = []string{"pmic", "thermal-fan-est", "bat", "charger", "iwlwifi", "ath1", "mt79", "nvme", "drivetemp"}
	// Hwmon drivers of processors that may have no thermal zone.
	processorChips = []string{"coretemp", "k10temp", "zenpower", "amdgpu", "nouveau", "i915", "xe"}
)

// Sensor is one thermometer.
type Sensor struct {
	Name      string
	Path      string  // for Celsius
	ThrottleC float64 // where the board is expected to slow itself

	criticalC float64
}

// Layout is what a tree says of its board's heat.
type Layout struct {
	Board   Board
	Sensors []Sensor // those that follow the processor's heat
	Ignored []string // the nonsense that was found, in plain words
}

// Discover reads the tree at root.
func Discover(root string) Layout {
	l := Layout{Board: identify(root)}
	l.addThermalZones(root)
	var otherChips []Sensor
	for _, chip := range l.hwmonChips(root) {
		if slices.Contains(processorChips, chip.Name) {
			l.Sensors = append(l.Sensors, chip)
		} else {
			otherChips = append(otherChips, chip)
		}
	}
	// Other chips mostly repeat a thermal zone, without its trips.
	if len(l.Sensors) == 0 {
		l.Sensors = otherChips
	}
	l.fillThrottlePoints()
	return l
}

func (l *Layout) addThermalZones(root string) {
	for _, zone := range entries(filepath.Join(root, "class/thermal"), "thermal_zone*") {
		name := cmp.Or(text(filepath.Join(zone, "type")), filepath.Base(zone))
		if isPeripheral(name) {
			continue
		}
		sensor := Sensor{Name: name, Path: filepath.Join(zone, "temp")}
		for _, kind := range entries(zone, "trip_point_*_type") {
			path := strings.TrimSuffix(kind, "type") + "temp"
			switch strings.ToLower(text(kind)) {
			case "passive": // the highest counts, since lower ones may be mere alerts
				if degrees := l.trip(name, "passive", path); l.Board.Family != Jetson || degrees >= surfaceAlertC {
					sensor.ThrottleC = max(sensor.ThrottleC, degrees)
				}
			case "critical":
				sensor.criticalC = l.trip(name, "critical", path)
			}
		}
		l.Sensors = append(l.Sensors, sensor)
	}
}

// hwmonChips takes each chip's first input, which is the whole package's.
func (l *Layout) hwmonChips(root string) []Sensor {
	var sensors []Sensor
	for _, chip := range entries(filepath.Join(root, "class/hwmon"), "hwmon*") {
		name := cmp.Or(text(filepath.Join(chip, "name")), filepath.Base(chip))
		inputs := entries(chip, "temp?_input")
		if len(inputs) == 0 || isPeripheral(name) {
			continue
		}
		sensor := Sensor{Name: name, Path: inputs[0]}
		if name == "coretemp" { // only here is "crit" where throttling starts
			sensor.ThrottleC = l.trip(name, "critical", strings.TrimSuffix(inputs[0], "input")+"crit")
		}
		sensors = append(sensors, sensor)
	}
	return sensors
}

// fillThrottlePoints gives a sensor with no trip the lowest trip on the board, or the board's usual one.
func (l *Layout) fillThrottlePoints() {
	assumed := 0.0
	for _, s := range l.Sensors {
		if s.ThrottleC != 0 && (assumed == 0 || s.ThrottleC < assumed) {
			assumed = s.ThrottleC
		}
	}
	for i := range l.Sensors {
		s := &l.Sensors[i]
		s.ThrottleC = cmp.Or(s.ThrottleC, assumed, l.Board.throttleC)
		if l.Board.Family == Pi { // the firmware acts whatever the kernel's trips say
			s.ThrottleC = min(s.ThrottleC, l.Board.throttleC)
		}
		if s.criticalC != 0 && s.ThrottleC >= s.criticalC {
			s.ThrottleC = s.criticalC - belowCriticalC
		}
	}
}

// trip returns a trip point, or 0 if it is missing or nonsense.
func (l *Layout) trip(sensor, kind, path string) float64 {
	milli, ok := number(path)
	if degrees := milli / 1000; degrees >= lowestTripC && degrees <= highestTripC {
		return degrees
	} else if ok {
		l.Ignored = append(l.Ignored, fmt.Sprintf("ignoring %s's %s trip point of %g °C, which is outside %d to %d °C",
			sensor, kind, degrees, lowestTripC, highestTripC))
	}
	return 0
}

func isPeripheral(name string) bool {
	return slices.ContainsFunc(peripherals, func(prefix string) bool {
		return strings.HasPrefix(strings.ToLower(name), prefix)
	})
}

// entries is filepath.Glob with dir taken literally.
func entries(dir, pattern string) []string {
	all, _ := os.ReadDir(dir) // a missing class has no sensors
	var paths []string
	for _, entry := range all {
		if matched, _ := filepath.Match(pattern, entry.Name()); matched {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
