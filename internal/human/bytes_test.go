package human

import (
	"strings"
	"testing"
)

func TestBytes(t *testing.T) {
	for size, want := range map[int64]string{-1: "0 B", 100: "100 B", 1e6: "977 KiB", 3 << 29: "1.5 GiB"} {
		if got := Bytes(size); got != want {
			t.Errorf("%d is written %q, want %q", size, got, want)
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{"512MiB": 512 << 20, " 1.5 gb ": 1.5e9, "2Gi": 2 << 30, "4g": 4e9, ".5kB": 500, "9 B": 9} {
		got, err := ParseBytes(text)
		if err != nil || got != want {
			t.Errorf("%q is read as %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestASizeThatCouldBeMisreadIsRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		"1,5GB": "comma", "1,024 MiB": "comma",
		"512": "unit", "512 ": "unit", "": "unit", "GB": "unit", "-1GB": "unit", "1e3MB": "unit", "1 000 MB": "unit", "4 Gbit": "unit", "9EiB": "unit",
	} {
		got, err := ParseBytes(text)
		if err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%q is read as %d, %v", text, got, err)
		}
	}
}
