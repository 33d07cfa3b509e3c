package telemetry

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// tree is a machine's /sys and /proc, laid out from a file in testdata.
type tree struct {
	*Board
	t    *testing.T
	root string
	now  time.Time
}

func newTree(t *testing.T, fixture string) *tree {
	lines, err := os.ReadFile(filepath.Join("testdata", fixture+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	m := &tree{t: t, root: t.TempDir(), now: epoch}
	for line := range strings.Lines(string(lines)) {
		if path, value, ok := strings.Cut(strings.TrimSpace(line), " = "); ok {
			m.set(path, strings.NewReplacer(`\n`, "\n", `\0`, "\x00").Replace(value))
		}
	}
	m.Board = NewBoard(m.root + "/sys/")
	return m
}

func (m *tree) set(path, value string) {
	path = filepath.Join(m.root, path)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil && value != "EAGAIN" {
		err = os.WriteFile(path, []byte(value+"\n"), 0o644)
	} else if err == nil { // a pipe with an idle writer answers so
		err = syscall.Mkfifo(path, 0o600)
		writer, _ := os.OpenFile(path, os.O_RDWR, 0)
		m.t.Cleanup(func() { _ = writer.Close() })
	}
	if err != nil {
		m.t.Fatal(err)
	}
}

// expect reads until the summary holds want, since on a busy machine a sensor may answer a round late.
func (m *tree) expect(want string) Reading {
	m.t.Helper()
	var got string
	for range 50 {
		m.now = m.now.Add(gaugesEvery)
		r := m.Read(m.now, 0)
		if got = summary(r); strings.Contains(got, want) {
			return r
		}
	}
	m.t.Fatalf("got  %s\nwant %s", got, want)
	return Reading{}
}

func summary(r Reading) string {
	words := []string{r.Board + ":"}
	if t := r.Temperature; t != nil {
		words = append(words, fmt.Sprintf("%s %g/%g", t.Sensor, t.Celsius, t.LimitC))
	}
	for i, raised := range []bool{r.Throttled, r.UnderVoltage, r.OnBattery} {
		if raised {
			words = append(words, []string{"throttled", "under-voltage", "unplugged"}[i])
		}
	}
	for i, value := range []*float64{r.Watts, r.BatteryPercent, r.GPUPercent, r.MemoryStallPercent} {
		if value != nil {
			words = append(words, fmt.Sprintf("%s=%.4g", []string{"W", "battery", "GPU", "stall"}[i], *value))
		}
	}
	notes := len(r.Ignored)
	if r.FirmwareUnread {
		notes++
	}
	if r.MemoryError != nil {
		notes++
	}
	return fmt.Sprintf("%s %d MiB, %d notes", strings.Join(words, " "), r.MemoryAvailableBytes>>20, notes)
}

func TestEachBoardsFixture(t *testing.T) {
	for fixture, want := range map[string]string{
		"pi4":           "Raspberry Pi 4: cpu-thermal 61.322/80 throttled under-voltage 3000 MiB, 0 notes",
		"pi5":           "Raspberry Pi 5: cpu-thermal 72.15/80 7000 MiB, 1 notes",
		"jetson-nano":   "Jetson Nano: AO-therm 49.5/97 W=4.25 GPU=99.5 2000 MiB, 0 notes",
		"jetson-xavier": "Jetson Xavier: CPU-therm -20/90.5 W=5.7 GPU=0 14000 MiB, 0 notes",
		"jetson-orin":   "Jetson Orin: tj-thermal 82/99 W=9 GPU=62 stall=1.5 5000 MiB, 0 notes",
		"intel-laptop":  "Intel PC: coretemp 70/100 unplugged W=11.5 battery=64 stall=0 9000 MiB, 2 notes",
		"intel-dptf":    "Intel PC: x86_pkg_temp 72/100 9000 MiB, 0 notes",
		"amd-laptop":    "AMD PC: k10temp 66.125/95 W=18 battery=25 GPU=37 20000 MiB, 0 notes",
		"unknown":       "Acme Sprocket 2: soc 51.234/70 500 MiB, 0 notes",
		"no-sensor":     "unknown board: 500 MiB, 0 notes",
	} {
		t.Run(fixture, func(t *testing.T) { newTree(t, fixture).expect(want) })
	}
}

func TestABoardIsKnownByItsSensorsAlone(t *testing.T) {
	for fixture, want := range map[string]string{"pi5": "Raspberry Pi 5", "jetson-nano": "Jetson Nano", "jetson-xavier": "Jetson Xavier", "jetson-orin": "Jetson Orin"} {
		m := newTree(t, fixture)
		m.set("sys/firmware/devicetree/base/model", "")
		m.expect(want + ":")
	}
}

func TestNonsenseTripsAreIgnoredAndReported(t *testing.T) {
	notes := strings.Join(newTree(t, "intel-laptop").expect("coretemp 70/100").Ignored, "\n")
	if !strings.Contains(notes, "acpitz's passive trip point of -274 °C") || !strings.Contains(notes, "critical trip point of 20.8 °C") {
		t.Errorf("got %s", notes)
	}
}

func TestTheFirmwareTellsOfThrottlingThatCpufreqHides(t *testing.T) {
	for flags, want := range map[string]string{"0xe0008": "80 throttled W=3.15", "0x20002": "80 throttled W=3.15",
		"0x50005": "80 throttled under-voltage W=3.15", "0xf0000": "80 W=3.15 7000 MiB, 0 notes"} {
		m := newTree(t, "pi5")
		m.firmware = func(command string) (string, bool) {
			return map[string]string{"get_throttled": "throttled=" + flags, "pmic_read_adc": ` 3V3_SYS_A current(1)=0.50000000A
				VDD_CORE_A current(7)=2.00000000A
				3V3_SYS_V volt(9)=3.30000000V
				VDD_CORE_V volt(15)=0.75000000V
				EXT5V_V volt(24)=5.09000000V`}[command], true
		}
		m.expect(want)
	}
}

func TestThrottlingOnOtherBoards(t *testing.T) {
	intel := newTree(t, "intel-laptop")
	intel.expect("70/100 unplugged")
	intel.set("sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count", "413")
	intel.expect("throttled")
	intel.expect("70/100 unplugged")

	orin := newTree(t, "jetson-orin")
	orin.set("sys/class/thermal/cooling_device0/cur_state", "2")
	orin.expect("throttled")
}

func TestFirmwareThatHangsStallsNothing(t *testing.T) {
	m := newTree(t, "pi5")
	m.firmware = func(string) (string, bool) { <-t.Context().Done(); return "", false }
	m.expect("72.15/80")
	m.set("sys/class/thermal/thermal_zone0/temp", "79000")
	m.expect("79/80")
}

func TestAStuckZoneIsIgnoredWhateverItsName(t *testing.T) {
	const zone, other = "sys/class/thermal/thermal_zone1/temp", "sys/class/thermal/thermal_zone0/temp"
	m := newTree(t, "unknown")
	m.set(zone, "100000")
	if notes := m.expect("soc 51.234/70 500 MiB, 1 notes").Ignored; !strings.Contains(notes[0], "stuck at 100 °C") {
		t.Errorf("got %s", notes)
	}
	m.set(zone, "100500") // it was alive after all
	m.expect("thermal_zone1 100.5/80")

	m = newTree(t, "unknown")
	m.set(zone, "88000")
	m.expect("thermal_zone1 88/80")
	m.set(other, "40000")
	m.now = m.now.Add(stuckAfter)
	m.expect("soc 40/70")
}

func TestAUnitsMemoryLimitCounts(t *testing.T) {
	m := newTree(t, "no-sensor")
	m.set("proc/self/cgroup", "0::/system.slice/edged.service")
	m.set("sys/fs/cgroup/system.slice/edged.service/memory.max", "max")
	m.expect("500 MiB")
	m.set("sys/fs/cgroup/system.slice/memory.max", fmt.Sprint(300<<20))
	m.set("sys/fs/cgroup/system.slice/memory.current", fmt.Sprint(280<<20))
	m.set("sys/fs/cgroup/system.slice/memory.stat", fmt.Sprintf("anon 1\ninactive_file %d\nactive_file %d", 60<<20, 40<<20))
	m.expect("120 MiB")
}

func TestAMemoryLimitCountsInSystemdsHybridMode(t *testing.T) {
	m := newTree(t, "pi4")
	m.set("proc/self/cgroup", "6:memory:/system.slice/edged.service\n0::/system.slice/edged.service")
	m.set("sys/fs/cgroup/memory/system.slice/edged.service/memory.limit_in_bytes", fmt.Sprint(500<<20))
	m.set("sys/fs/cgroup/memory/system.slice/edged.service/memory.usage_in_bytes", fmt.Sprint(80<<20))
	m.expect("420 MiB")
}

func TestTheChassisTripHoldsOnlyForTheChassis(t *testing.T) {
	m := newTree(t, "intel-dptf")
	m.set("sys/class/thermal/thermal_zone4/trip_point_0_temp", "74000") // as thermald sets it, to be woken
	m.expect("x86_pkg_temp 72/100")
	m.set("sys/class/thermal/thermal_zone1/temp", "64000")
	m.expect("SEN5 64/65.05")

	withoutCoretemp := newTree(t, "intel-dptf")
	withoutCoretemp.set("sys/class/hwmon/hwmon5/name", "nvme")
	withoutCoretemp.expect("x86_pkg_temp 72/95")

	arm := newTree(t, "no-sensor")
	arm.set("sys/class/thermal/thermal_zone0/type", "cpu-thermal")
	arm.set("sys/class/thermal/thermal_zone0/temp", "72000")
	arm.set("sys/class/thermal/thermal_zone1/type", "skin-thermal")
	arm.set("sys/class/thermal/thermal_zone1/temp", "40000")
	arm.set("sys/class/thermal/thermal_zone1/trip_point_0_type", "passive")
	arm.set("sys/class/thermal/thermal_zone1/trip_point_0_temp", "48000")
	arm.expect("cpu-thermal 72/80")
}

func TestATCCOffsetLowersAnIntelProcessorsLimit(t *testing.T) {
	m := newTree(t, "intel-dptf")
	m.set("sys/class/thermal/cooling_device9/type", "TCC Offset")
	m.set("sys/class/thermal/cooling_device9/cur_state", "12")
	m.expect("x86_pkg_temp 72/88 9000 MiB")
}

func TestAnAGXXavierIsKnownByItsModelAlone(t *testing.T) {
	m := newTree(t, "no-sensor")
	m.set("sys/firmware/devicetree/base/model", "Jetson-AGX\x00")
	m.expect("Jetson Xavier:")
}

func TestJoulesAddUpThePower(t *testing.T) {
	m := newTree(t, "intel-laptop")
	before := m.expect("W=11.5")
	after := m.Read(m.now.Add(2*time.Second), 0)
	if spent := *after.Joules - *before.Joules; spent != 23 || after.PowerSensor != "battery" {
		t.Errorf("got %g J from %q, want 23 J from the battery", spent, after.PowerSensor)
	}
}
