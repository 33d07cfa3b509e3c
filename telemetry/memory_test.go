package telemetry

import "testing"

const meminfo = "MemTotal:  4000 kB\nMemFree:  100 kB\nMemAvailable:  3000 kB\n"

func TestReclaimableCacheIsNotUsedMemory(t *testing.T) {
	if used, total, err := parseMeminfo(meminfo); used != 1000<<10 || total != 4000<<10 || err != nil {
		t.Errorf("got %d of %d, %v", used, total, err)
	}
	if used, total, err := Memory(); used == 0 || used > total || err != nil {
		t.Errorf("this machine: got %d of %d, %v", used, total, err)
	}
}

func FuzzParseMeminfo(f *testing.F) {
	f.Add(meminfo)
	f.Fuzz(func(t *testing.T, text string) {
		if used, total, err := parseMeminfo(text); err == nil && (used > total || total == 0) {
			t.Errorf("got %d of %d", used, total)
		}
	})
}

func FuzzParseStall(f *testing.F) {
	f.Add("some avg10=1.50 avg60=0.00 avg300=0.00 total=0\n")
	f.Fuzz(func(t *testing.T, text string) {
		if percent := parseStall(text); percent != nil && min(max(*percent, 0), 100) != *percent {
			t.Errorf("believed %q to be %g%%", text, *percent)
		}
	})
}
