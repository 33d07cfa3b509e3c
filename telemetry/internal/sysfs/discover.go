package sysfs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	lowestTripC, highestTripC = 40, 125

	// Where a board publishes no trip: a Raspberry Pi's firmware throttles at
	// 80 °C, and PC processors run hotter.
	boardThrottleC = 80
	pcThrottleC    = 95
)

var (
	// These say nothing about the processor. A Jetson's PMIC-Die is a constant 100 °C.
	peripherals = []string{"pmic", "thermal-fan-est", "bat", "charger", "iwlwifi", "ath1", "mt79", "nvme", "drivetemp"}
	// Hwmon drivers of processors that may have no thermal zone.
	processorChips = []string{"coretemp", "k10temp", "zenpower", "amdgpu", "nouveau", "i915", "xe"}
	pcZones        = []string{"x86_pkg_temp", "acpitz", "tcpu"}
)

// Sensor is one thermometer.
type Sensor struct {
	Name      string
	Path      string  // for Celsius
	ThrottleC float64 // where the board is expected to slow itself
}

// Discover lists the sensors under root that follow the processor's heat.
func Discover(root string) []Sensor {
	sensors := thermalZones(root)
	var otherChips []Sensor
	for _, chip := range hwmonChips(root) {
		if slices.Contains(processorChips, chip.Name) {
			sensors = append(sensors, chip)
		} else {
			otherChips = append(otherChips, chip)
		}
	}
	// Other chips mostly repeat a thermal zone, without its trips.
	if len(sensors) == 0 {
		sensors = otherChips
	}
	fillThrottlePoints(sensors)
	return sensors
}

func thermalZones(root string) []Sensor {
	var sensors []Sensor
	for _, zone := range entries(filepath.Join(root, "class/thermal"), "thermal_zone*") {
		name := cmp.Or(text(filepath.Join(zone, "type")), filepath.Base(zone))
		if isPeripheral(name) {
			continue
		}
		sensor := Sensor{Name: name, Path: filepath.Join(zone, "temp")}
		// The highest passive trip counts: an Orin has a lower one that only warns of a hot case.
		for _, kind := range entries(zone, "trip_point_*_type") {
			if strings.EqualFold(text(kind), "passive") {
				sensor.ThrottleC = max(sensor.ThrottleC, trip(strings.TrimSuffix(kind, "type")+"temp"))
			}
		}
		sensors = append(sensors, sensor)
	}
	return sensors
}

// hwmonChips takes each chip's first input, which is the whole package's.
func hwmonChips(root string) []Sensor {
	var sensors []Sensor
	for _, chip := range entries(filepath.Join(root, "class/hwmon"), "hwmon*") {
		name := cmp.Or(text(filepath.Join(chip, "name")), filepath.Base(chip))
		inputs := entries(chip, "temp?_input")
		if len(inputs) == 0 || isPeripheral(name) {
			continue
		}
		sensor := Sensor{Name: name, Path: inputs[0]}
		if name == "coretemp" { // only here is "crit" where throttling starts
			sensor.ThrottleC = trip(strings.TrimSuffix(inputs[0], "input") + "crit")
		}
		sensors = append(sensors, sensor)
	}
	return sensors
}

// fillThrottlePoints gives a sensor with no trip the lowest trip on the board, or a default.
func fillThrottlePoints(sensors []Sensor) {
	var trips []float64
	assumed := float64(boardThrottleC)
	for _, s := range sensors {
		if s.ThrottleC != 0 {
			trips = append(trips, s.ThrottleC)
		}
		if name := strings.ToLower(s.Name); slices.Contains(processorChips, name) || slices.Contains(pcZones, name) {
			assumed = pcThrottleC
		}
	}
	if len(trips) > 0 {
		assumed = slices.Min(trips)
	}
	for i := range sensors {
		sensors[i].ThrottleC = cmp.Or(sensors[i].ThrottleC, assumed)
	}
}

// trip returns a trip point, or 0 if it is nonsense.
func trip(path string) float64 {
	if degrees, ok := Celsius(path); ok && degrees >= lowestTripC && degrees <= highestTripC {
		return degrees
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
