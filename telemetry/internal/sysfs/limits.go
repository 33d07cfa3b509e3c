package sysfs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// A sensor that publishes only where the board shuts down is held this far below it.
const belowCriticalC = 5

var (
	// These zones repeat coretemp. Their trip points are thresholds for user space, on which the kernel does not act.
	intelPackageZones = []string{"x86_pkg_temp", "tcpu", "tcpu_pci", "b0d4", "b0db", "proc_thermal", "int3401"}
	// Words in the names of zones on the processor's die, and of those in the case around it.
	dieWords     = []string{"cpu", "gpu", "soc", "core", "cluster", "package", "tj-"}
	chassisWords = []string{"skin", "board", "ambient", "chassis", "case"}
)

func isIntelPackage(name string) bool {
	return slices.Contains(intelPackageZones, strings.ToLower(name))
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
}

// isChassis reports whether a thermal zone lies away from the processor.
// A PC's firmware names such zones as it likes (SEN5, TSKN, TMEM), so there the processor's are the ones listed.
func (b Board) isChassis(zone string) bool {
	if b.Family == PC {
		return zone != "acpitz" && !isIntelPackage(zone) && !hasWord(zone, dieWords)
	}
	return hasWord(zone, chassisWords) && !hasWord(zone, dieWords)
}

// tccOffset is how far below its critical temperature an Intel processor has been set to throttle.
func tccOffset(root string) float64 {
	const largest = 63
	for _, device := range glob(root, "class/thermal/cooling_device*") {
		if text(filepath.Join(device, "type")) != "TCC Offset" {
			continue
		}
		degrees, _ := number(filepath.Join(device, "cur_state"))
		return min(max(degrees, 0), largest)
	}
	return 0
}

// keepLimitedChassis drops the chassis sensors that have no trip point. On a board with no other kind, they stand for the processor.
func (l *Layout) keepLimitedChassis() {
	if slices.ContainsFunc(l.Sensors, func(s Sensor) bool { return !s.Chassis }) {
		l.Sensors = slices.DeleteFunc(l.Sensors, func(s Sensor) bool { return s.Chassis && s.ThrottleC == 0 })
		return
	}
	for i := range l.Sensors {
		l.Sensors[i].Chassis = false
	}
}

// lowestTripOnDie is zero if no sensor on the processor's die has a trip point.
func (l *Layout) lowestTripOnDie() float64 {
	lowest := 0.0
	for _, s := range l.Sensors {
		if s.ThrottleC != 0 && hasWord(s.Name, dieWords) && (lowest == 0 || s.ThrottleC < lowest) {
			lowest = s.ThrottleC
		}
	}
	return lowest
}

// fillThrottlePoints gives a sensor with no trip point the lowest on the processor's die, or the board's usual one.
func (l *Layout) fillThrottlePoints() {
	assumed := cmp.Or(l.lowestTripOnDie(), l.Board.throttleC)
	for i := range l.Sensors {
		s := &l.Sensors[i]
		s.ThrottleC = cmp.Or(s.ThrottleC, assumed)
		if l.Board.Family == Pi { // the firmware acts whatever the kernel's trips say
			s.ThrottleC = min(s.ThrottleC, l.Board.throttleC)
		}
		if s.criticalC != 0 && s.ThrottleC >= s.criticalC {
			s.ThrottleC = s.criticalC - belowCriticalC
		}
	}
}
