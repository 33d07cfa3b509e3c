package sysfs

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxWatts = 2000

// parseRails sums a Pi 5's lines such as "VDD_CORE_A current(7)=0.75A" and "VDD_CORE_V volt(15)=0.72V".
func parseRails(answer string) (watts float64, ok bool) {
	values := map[string]float64{}
	for line := range strings.Lines(answer) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, value, _ := strings.Cut(rest, "=")
		if n, err := strconv.ParseFloat(strings.TrimRight(value, "AV"), 64); err == nil {
			values[name] = n
		}
	}
	for name, amperes := range values {
		if rail, isCurrent := strings.CutSuffix(name, "_A"); isCurrent {
			watts += amperes * values[rail+"_V"]
		}
	}
	return watts, watts > 0 && watts <= maxWatts
}

// railGauges reads a Jetson's INA3221: its input rail if it has one, or else the sum of the rest.
func railGauges(root string) []Gauge {
	type rail struct {
		label   string
		factors []string // files whose product is the power
		scale   float64
	}
	var rails []rail
	for _, path := range glob(root, "bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in?_label") {
		dir, n := filepath.Dir(path), filepath.Base(path)[2:3]
		rails = append(rails, rail{text(path), []string{dir + "/in" + n + "_input", dir + "/curr" + n + "_input"}, 1e-6})
	}
	for _, path := range glob(root, "bus/i2c/drivers/ina3221x/*/iio*/rail_name_?") { // JetPack 4
		rails = append(rails, rail{text(path), []string{filepath.Dir(path) + "/in_power" + path[len(path)-1:] + "_input"}, 1e-3})
	}
	rails = slices.DeleteFunc(rails, func(r rail) bool { return r.label == "NC" || strings.Contains(strings.ToLower(r.label), "sum of") })
	if i := slices.IndexFunc(rails, func(r rail) bool { return r.label == "VDD_IN" || r.label == "POM_5V_IN" }); i >= 0 {
		rails = rails[i : i+1]
	}
	if len(rails) == 0 {
		return nil
	}
	return []Gauge{{Watts, "ina3221", func() (watts float64, _ bool) {
		for _, r := range rails {
			watts += r.scale * product(r.factors...)
		}
		return watts, watts > 0 && watts <= maxWatts
	}}}
}

// product is zero if any of the files is unreadable.
func product(paths ...string) float64 {
	result := 1.0
	for _, path := range paths {
		n, _ := number(path)
		result *= n
	}
	return result
}

// batteryGauges treats the system's batteries as one. Every attribute is optional.
func batteryGauges(root string) []Gauge {
	batteries := slices.DeleteFunc(glob(root, "class/power_supply/*"), func(dir string) bool {
		return text(dir+"/type") != "Battery" || text(dir+"/scope") == "Device" // a mouse's
	})
	if len(batteries) == 0 {
		return nil
	}
	source := strings.Join(batteries, " ")
	discharging := func(dir string) bool { return text(dir+"/status") == "Discharging" }
	return []Gauge{
		{Discharging, source, func() (float64, bool) { return flag(slices.ContainsFunc(batteries, discharging)), true }},
		{BatteryPercent, source, func() (float64, bool) {
			var sum, count float64
			for _, dir := range batteries {
				if percent, ok := charge(dir); ok {
					sum, count = sum+percent, count+1
				}
			}
			return sum / max(count, 1), count > 0
		}},
		{Watts, source, func() (watts float64, _ bool) {
			for _, dir := range batteries {
				if !discharging(dir) { // its power is then not the system's
					continue
				}
				power, ok := number(dir + "/power_now")
				if !ok {
					power = 1e-6 * product(dir+"/voltage_now", dir+"/current_now")
				}
				watts += 1e-6 * math.Abs(power)
			}
			return watts, watts > 0 && watts <= maxWatts
		}},
	}
}

func charge(battery string) (percent float64, ok bool) {
	if text(battery+"/present") == "0" {
		return 0, false
	}
	if percent, ok := number(battery + "/capacity"); ok && percent >= 0 {
		return min(percent, 100), true
	}
	for _, unit := range []string{"/energy", "/charge"} {
		now, ok := number(battery + unit + "_now")
		if full, _ := number(battery + unit + "_full"); ok && now >= 0 && full > 0 {
			return min(100*now/full, 100), true
		}
	}
	return 0, false
}

// raplGauge turns an energy counter, which wraps and which only root may read, into power.
func raplGauge(root string) []Gauge {
	dir := filepath.Join(root, "class/powercap/intel-rapl:0")
	before, ok := number(dir + "/energy_uj")
	if !ok {
		return nil
	}
	wrap, _ := number(dir + "/max_energy_range_uj")
	since := time.Now()
	return []Gauge{{Watts, dir, func() (float64, bool) {
		counter, ok := number(dir + "/energy_uj")
		elapsed := time.Since(since)
		if !ok || counter == before {
			return 0, false
		}
		watts := spent(before, counter, wrap) / 1e6 / elapsed.Seconds()
		before, since = counter, time.Now()
		return watts, watts > 0 && watts <= maxWatts
	}}}
}

func spent(before, now, wrap float64) float64 {
	if now < before {
		return now + wrap - before
	}
	return now - before
}
