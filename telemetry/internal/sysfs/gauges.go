package sysfs

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Quantity is what a Gauge measures.
type Quantity int

// Flags read 1 when raised.
const (
	Throttled Quantity = iota
	UnderVoltage
	Discharging
	Watts
	BatteryPercent
	GPUPercent
)

// Gauge is a sensor other than a thermometer. Read may block, and is for one goroutine at a time.
type Gauge struct {
	Quantity Quantity
	Source   string // tells it apart from others of its Quantity
	Read     func() (float64, bool)
}

// Kind names a power sensor in a word, and holds no path.
func (g Gauge) Kind() string {
	switch {
	case g.Source == "firmware":
		return "PMIC"
	case g.Source == "ina3221":
		return "INA3221"
	case strings.Contains(g.Source, "class/power_supply/"):
		return "battery"
	case strings.Contains(g.Source, "class/powercap/"):
		return "RAPL"
	}
	return "amdgpu"
}

// Gauges lists what the tree at root offers, the most trustworthy of each Quantity first.
func Gauges(root string, board Board, firmware Firmware) []Gauge {
	return slices.Concat(piGauges(root, board, firmware), throttleFlags(root), railGauges(root), batteryGauges(root), chipGauges(root))
}

func scaled(quantity Quantity, path string, factor, most float64) Gauge {
	return Gauge{quantity, path, func() (float64, bool) {
		n, ok := number(path)
		return n * factor, ok && n >= 0 && n*factor <= most
	}}
}

func flag(raised bool) float64 {
	if raised {
		return 1
	}
	return 0
}

// Cooling devices with these words in their type slow a processor, unlike fans and alerts.
var slowingDevices = []string{"cpufreq", "devfreq", "cpu-balanced", "gpu-balanced", "processor"}

func throttleFlags(root string) (gauges []Gauge) {
	var states []string
	for _, device := range glob(root, "class/thermal/cooling_device*") {
		kind := strings.ToLower(text(filepath.Join(device, "type")))
		if slices.ContainsFunc(slowingDevices, func(word string) bool { return strings.Contains(kind, word) }) {
			states = append(states, filepath.Join(device, "cur_state"))
		}
	}
	if len(states) > 0 {
		gauges = append(gauges, Gauge{Throttled, strings.Join(states, " "), func() (float64, bool) {
			return flag(slices.ContainsFunc(states, func(path string) bool { n, _ := number(path); return n > 0 })), true
		}})
	}
	// Intel counts the times that it has throttled.
	path := filepath.Join(root, "devices/system/cpu/cpu0/thermal_throttle/package_throttle_count")
	if before, ok := number(path); ok {
		gauges = append(gauges, Gauge{Throttled, path, func() (float64, bool) {
			count, ok := number(path)
			rose := ok && count > before
			before = max(before, count)
			return flag(rose), ok
		}})
	}
	return gauges
}

func chipGauges(root string) (gauges []Gauge) {
	gauges = raplGauge(root)
	for _, chip := range glob(root, "class/hwmon/hwmon*") {
		switch text(filepath.Join(chip, "name")) {
		case "rpi_volt":
			gauges = append(gauges, scaled(UnderVoltage, filepath.Join(chip, "in0_lcrit_alarm"), 1, 1))
		case "amdgpu":
			for _, path := range slices.Concat(entries(chip, "power1_average"), entries(chip, "power1_input")) {
				gauges = append(gauges, scaled(Watts, path, 1e-6, maxWatts))
			}
			gauges = append(gauges, scaled(GPUPercent, filepath.Join(chip, "device/gpu_busy_percent"), 1, 100))
		}
	}
	for _, path := range glob(root, "class/devfreq/*/device/load") {
		gauges = append(gauges, scaled(GPUPercent, path, 0.1, 100))
	}
	return gauges
}

// piGauges asks the firmware, since cpufreq shows full speed while it throttles.
func piGauges(root string, board Board, firmware Firmware) []Gauge {
	// Only the last resort: reading this file makes the kernels that still have it log a warning.
	legacy := filepath.Join(root, "devices/platform/soc/soc:firmware/get_throttled")
	bits := func(mask uint64) func() (float64, bool) {
		return func() (float64, bool) {
			answer, ok := firmware("get_throttled")
			if !ok {
				answer = text(legacy)
			}
			flags, ok := parseThrottled(answer)
			return flag(flags&mask != 0), ok
		}
	}
	const underVoltage, capped, throttled, softLimit = 1, 2, 4, 8
	if board.Family != Pi && len(entries(filepath.Dir(legacy), "get_throttled")) == 0 {
		return nil
	}
	gauges := []Gauge{{Throttled, "firmware", bits(capped | throttled | softLimit)}, {UnderVoltage, "firmware", bits(underVoltage)}}
	if board.Name != "Raspberry Pi 4" {
		gauges = append(gauges, Gauge{Watts, "firmware", func() (float64, bool) {
			answer, _ := firmware("pmic_read_adc")
			return parseRails(answer)
		}})
	}
	return gauges
}

func parseThrottled(answer string) (flags uint64, ok bool) {
	flags, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(answer), "throttled="), "0x"), 16, 32)
	if err != nil {
		return 0, false
	}
	return flags, true
}
