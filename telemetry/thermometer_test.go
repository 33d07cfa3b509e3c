package telemetry

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var epoch = time.Unix(1_000_000, 0)

// write makes a sysfs tree from entries such as "z0/temp=50000" (a thermal zone) and "h0/name=k10temp" (hwmon).
func write(t *testing.T, root, entries string) string {
	t.Helper()
	classes := map[byte]string{'z': "class/thermal/thermal_zone", 'h': "class/hwmon/hwmon"}
	for entry := range strings.FieldsSeq(entries) {
		name, value, _ := strings.Cut(entry, "=")
		path := filepath.Join(root, classes[name[0]]+strings.Replace(name[1:], "/trip", "/trip_point_", 1))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(value+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestBoards(t *testing.T) {
	for name, c := range map[string]struct {
		tree   string
		limitC float64
		want   Temperature
	}{
		"no sensor":    {},
		"unknown zone": {tree: "z0/type=anything z0/temp=51234", want: Temperature{"anything", 51.234, 75}},
		"no type":      {tree: "z3/temp=-20000", want: Temperature{"thermal_zone3", -20, 75}},
		"only absurd":  {tree: "z0/temp=-256000 z1/temp=999000 z2/temp=NaN z3/temp=hot z4/temp="},
		"Pi with a fan": {tree: `z0/type=cpu-thermal z0/temp=60000 z0/trip0_type=critical z0/trip0_temp=110000
			z0/trip1_type=active z0/trip1_temp=50000 h0/name=cpu_thermal h0/temp1_input=60000`, want: Temperature{"cpu-thermal", 60, 75}},
		"Nano with a stuck zone": {tree: `z0/type=CPU-therm z0/temp=41000 z0/trip0_type=passive z0/trip0_temp=97000
			z1/type=PMIC-Die z1/temp=100000 z2/type=GPU-therm z2/temp=-256000`, want: Temperature{"CPU-therm", 41, 92}},
		"Orin with a surface alert": {tree: `z0/type=cpu-thermal z0/temp=80000 z0/trip0_type=passive z0/trip0_temp=99000
			z0/trip1_type=passive z0/trip1_temp=70000 z1/type=tj-thermal z1/temp=82000`, want: Temperature{"tj-thermal", 82, 94}},
		"Intel with nonsense trips": {tree: `z0/type=acpitz z0/temp=16000 z0/trip0_type=passive z0/trip0_temp=-274000
			z0/trip1_type=passive z0/trip1_temp=20800 h1/name=coretemp h1/temp1_input=70000 h1/temp1_crit=100000
			h2/name=nvme h2/temp1_input=84000`, want: Temperature{"coretemp", 70, 95}},
		"AMD":          {tree: "h0/name=k10temp h0/temp1_input=66000", want: Temperature{"k10temp", 66, 90}},
		"unknown chip": {tree: "h0/name=soc h0/temp1_input=44000", want: Temperature{"soc", 44, 75}},
		"least headroom counts": {tree: `z0/type=a z0/temp=80000 z0/trip0_type=passive z0/trip0_temp=105000
			z1/type=b z1/temp=70000 z1/trip0_type=passive z1/trip0_temp=75000`, want: Temperature{"b", 70, 70}},
		"configured limit": {tree: "z0/type=a z0/temp=50000 z0/trip0_type=passive z0/trip0_temp=70000 z1/type=b z1/temp=55000",
			limitC: 88, want: Temperature{"b", 55, 88}},
	} {
		got, ok := NewThermometer(write(t, filepath.Join(t.TempDir(), "[sys]"), c.tree), c.limitC).Read(epoch)
		if got != c.want || ok != (c.want != Temperature{}) {
			t.Errorf("%s: got %v, %t; want %v", name, got, ok, c.want)
		}
	}
}

func TestASensorThatComesAndGoes(t *testing.T) {
	root := t.TempDir()
	thermometer := NewThermometer(root, 0)
	for second, step := range []struct {
		tree string
		want float64
	}{{"", 0}, {"z0/temp=90000", 90}, {"z0/temp=", 90}, {"", 90}, {"", 90}, {"", 0}, {"z0/temp=40000", 40}} {
		write(t, root, step.tree)
		if got, _ := thermometer.Read(epoch.Add(time.Duration(second) * time.Second)); got.Celsius != step.want {
			t.Errorf("second %d: got %v, want %g °C", second, got, step.want)
		}
	}
}

// A pipe with an idle writer answers EAGAIN, as a powered-down zone does.
func TestASensorThatAnswersEAGAIN(t *testing.T) {
	root := write(t, t.TempDir(), "z0/type=cv0 z1/type=cpu z1/temp=50000")
	pipe := filepath.Join(root, "class/thermal/thermal_zone0/temp")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	thermometer := NewThermometer(root, 0)
	if celsius, ok := thermometer.read(pipe); ok {
		t.Errorf("read %g from an empty pipe", celsius)
	}
	if got, _ := thermometer.Read(epoch); got.Sensor != "cpu" {
		t.Errorf("got %v", got)
	}
}

func TestASensorThatBlocksIsAskedOnce(t *testing.T) {
	thermometer := NewThermometer(write(t, t.TempDir(), "z0/type=stuck z1/type=cpu"), 0)
	var asked atomic.Int32
	thermometer.read = func(path string) (float64, bool) {
		if strings.Contains(path, "zone0") {
			asked.Add(1)
			<-t.Context().Done()
		}
		return 50, true
	}
	var got Temperature
	for minute := range 3 {
		got, _ = thermometer.Read(epoch.Add(time.Duration(minute) * time.Minute))
	}
	if got.Sensor != "cpu" || asked.Load() != 1 {
		t.Errorf("got %v after %d reads of the stuck sensor", got, asked.Load())
	}
}
