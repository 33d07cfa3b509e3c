package sysfs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Family groups boards that share their quirks.
type Family int

// The families. Unknown is the zero value.
const (
	Unknown Family = iota
	Pi
	Jetson
	PC
)

// Board is a kind of hardware.
type Board struct {
	Name   string
	Family Family

	throttleC float64 // for when no trip point says
}

// known is tried in order. A board is recognised by words of its device
// tree's model or, where a container hides that, by a sensor only it has.
var known = []struct {
	Board
	model   string
	sensors []string
}{
	{Board{"Raspberry Pi 5", Pi, 80}, "raspberry pi 5", []string{"rp1_adc"}},
	{Board{"Raspberry Pi 4", Pi, 80}, "raspberry pi 4", nil},
	{Board{"Raspberry Pi", Pi, 80}, "raspberry pi", []string{"rpi_volt"}},
	{Board{"Jetson Orin", Jetson, 99}, "orin", []string{"tj-thermal", "tj-therm"}},
	{Board{"Jetson Xavier", Jetson, 90}, "xavier", []string{"aux-therm"}},
	{Board{"Jetson Xavier", Jetson, 90}, "jetson-agx", nil}, // the AGX Xavier's whole name
	{Board{"Jetson Nano", Jetson, 97}, "jetson nano", []string{"pll-therm"}},
	{Board{"Jetson", Jetson, 90}, "jetson", nil},
	{Board{"Intel PC", PC, 95}, "", []string{"coretemp", "x86_pkg_temp", "tcpu", "b0d4"}},
	{Board{"AMD PC", PC, 95}, "", []string{"k10temp", "zenpower"}},
	{Board{"PC", PC, 95}, "", []string{"acpitz", "amdgpu", "nouveau", "i915", "xe"}},
}

func identify(root string) Board {
	model := text(filepath.Join(root, "firmware/devicetree/base/model"))
	for _, k := range known {
		if k.model != "" && strings.Contains(strings.ToLower(model), k.model) {
			return k.Board
		}
	}
	var names []string
	for _, path := range slices.Concat(glob(root, "class/thermal/thermal_zone*/type"), glob(root, "class/hwmon/hwmon*/name")) {
		names = append(names, strings.ToLower(text(path)))
	}
	for _, k := range known {
		if slices.ContainsFunc(k.sensors, func(s string) bool { return slices.Contains(names, s) }) {
			return k.Board
		}
	}
	return Board{Name: cmp.Or(model, "unknown board"), throttleC: 80}
}

// glob is filepath.Glob with root taken literally.
func glob(root, pattern string) []string {
	paths := []string{root}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, dir := range paths {
			next = append(next, entries(dir, part)...)
		}
		paths = next
	}
	return paths
}
