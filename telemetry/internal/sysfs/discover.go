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
	// Chassis marks a sensor away from the processor, whose limit is its own trip point and no other's.
	Chassis bool

	criticalC float64
}

// Layout is what a tree says of its board's heat.
type Layout struct {
	Board   Board
	Sensors []Sensor // those that can make the board throttle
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
	l.keepLimitedChassis()
	l.fillThrottlePoints()
	return l
}

func (l *Layout) addThermalZones(root string) {
	for _, zone := range entries(filepath.Join(root, "class/thermal"), "thermal_zone*") {
		name := cmp.Or(text(filepath.Join(zone, "type")), filepath.Base(zone))
		if isPeripheral(name) {
			continue
		}
		sensor := Sensor{Name: name, Path: filepath.Join(zone, "temp"), Chassis: l.Board.isChassis(name)}
		if !isIntelPackage(name) {
			l.readTrips(zone, &sensor)
		}
		l.Sensors = append(l.Sensors, sensor)
	}
}

func (l *Layout) readTrips(zone string, sensor *Sensor) {
	for _, kind := range entries(zone, "trip_point_*_type") {
		path := strings.TrimSuffix(kind, "type") + "temp"
		switch strings.ToLower(text(kind)) {
		case "passive": // the highest counts, since lower ones may be mere alerts
			degrees := l.trip(*sensor, "passive", path)
			if l.Board.Family != Jetson || degrees >= surfaceAlertC {
				sensor.ThrottleC = max(sensor.ThrottleC, degrees)
			}
		case "critical":
			sensor.criticalC = l.trip(*sensor, "critical", path)
		}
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
			sensor.ThrottleC = l.trip(sensor, "critical", strings.TrimSuffix(inputs[0], "input")+"crit")
			sensor.ThrottleC = max(sensor.ThrottleC-tccOffset(root), 0)
		}
		sensors = append(sensors, sensor)
	}
	return sensors
}

// trip returns a trip point, or 0 if it is missing or nonsense.
func (l *Layout) trip(sensor Sensor, kind, path string) float64 {
	milli, ok := number(path)
	if degrees := milli / 1000; degrees >= lowestTripC && degrees <= highestTripC {
		return degrees
	} else if ok && !sensor.Chassis { // a laptop's firmware leaves many of those unset
		l.Ignored = append(l.Ignored, fmt.Sprintf("ignoring %s's %s trip point of %g °C, which is outside %d to %d °C",
			sensor.Name, kind, degrees, lowestTripC, highestTripC))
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
